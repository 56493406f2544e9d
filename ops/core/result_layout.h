// How a result that the library allocates can follow its inputs in memory.

#ifndef SHAPEJIT_OPS_CORE_RESULT_LAYOUT_H_
#define SHAPEJIT_OPS_CORE_RESULT_LAYOUT_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "ops/core/tensor_view.h"

namespace sj {

// Gives dense strides for a result of `shape`, or nothing for row-major ones.
// The views are normalised.
using LayoutRule = std::optional<DimArray> (*)(
    absl::Span<const TensorView> inputs, absl::Span<const int64_t> shape);

// For inputs that broadcast to the result. Of two dims, the first input that
// steps through both says which is the inner one.
std::optional<DimArray> FollowInputs(absl::Span<const TensorView> inputs,
                                     absl::Span<const int64_t> shape);

// [N,C,...] with C innermost, if every input is so and is not also contiguous.
std::optional<DimArray> KeepChannelsLast(absl::Span<const TensorView> inputs,
                                         absl::Span<const int64_t> shape);

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_RESULT_LAYOUT_H_
