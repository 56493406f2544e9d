// Division that rounds to a whole number.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_

#include "templates/common/arithmetic.h"
#include "templates/common/fmod.h"
#include "templates/common/integer_division.h"
#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct TruncatedQuotient {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Trunc(a / b);
    } else {
      return DivideIntegers(a, b).quotient;
    }
  }

  template <typename T>
  static SJ_INLINE T Try(int& missed, T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Apply(a, b);
    } else {
      return TryDivideIntegers(missed, a, b).quotient;
    }
  }
};

// Python's a // b. It rounds the exact quotient down, so that 1 by 0.1, which
// is a little more than a tenth, gives 9.
struct FlooredQuotient {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return OfFloats(Fmod::Apply(a, b), a, b);
    } else {
      return OfIntegers(DivideIntegers(a, b), b);
    }
  }

  template <typename T>
  static SJ_INLINE T Try(int& missed, T a, T b) {
    if constexpr (kIsFloat<T>) {
      return OfFloats(Fmod::Try(missed, a, b), a, b);
    } else {
      return OfIntegers(TryDivideIntegers(missed, a, b), b);
    }
  }

 private:
  // By how much the truncated quotient is too large.
  template <typename T>
  static SJ_INLINE T Excess(T remainder, T b) {
    return remainder != 0 && (remainder > 0) != (b > 0) ? 1 : 0;
  }

  template <typename T>
  static SJ_INLINE T OfIntegers(Divided<T> divided, T b) {
    return Subtract::Apply(divided.quotient, Excess(divided.remainder, b));
  }

  template <typename T>
  static SJ_INLINE T OfFloats(T remainder, T a, T b) {
    // This is whole but for rounding errors.
    const T near = (a - remainder) / b - Excess(remainder, b);
    const T whole = Floor(near) + (near - Floor(near) > T{0.5} ? 1 : 0);
    return b == 0 ? a / b : CopySign(whole, a / b);
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_
