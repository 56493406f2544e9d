// Puts activations in the form that quantised products read. job.h has that.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PREPARE_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PREPARE_H_

#include "templates/common/quantized/codes.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/quantized/job.h"
#include "templates/cpu/task.h"

namespace sj::kernel {
namespace quantized {

template <int kLength, typename T>
SJ_OUTLINE void WidenAndPad(const T* from, int64_t count, float* to) {
#pragma clang loop vectorize(disable)
  for (int64_t k = 0; k < kLength; ++k) to[k] = k < count ? Widen(from[k]) : 0;
}

// A run of a row that has `left` elements from here on.
template <int kLength, typename T>
SJ_INLINE Lanes<float, kLength> LoadRun(const T* from, int64_t left) {
  if constexpr (kWidensInLanes<T>) {
    if (left >= kLength) return LoadLanes<float, kLength>(from);
  }
  float padded[kLength];
  WidenAndPad<kLength>(from, left, padded);
  return LoadLanes<float, kLength>(padded);
}

// In each group of kGroup, puts the even elements first.
template <int kGroup, typename Vector, int... kIndex>
SJ_INLINE Vector EvenThenOdd(Vector vector, Indices<kIndex...> /*all*/) {
  constexpr int kHalf = kGroup / 2;
  return __builtin_shufflevector(
      vector, vector,
      (kIndex / kGroup * kGroup + kIndex % kHalf * 2 + kIndex / kHalf % 2)...);
}

template <typename C, int kLength>
SJ_INLINE void RoundRun(Lanes<float, kLength> numbers,
                        const ActivationRounder& rounder,
                        RoundedRun<C::kBits, kLength>& run) {
  using Words = Lanes<uint32_t, kLength>;
  const Words integers = BitCast<Words>(rounder.Shifted(numbers)) -
                         BitCast<uint32_t>(kIntegerRounder);
  const auto bytes = __builtin_convertvector(integers, Lanes<uint8_t, kLength>);
  if constexpr (C::kBits == 4) {
    StoreLanes(run.bytes, EvenThenOdd<8>(bytes, IndicesBelow<kLength>()));
  } else {
    StoreLanes(run.bytes, bytes);
    StoreLanes(run.shorts,
               EvenThenOdd<4>(
                   __builtin_convertvector(integers, Lanes<uint16_t, kLength>),
                   IndicesBelow<kLength>()));
  }
  run.scale = rounder.scale();
  run.offset = static_cast<float>(
      static_cast<int32_t>(__builtin_reduce_add(integers) * -kMiddleCode<C>));
}

template <typename C, int kLength>
SJ_INLINE void RoundRow(const typename C::Input* row, int64_t depth,
                        RoundedRun<C::kBits, kLength>* runs) {
  using Words = Lanes<uint32_t, kLength>;
  for (int64_t first = 0; first < depth; first += kRoundedTogether<C>) {
    const int64_t count = Min(kRoundedTogether<C>, depth - first);
    Words largest = 0;
    for (int64_t k = 0; k < count; k += kLength) {
      const auto numbers = LoadRun<kLength>(row + first + k, count - k);
      largest = __builtin_elementwise_max(
          largest, BitCast<Words>(__builtin_elementwise_abs(numbers)));
    }
    const ActivationRounder rounder(__builtin_reduce_max(largest));
    for (int64_t k = 0; k < count; k += kLength) {
      RoundRun<C, kLength>(LoadRun<kLength>(row + first + k, count - k),
                           rounder, *runs++);
    }
  }
}

}  // namespace quantized

template <typename C>
SJ_INLINE void PrepareActivations(const quantized::PrepareArgs& args,
                                  Task task) {
  constexpr int64_t kLength = quantized::RunLength(C::kBlockSize);
  const int64_t runs = CeilDiv(args.depth, kLength);
  const Interval share = task.Share(args.rows);
  for (int64_t i = share.begin; i < share.end; ++i) {
    const auto* const row =
        static_cast<const typename C::Input*>(args.input) + i * args.depth;
    if constexpr (C::kRounds) {
      using Run = quantized::RoundedRun<C::kBits, kLength>;
      static_assert(sizeof(Run) ==
                    quantized::RoundedRunBytes(C::kBits, kLength));
      quantized::RoundRow<C, kLength>(
          row, args.depth, static_cast<Run*>(args.activations) + i * runs);
    } else {
      float* const to =
          static_cast<float*>(args.activations) + i * runs * kLength;
      for (int64_t k = 0; k < args.depth; k += kLength) {
        StoreLanes(to + k,
                   quantized::LoadRun<kLength>(row + k, args.depth - k));
      }
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PREPARE_H_
