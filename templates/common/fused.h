// What the code for a chain of elementwise operators is made of. That for
// exp(a + b) is a member of a Config such as:
//
//   struct Prologue : Fused {
//     using Inputs = List<float, Half>;
//     using Result = float;
//     static constexpr int kSteps = 2;
//     static SJ_INLINE Result Apply(float x0, Half x1) {
//       const auto v0 = Step<Sum, float, float>::Apply(x0, x1);
//       const auto v1 = Step<Exponential, float, float>::Apply(v0);
//       return v1;
//     }
//   };
//
// Unlike a functor, it takes and returns elements as they are stored. An
// epilogue takes the operator's own value first, which Inputs does not list.
// With no steps, Apply returns its first argument. A chain that stores some of
// its inner values too takes a reference for each, after the elements.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FUSED_H_
#define SHAPEJIT_TEMPLATES_COMMON_FUSED_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

struct Fused {};

template <typename Function>
constexpr bool kIsFused = __is_base_of(Fused, Function);

template <typename T>
SJ_INLINE T Literal(uint64_t bits) {
  return BitCast<T>(static_cast<Unsigned<sizeof(T)>>(bits));
}

template <typename Function, typename Operand, typename Result>
struct Step {
  template <typename... Elements>
  static SJ_INLINE Result Apply(Elements... elements) {
    return Convert<Result>(
        Function::Apply(Widen(Convert<Operand>(elements))...));
  }

  template <typename... Elements>
  static SJ_INLINE Result Try(int& missed, Elements... elements) {
    return Convert<Result>(
        Function::Try(missed, Widen(Convert<Operand>(elements))...));
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FUSED_H_
