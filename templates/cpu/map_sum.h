// common/map_sum_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_

#include "templates/common/log.h"
#include "templates/common/map_sum_args.h"
#include "templates/cpu/input_blocks.h"

namespace sj::kernel {

constexpr double kLog2 = 0.69314718055994531;

template <typename T>
SJ_INLINE bool IsPositiveAndNormal(T x) {
  using Bits = Unsigned<sizeof(T)>;
  constexpr Bits kLeast = Bits{1} << (sizeof(T) == 4 ? 23 : 52);
  return BitCast<Bits>(x) - kLeast < BitCast<Bits>(Highest<T>()) - kLeast;
}

// Such a number as mantissa * 2^exponent.
template <typename T>
struct Scaled {
  T mantissa;  // From sqrt(1/2) to sqrt(2).
  int32_t exponent;

  static SJ_INLINE Scaled Of(T x) {
    using Bits = Choose<sizeof(T) == 4, int32_t, int64_t>;
    constexpr int kFractionBits = sizeof(T) == 4 ? 23 : 52;
    const auto least = BitCast<Bits>(static_cast<T>(0.70710678118654752));
    const Bits exponent = Add(BitCast<Bits>(x), -least) >> kFractionBits;
    return {BitCast<T>(Add(BitCast<Bits>(x), -exponent << kFractionBits)),
            static_cast<int32_t>(exponent)};
  }
};

// For any values, one at a time.
template <typename C, typename... Inputs>
SJ_OUTLINE double SumWithCare(FaultSink fault, int64_t count,
                              const Inputs*... in) {
  using Function = typename C::Function;
  double sum = 0;
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) {
    const double checked = Function::MustNotBeNegative(ToOperand<C>(in[i])...);
    if (checked < 0) Report(fault, BitCast<int64_t>(checked), 0);
    sum += Function::Apply(ToOperand<C>(in[i])...);
  }
  return sum;
}

template <typename C, typename... Inputs>
concept HasLogTerm =
    requires { C::Function::Split(ToOperand<C>(Inputs())...); };

// A block is short enough to sum in the precision of its elements. Its
// logarithms are summed as that of a product, which is kept in a double and
// apart from its exponent, and so loses less than 2^-52 for each factor.
template <typename C, typename... Inputs>
SJ_INLINE double SumBlock(FaultSink fault, int64_t count, const Inputs*... in) {
  using Function = typename C::Function;
  using T = Wide<typename C::Operand>;
  T sum = 0;
  double product = 1;
  int32_t exponent = 0;
  int unusual = 0;
#pragma clang loop vectorize(enable) vectorize_width(kVectorBytes / sizeof(T))
  for (int64_t i = 0; i < count; ++i) {
    unusual |= static_cast<int>(
        Function::MustNotBeNegative(ToOperand<C>(in[i])...) < 0);
    if constexpr (HasLogTerm<C, Inputs...>) {
      const auto [rest, factor] = Function::Split(ToOperand<C>(in[i])...);
      const Scaled<T> scaled = Scaled<T>::Of(factor);
      unusual |= static_cast<int>(!IsPositiveAndNormal(factor));
      exponent += scaled.exponent;
      {
#pragma clang fp reassociate(on)
        sum += rest;
        product *= scaled.mantissa;
      }
    } else {
      const T value = Function::Apply(ToOperand<C>(in[i])...);
      {
#pragma clang fp reassociate(on)
        sum += value;
      }
    }
  }
  if (unusual != 0) return SumWithCare<C>(fault, count, in...);
  if constexpr (HasLogTerm<C, Inputs...>) {
    return sum +
           Function::kLogWeight * (NaturalLog(product) + exponent * kLog2);
  }
  return sum;
}

template <typename C>
void MapSum(const MapArgs& args, Task task) {
  double sum = 0;
  ForEachInputBlock<C>(args, task, [&](int64_t count, const auto*... in) {
    sum += SumBlock<C>(args.fault, count, in...);
  });
  args.partials[task.index] = sum;
}

template <typename C>
void MapSumFinish(const MapSumFinishArgs& args, Task /*task*/) {
  double sum = 0;
  for (int64_t i = 0; i < args.count; ++i) sum += args.partials[i];
  *static_cast<typename C::Output*>(args.output) =
      ToOutput<C>(sum / args.divisor);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_
