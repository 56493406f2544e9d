// Division that rounds to a whole number. An integer divided by zero gives 0.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_

#include "templates/common/arithmetic.h"
#include "templates/common/fmod.h"
#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct TruncatedQuotient {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Trunc(a / b);
    } else {
      // The lowest integer / -1 would trap.
      if (static_cast<int64_t>(b) == -1) return Negate::Apply(a);
      return b == 0 ? T{0} : static_cast<T>(a / b);
    }
  }
};

// Python's a // b. It rounds the exact quotient down, so that 1 by 0.1, which
// is a little more than a tenth, gives 9.
struct FlooredQuotient {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Given(Fmod::Apply(a, b), a, b);
  }

  template <typename T>
  static SJ_INLINE T Try(int& missed, T a, T b) {
    return Given(Fmod::Try(missed, a, b), a, b);
  }

 private:
  template <typename T>
  static SJ_INLINE T Given(T remainder, T a, T b) {
    const T excess = remainder != 0 && (remainder > 0) != (b > 0) ? 1 : 0;
    if constexpr (kIsFloat<T>) {
      // This is whole but for rounding errors.
      const T near = (a - remainder) / b - excess;
      const T whole = Floor(near) + (near - Floor(near) > T{0.5} ? 1 : 0);
      return b == 0 ? a / b : CopySign(whole, a / b);
    } else {
      return Subtract::Apply(TruncatedQuotient::Apply(a, b), excess);
    }
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUOTIENT_H_
