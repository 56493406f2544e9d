#ifndef SHAPEJIT_OPS_ENGINES_LARGEST_H_
#define SHAPEJIT_OPS_ENGINES_LARGEST_H_

#include <cstdint>

#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"

namespace sj {

// Finds the largest element of an integer tensor, for sizes that depend on
// data.
class Largest {
 public:
  // With `refuse_negative`, a negative element is the operator's fault.
  Largest(Lowering& lowering, DType dtype, bool refuse_negative);

  // `elements` is contiguous. Waits for the device. Returns at least -1.
  absl::StatusOr<int64_t> Find(Launch& launch,
                               const TensorView& elements) const;

 private:
  Operand partials_;
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_LARGEST_H_
