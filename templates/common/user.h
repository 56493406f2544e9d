// What the source of the operator `elementwise` can call. The functions take
// any mixture of numbers, which C++ converts as it does for a sum.

#ifndef SHAPEJIT_TEMPLATES_COMMON_USER_H_
#define SHAPEJIT_TEMPLATES_COMMON_USER_H_

#include "templates/common/arithmetic.h"
#include "templates/common/erf.h"
#include "templates/common/exp.h"
#include "templates/common/log.h"
#include "templates/common/math.h"
#include "templates/common/pow.h"
#include "templates/common/reductions.h"
#include "templates/common/sigmoid.h"

namespace sj::kernel::user {

template <typename T, typename... Types>
constexpr bool kIsAmong = (kSame<T, Types> || ...);

// The source's value, ready to be stored as a Result. What is not a number gets
// one error, and none from the code that would convert it.
template <typename Result, typename Value>
SJ_INLINE Wide<Result> Finish(Value value) {
  // NOLINTBEGIN(google-runtime-int)
  constexpr bool kIsNumber =
      kIsAmong<Value, bool, char, int8_t, uint8_t, int16_t, uint16_t, int32_t,
               uint32_t, int64_t, uint64_t, long long, unsigned long long,
               float, double>;
  // NOLINTEND(google-runtime-int)
  static_assert(kIsNumber,
                "the source must give a bool, an integer, a float or a double");
  if constexpr (kIsNumber) {
    return Widen(Convert<Result>(value));
  } else {
    return 0;
  }
}

// The type in which a function of floats takes its argument.
template <typename T>
using Real = decltype(T() + 0.0F);

template <typename A>
SJ_INLINE auto abs(A a) {
  return Magnitude::Apply(+a);
}

template <typename A>
SJ_INLINE bool isnan(A a) {
  return IsNan(a);
}

template <typename A, typename B>
SJ_INLINE auto min(A a, B b) {
  return Minimum::Apply<decltype(a + b)>(a, b);
}

template <typename A, typename B>
SJ_INLINE auto max(A a, B b) {
  return Maximum::Apply<decltype(a + b)>(a, b);
}

template <typename A, typename B>
SJ_INLINE auto pow(A a, B b) {
  return Pow<decltype(a + b)>(a, b);
}

template <typename A, typename B, typename C>
SJ_INLINE auto fma(A a, B b, C c) {
  using T = Real<decltype(a + b + c)>;
  return Fma(static_cast<T>(a), static_cast<T>(b), static_cast<T>(c));
}

template <typename A>
SJ_INLINE Real<A> floor(A a) {
  return Floor(static_cast<Real<A>>(a));
}

template <typename A>
SJ_INLINE Real<A> sqrt(A a) {
  return Sqrt(static_cast<Real<A>>(a));
}

template <typename A>
SJ_INLINE Real<A> exp(A a) {
  return Exp(static_cast<Real<A>>(a));
}

template <typename A>
SJ_INLINE Real<A> log(A a) {
  return NaturalLog(static_cast<Real<A>>(a));
}

template <typename A>
SJ_INLINE Real<A> tanh(A a) {
  return Tanh(static_cast<Real<A>>(a));
}

template <typename A>
SJ_INLINE Real<A> erf(A a) {
  return Erf(static_cast<Real<A>>(a));
}

}  // namespace sj::kernel::user

#endif  // SHAPEJIT_TEMPLATES_COMMON_USER_H_
