// Chooses a scale, a zero point and codes for each block of a matrix. All the
// tensors are contiguous.
//
// Its Config: the types Input and Scale, kBits, and the flag kSymmetric.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_QUANTIZE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_QUANTIZE_ARGS_H_

#include "templates/common/quantized/codes.h"

namespace sj::kernel::quantized {

struct QuantizeArgs {
  const void* input;  // [rows, depth]
  uint8_t* codes;     // [rows, blocks, block_bytes]
  void* scales;       // [rows, blocks]
  uint8_t* zeros;     // [rows, blocks]
  int64_t rows;
  int64_t depth;
  int64_t blocks;
  int64_t block_bytes;
};

// How far some numbers reach to each side of zero.
class Reach {
 public:
  // As integers, floats of one sign are in order, with NaN above infinity.
  SJ_INLINE void Add(float x) {
    above_ = Max(above_, BitCast<int32_t>(x));
    below_ = Max(below_, BitCast<int32_t>(BitCast<uint32_t>(x) ^ 0x80000000));
  }

  // Adds all its numbers to another. raise(&word, value) is an atomic maximum.
  template <typename Raise>
  SJ_INLINE void AddTo(Reach& shared, Raise raise) const {
    raise(&shared.above_, above_);
    raise(&shared.below_, below_);
  }

  SJ_INLINE float above() const { return BitCast<float>(above_); }
  SJ_INLINE float below() const { return BitCast<float>(below_); }
  // The number of the largest magnitude.
  SJ_INLINE float extreme() const {
    return above_ > below_ ? above() : -below();
  }
  SJ_INLINE float magnitude() const {
    return BitCast<float>(Max(above_, below_));
  }

 private:
  int32_t above_ = 0;
  int32_t below_ = 0;
};

template <typename C>
constexpr int kHighestCode = (1 << C::kBits) - 1;

template <typename C>
SJ_INLINE float ScaleFor(const Reach& reach) {
  if constexpr (!C::kSymmetric) {
    return reach.above() / kHighestCode<C> + reach.below() / kHighestCode<C>;
  } else if constexpr (C::kBits == 4) {
    // Codes reach one step further down than up, which counts among so few.
    return reach.extreme() / -kMiddleCode<C>;
  } else {
    return reach.magnitude() / (kMiddleCode<C> - 1);
  }
}

// The code that is nearest to `zero` + x / scale. For NaN it is `zero`.
template <typename C>
SJ_INLINE int NearestCode(float x, float scale, int zero) {
  const float steps = x / scale;
  const float within =
      Min(Max(IsNan(steps) ? 0 : steps, static_cast<float>(-zero)),
          static_cast<float>(kHighestCode<C> - zero));
  return zero + BitCast<int32_t>(within + kIntegerRounder) -
         BitCast<int32_t>(kIntegerRounder);
}

template <typename C>
SJ_INLINE void QuantizeBlock(const QuantizeArgs& args, int64_t row,
                             int64_t block) {
  constexpr int kInByte = 8 / C::kBits;
  const int64_t first = block * args.block_bytes * kInByte;
  const int64_t count = Min(args.block_bytes * kInByte, args.depth - first);
  const auto* __restrict__ const from =
      static_cast<const typename C::Input*>(args.input) + row * args.depth +
      first;
  Reach reach;
  for (int64_t k = 0; k < count; ++k) reach.Add(Widen(from[k]));

  const int64_t index = row * args.blocks + block;
  const auto stored = Convert<typename C::Scale>(ScaleFor<C>(reach));
  // With a scale of 0, every code is the zero point.
  const float scale = Widen(stored) == 0 ? Highest<float>() : Widen(stored);
  const int zero =
      C::kSymmetric ? kMiddleCode<C> : NearestCode<C>(reach.below(), scale, 0);
  static_cast<typename C::Scale*>(args.scales)[index] = stored;
  args.zeros[index] = zero;

  uint8_t* __restrict__ const to = args.codes + index * args.block_bytes;
  const auto code = [&](int64_t k) {
    return NearestCode<C>(Widen(from[k]), scale, zero);
  };
  const int64_t whole = count / kInByte;
  for (int64_t i = 0; i < whole; ++i) {
    to[i] = kInByte == 1 ? code(i) : code(2 * i) | code(2 * i + 1) << 4;
  }
  for (int64_t i = whole; i < args.block_bytes; ++i) {
    const int low = i * kInByte < count ? code(i * kInByte) : zero;
    to[i] = kInByte == 1 ? low : low | zero << 4;
  }
}

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_QUANTIZE_ARGS_H_
