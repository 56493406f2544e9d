// Ways to combine two values of a Wide type.

#ifndef SHAPEJIT_TEMPLATES_COMMON_REDUCTIONS_H_
#define SHAPEJIT_TEMPLATES_COMMON_REDUCTIONS_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

// Keeps the later value. It has no neutral element.
struct Assign {};

struct Sum {
  // For floats this is -0, which unlike +0 changes nothing that it is added to.
  template <typename T>
  static SJ_INLINE T Neutral() {
    return static_cast<T>(-T{});
  }
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Add(a, b);
  }
};

// A sum, until it is divided at the end.
struct Mean : Sum {};

struct Product {
  template <typename T>
  static SJ_INLINE T Neutral() {
    return 1;
  }
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Multiply(a, b);
  }
};

// Minimum and Maximum propagate NaN.
struct Minimum {
  template <typename T>
  static SJ_INLINE T Neutral() {
    return Highest<T>();
  }
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return IsNan(b) ? b : Min(a, b);
  }
};

struct Maximum {
  template <typename T>
  static SJ_INLINE T Neutral() {
    return Lowest<T>();
  }
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return IsNan(b) ? b : Max(a, b);
  }
};

// The maximum of floats, but never below the lowest finite one. It may pass
// over NaN.
struct AtLeastFinite {
  template <typename T>
  static SJ_INLINE T Neutral() {
    return BitCast<T>(BitCast<Unsigned<sizeof(T)>>(Lowest<T>()) - 1);
  }
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Max(a, b);
  }
};

// The same operations on types as they are stored.
template <typename Reduce, typename T>
SJ_INLINE T NeutralElement() {
  return Convert<T>(Reduce::template Neutral<Wide<T>>());
}

template <typename Reduce, typename Total, typename T>
SJ_INLINE Total Combine(Total total, T value) {
  if constexpr (kSame<Reduce, Assign>) {
    return value;
  } else {
    return Convert<Total>(
        Reduce::Apply(Widen(total), Widen(Convert<Total>(value))));
  }
}

// The mean of integers rounds down.
template <typename T>
SJ_INLINE T DivideTotal(T total, int64_t count) {
  if constexpr (kIsFloat<T>) {
    return total / static_cast<T>(count);
  } else {
    return static_cast<T>(total / count - (total % count < 0 ? 1 : 0));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_REDUCTIONS_H_
