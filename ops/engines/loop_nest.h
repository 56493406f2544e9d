// Turns shapes and strides into the fewest loops that visit the same elements.

#ifndef SHAPEJIT_OPS_ENGINES_LOOP_NEST_H_
#define SHAPEJIT_OPS_ENGINES_LOOP_NEST_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ops/core/tensor_view.h"
#include "templates/common/nest.h"

namespace sj {

// The strides of `view` when it is broadcast to `rank` dims.
DimArray BroadcastStrides(const TensorView& view, int rank);

enum class LoopOrder : uint8_t {
  kRowMajor,
  kFirstOperand,  // Follows the first operand through memory.
};

// Drops dims of size 1, and merges neighbours that every operand steps through
// evenly. `strides` has an entry for each operand, and no size is 0. Here and
// below, AnyNest is kernel::Nest or kernel::MapNest.
template <typename AnyNest>
void BuildNest(absl::Span<const int64_t> shape,
               absl::Span<const DimArray> strides, LoopOrder order,
               AnyNest& nest);

// Whether a GPU can take loop 0 of one operand in aligned packs.
template <typename AnyNest>
bool IsPackable(const AnyNest& nest, int operand, const TensorView& view,
                int lanes);

// Whether 32 bits hold every position, and every offset of the first
// `operands`.
template <typename AnyNest>
bool IsNarrow(const AnyNest& nest, int operands);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_LOOP_NEST_H_
