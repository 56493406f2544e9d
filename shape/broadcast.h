// NumPy's broadcasting, on shapes that may be unknown.

#ifndef SHAPEJIT_SHAPE_BROADCAST_H_
#define SHAPEJIT_SHAPE_BROADCAST_H_

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "shape/condition.h"
#include "shape/guard.h"
#include "shape/tensor_type.h"

namespace sj {

// Whether a dim of size `from` can be stretched to size `to`.
inline Condition ExpandsTo(const Dim& from, const Dim& to) {
  return Eq(from, to) | Eq(from, 1);
}

// Whether two shapes are equal under every binding.
bool IsProvedSame(const Shape& a, const Shape& b);
inline bool IsProvedSame(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && a.weak == b.weak &&
         IsProvedSame(a.shape, b.shape);
}

// The shape that `a` and `b` broadcast to. The names are for messages.
absl::StatusOr<Shape> Broadcast(Rules& rules, absl::string_view a_name,
                                const Shape& a, absl::string_view b_name,
                                const Shape& b);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_BROADCAST_H_
