// Shorthands for the library's sizes.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZES_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZES_H_

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

using Sizes = std::vector<Size>;

// Whether the two are equal in every run. False if that is not known.
inline bool IsSame(const Size& a, const Size& b) {
  return a.get().unknown == b.get().unknown && a.get().number == b.get().number;
}

inline bool IsSameShape(std::span<const Size> a, std::span<const Size> b) {
  return std::ranges::equal(a, b, IsSame);
}

inline Size Product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1),
                         std::multiplies<>());
}

// Models write the least integer for "no limit", and no size is that low.
inline Arg SizeOrLimit(const Size& size) {
  return size.number() ? Arg(*size.number()) : Arg(size);
}

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SIZES_H_
