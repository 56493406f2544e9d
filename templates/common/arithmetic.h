// Functors for arithmetic, in which integers wrap. Sum, Product, Minimum and
// Maximum are in reductions.h.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ARITHMETIC_H_
#define SHAPEJIT_TEMPLATES_COMMON_ARITHMETIC_H_

#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct Negate {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    if constexpr (kIsFloat<T>) {
      return -x;
    } else {
      return static_cast<T>(-static_cast<uint64_t>(x));
    }
  }
};

struct Subtract {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Add(a, Negate::Apply(b));
  }
};

struct Magnitude {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    if constexpr (kIsFloat<T>) {
      return Abs(x);
    } else {
      return x < T{0} ? Negate::Apply(x) : x;
    }
  }
};

struct Relu {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Max(x, T{0});
  }
};

// Halves go to the even neighbour.
struct Nearest {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    if constexpr (kIsFloat<T>) {
#if defined(__clang__) && !defined(__HIP__) && \
    (defined(__SSE4_1__) || defined(__aarch64__))
      return __builtin_elementwise_roundeven(x);
#else
      // A sum of this size has no fraction.
      constexpr auto kWhole = static_cast<T>(sizeof(T) == 4 ? 0x1p23 : 0x1p52);
      return Abs(x) < kWhole ? CopySign(Abs(x) + kWhole - kWhole, x) : x;
#endif
    } else {
      return x;
    }
  }
};

struct Square {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Multiply(x, x);
  }
};

struct Cube {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Multiply(Multiply(x, x), x);
  }
};

struct SquareOfSquare {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Square::Apply(Square::Apply(x));
  }
};

// The rest are for floats alone.

struct Quotient {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return a / b;
  }
};

struct Reciprocal {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return 1 / x;
  }
};

// The square itself may overflow.
struct ReciprocalSquare {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return 1 / x / x;
  }
};

struct SquareRoot {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Sqrt(x);
  }
};

struct ReciprocalRoot {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return 1 / Sqrt(x);
  }
};

// A root as C's pow gives it, which takes -0 as 0 and -inf as inf.
template <typename Root>
struct AsPower {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Root::Apply(x == 0 || x == Lowest<T>() ? Abs(x) : x);
  }
};
using SquareRootAsPower = AsPower<SquareRoot>;
using ReciprocalRootAsPower = AsPower<ReciprocalRoot>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ARITHMETIC_H_
