// What attention does with vectors of floats.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_FLOATS_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_FLOATS_H_

#include "templates/common/heads.h"
#include "templates/common/multiply_add.h"
#include "templates/common/sigmoid.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/share.h"

namespace sj::kernel::attention {

constexpr int kLanes = kVectorLanes<float>;
using Floats = Lanes<float>;
using Ints = Lanes<int32_t>;

// Subtracting +0 only broadcasts.
SJ_INLINE Floats Splat(float value) { return value - Floats{}; }

// `a` where either is NaN.
SJ_INLINE Floats Larger(Floats a, Floats b) { return b > a ? b : a; }

// Bit i is lane i of the result of a comparison.
SJ_INLINE uint64_t BitsOf(Ints holds) {
  using Flags = bool __attribute__((ext_vector_type(kLanes)));
  const auto bits = BitCast<Unsigned<sizeof(Flags)>>(
      __builtin_convertvector(holds < 0, Flags));
  return bits & ((1U << kLanes) - 1);
}

template <typename T>
SJ_INLINE Floats Load(const T* from) {
  if constexpr (kSame<T, Bool>) {
    return LoadLanes<float>(reinterpret_cast<const uint8_t*>(from));
  } else if constexpr (kWidensInLanes<T>) {
    return LoadLanes<float>(from);
  } else {
    float wide[kLanes];
    for (int i = 0; i < kLanes; ++i) wide[i] = Widen(from[i]);
    return LoadLanes<float>(wide);
  }
}

template <typename T>
SJ_INLINE void Store(T* to, Floats values) {
  if constexpr (kSame<T, float>) {
    StoreLanes(to, values);
  } else {
    float wide[kLanes];
    StoreLanes(wide, values);
    for (int i = 0; i < kLanes; ++i) to[i] = Convert<T>(wide[i]);
  }
}

template <typename T>
SJ_OUTLINE Floats LoadOneByOne(const T* from, int64_t step, int64_t count) {
  Floats values = {};
#pragma unroll
  for (int i = 0; i < kLanes; ++i) {
    if (i >= count) break;
    values[i] = Widen(from[i * step]);
  }
  return values;
}

template <typename T>
SJ_OUTLINE void StoreOneByOne(T* to, int64_t step, int64_t count,
                              Floats values) {
#pragma clang loop vectorize(disable)
  for (int i = 0; i < Min<int64_t>(count, kLanes); ++i) {
    to[i * step] = Convert<T>(static_cast<float>(values[i]));
  }
}

// The vector at `first` in a row of `width` elements, with zeros past its end.
template <typename T>
SJ_INLINE Floats LoadPart(const T* row, int64_t step, int64_t width,
                          int64_t first) {
  if (step == 1 && first + kLanes <= width) [[likely]] {
    return Load(row + first);
  }
  return LoadOneByOne(row + first * step, step, width - first);
}

template <typename T>
SJ_INLINE void StorePart(T* row, int64_t step, int64_t width, int64_t first,
                         Floats values) {
  if (step == 1 && first + kLanes <= width) [[likely]] {
    return Store(row + first, values);
  }
  StoreOneByOne(row + first * step, step, width - first, values);
}

// Copies `count` rows of a tensor, and pads them with zeros to whole vectors.
template <typename To, typename From>
SJ_OUTLINE void Stage(const From* from, const Heads& layout, int64_t count,
                      int64_t width, Lines<To> to) {
  const int64_t step = layout.step;
  const int64_t pitch = layout.pitch;
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < width; i += kLanes) {
      Store(to[row] + i, LoadPart(from + row * pitch, step, width, i));
    }
  }
}

// Swaps the lanes of `a` that have the bit kBit with those of `b` that lack it.
template <int kBit, int... kLane>
SJ_INLINE void Exchange(Floats& a, Floats& b, Indices<kLane...> /*lanes*/) {
  const Floats low = __builtin_shufflevector(
      a, b, ((kLane & kBit) != 0 ? kLanes + kLane - kBit : kLane)...);
  b = __builtin_shufflevector(
      a, b, ((kLane & kBit) != 0 ? kLanes + kLane : kLane + kBit)...);
  a = low;
}

template <int kBit = 1>
SJ_INLINE void Transpose(Floats (&rows)[kLanes]) {
#pragma unroll
  for (int i = 0; i < kLanes; ++i) {
    if ((i & kBit) != 0) continue;
    Exchange<kBit>(rows[i], rows[i + kBit], IndicesBelow<kLanes>());
  }
  if constexpr (2 * kBit < kLanes) Transpose<2 * kBit>(rows);
}

// Lane i is the sum of the lanes of rows[i], in the same order for each i.
template <int kCount = kLanes>
SJ_INLINE Floats SumEach(const Floats* rows) {
  if constexpr (kCount == 1) {
    return *rows;
  } else {
    Floats a = SumEach<kCount / 2>(rows);
    Floats b = SumEach<kCount / 2>(rows + kCount / 2);
    Exchange<kCount / 2>(a, b, IndicesBelow<kLanes>());
    return a + b;
  }
}

// Combines all the lanes, and gives the result in each.
template <int kBit = 1, typename Combine>
SJ_INLINE Floats Across(Floats values, Combine combine) {
  Floats other = values;
  Exchange<kBit>(values, other, IndicesBelow<kLanes>());
  values = combine(values, other);
  if constexpr (2 * kBit < kLanes) return Across<2 * kBit>(values, combine);
  return values;
}

// exp(x) for x <= 0 or NaN, and 0 where that is subnormal. It takes half the
// multiplications of ExpOfNonPositive, at the price of one more rounding of x,
// which as a difference of scores has had many.
SJ_INLINE Floats Weight(Floats x) {
  constexpr float kBias = 127;
  // The last place of this is 1, so adding it rounds to a whole number, which
  // it leaves in the low bits.
  constexpr float kRounder = 0x1.8p23F + kBias;
  const Floats exponent = Larger(x * 1.44269504F, Splat(-kBias));
  const Floats rounded = exponent + kRounder;
  const Floats rest = exponent - (rounded - kRounder);
  // These minimise the greatest relative error of 2^rest, to 1e-7.
  constexpr float kTerms[] = {0.00967151338F, 0.0555073375F, 0.240222421F,
                              0.693146978F, 1};
  Floats power = Splat(0.00132647279F);
#pragma unroll
  for (const float term : kTerms) power = MultiplyAdd(power, rest, Splat(term));
  return power * BitCast<Floats>(BitCast<Lanes<uint32_t>>(rounded) << 23);
}

// -inf hides a key whatever its score, even NaN.
SJ_INLINE Floats WithBias(Floats scores, Floats biases) {
  return biases == Lowest<float>() ? biases : scores + biases;
}

// A row that has no key gives 0.
SJ_INLINE Floats Mean(Floats sums, Floats totals) {
  return totals == 0 ? Floats{} : sums / totals;
}

SJ_OUTLINE inline void Cap(float* scores, int64_t count, float cap) {
#pragma clang loop interleave_count(1)
  for (int64_t i = 0; i < (count & -kLanes); ++i) {
    scores[i] = cap * Tanh(scores[i] / cap);
  }
}

}  // namespace sj::kernel::attention

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_FLOATS_H_
