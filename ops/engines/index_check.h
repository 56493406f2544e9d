#ifndef SHAPEJIT_OPS_ENGINES_INDEX_CHECK_H_
#define SHAPEJIT_OPS_ENGINES_INDEX_CHECK_H_

#include <cstdint>

#include "base/status.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/core/tensor_view.h"

namespace sj {

// Reports an index outside -axis_size..axis_size-1, with the CheckIndices of an
// operator's own binary. It reads each index once, however far they are
// expanded, and there is at least one.
//
// A CPU returns the error. A GPU sets *failed to 0 or not, for later kernels.
absl::Status CheckIndices(Launch& launch, KernelSet::Id kernel,
                          const TensorView& indices, int64_t axis_size,
                          uint32_t* failed = nullptr);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_INDEX_CHECK_H_
