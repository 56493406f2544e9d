// Whether tensors share memory. Every view here is normalised.

#ifndef SHAPEJIT_PLAN_OVERLAP_H_
#define SHAPEJIT_PLAN_OVERLAP_H_

#include <cstdint>

#include "ops/core/tensor_view.h"

namespace sj {

// The addresses from a tensor's lowest byte up to the end of its highest.
struct Extent {
  uintptr_t begin;
  uintptr_t end;
};

inline Extent ExtentOf(const TensorView& view) {
  const auto data = reinterpret_cast<uintptr_t>(view.data);
  if (view.contiguous()) return {data, data + view.Bytes()};
  const Range offsets = OffsetRange(view);
  const int size = SizeOf(view.dtype);
  return {data + offsets.min * size, data + (offsets.max + 1) * size};
}

// Proves that two tensors whose extents meet still share no byte, as with odd
// and even elements, or the left and right halves of a matrix.
bool AreInterleaved(const TensorView& a, const TensorView& b);

// False only if it is certain that they share no byte.
inline bool MayOverlap(const TensorView& a, const TensorView& b) {
  const Extent x = ExtentOf(a);
  const Extent y = ExtentOf(b);
  return std::max(x.begin, y.begin) < std::min(x.end, y.end) &&
         !AreInterleaved(a, b);
}

// Whether each element of one is the matching element of the other.
bool AreSameElements(const TensorView& a, const TensorView& b);

// False only if it is certain that no two elements have one address.
bool MayOverlapItself(const TensorView& view);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_OVERLAP_H_
