#ifndef SHAPEJIT_OPS_ENGINES_MAP_MAP_SUM_H_
#define SHAPEJIT_OPS_ENGINES_MAP_MAP_SUM_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/launch.h"
#include "ops/engines/map/map_kernel.h"

namespace sj {

// Sums an elementwise function's values in one pass, and checks its inputs on
// the way: see templates/common/map_sum_args.h.
class MapSum {
 public:
  // As for MapKernel. `values` is the type that the function's values would
  // have, if they were stored.
  MapSum(Lowering& lowering, const MapFunction& function,
         std::vector<Operand> inputs, DType operand_dtype,
         const TensorType& values);

  // `inputs` are this run's, and broadcast to `shape`. Writes the sum, or with
  // `mean` the mean, to `output` unless the check fails.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs,
                   absl::Span<const int64_t> shape, void* output,
                   bool mean) const;

 private:
  Operand partials_;
  Operand failed_;
  MapKernel kernel_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_MAP_SUM_H_
