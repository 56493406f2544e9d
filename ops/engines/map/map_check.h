#ifndef SHAPEJIT_OPS_ENGINES_MAP_MAP_CHECK_H_
#define SHAPEJIT_OPS_ENGINES_MAP_MAP_CHECK_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/expression.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/engines/map/map_kernel.h"

namespace sj {

// Looks for bad data in passes of its own, so that finding any leaves a node's
// output as it was.
class MapCheck {
 public:
  MapCheck(Lowering& lowering, absl::Span<const ElementCheck> checks);

  bool empty() const { return passes_.empty(); }

  // No input is empty. On a CPU, and for a scalar, bad data is the error.
  absl::Status Run(Launch& launch) const;

  // Null, or on a GPU what points to anything but 0 once a check has failed.
  uint32_t* Failed(const Launch& launch) const {
    return failed_ ? DataOf<uint32_t>(launch[*failed_]) : nullptr;
  }

 private:
  struct Pass {
    uint32_t fault_source;
    std::optional<MapKernel> kernel;  // A scalar needs none.
  };

  std::vector<Pass> passes_;
  std::optional<Operand> failed_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_MAP_CHECK_H_
