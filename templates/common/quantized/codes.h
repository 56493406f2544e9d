// What codes stand for, and how activations become codes.
//
// The Config of every kernel on quantised weights has kBits, kBlockSize, and
// the types Code, Scale and Zero. Zero is void if there are no zero points.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_CODES_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_CODES_H_

#include "templates/common/formats/quantized_panels.h"
#include "templates/common/numeric.h"

namespace sj::kernel::quantized {

template <typename C>
constexpr bool kHasZeros = !kSame<typename C::Zero, void>;
template <typename C>
constexpr bool kHasSignedCodes = kSame<typename C::Code, int8_t>;
// The default zero point of unsigned codes.
template <typename C>
constexpr int kMiddleCode = 1 << (C::kBits - 1);

// Strides are in elements.
struct Matrix {
  template <typename T>
  SJ_INLINE const T& At(int64_t i, int64_t j) const {
    return static_cast<const T*>(data)[i * row + j * column];
  }

  const void* data;
  int64_t row;
  int64_t column;
};

// Quantised weights as an operator is given them.
struct Tensors {
  Matrix codes;
  Matrix scales;
  Matrix zeros;
};

// The code for position `k` of a row, given the byte that holds it.
template <typename C>
SJ_INLINE float CodeIn(uint8_t byte, int64_t k) {
  if constexpr (C::kBits == 4) return (byte >> (k % 2 * 4)) & 15;
  return static_cast<typename C::Code>(byte);
}

template <typename C>
SJ_INLINE float CodeAt(const Tensors& weights, int64_t row, int64_t k) {
  return CodeIn<C>(weights.codes.At<uint8_t>(row, k / (8 / C::kBits)), k);
}

// The block that has position `k` of a row.
template <typename C>
SJ_INLINE int64_t BlockAt(int64_t k) {
  if constexpr (C::kBlockSize == kByColumn) {
    return 0;
  } else {
    return k / C::kBlockSize;
  }
}

// What the codes of one block stand for.
template <typename C>
struct BlockOfWeights {
  SJ_INLINE BlockOfWeights(const Tensors& weights, int64_t row, int64_t block)
      : scale(Widen(weights.scales.At<typename C::Scale>(row, block))),
        zero(kHasSignedCodes<C> ? 0 : kMiddleCode<C>) {
    if constexpr (kHasZeros<C>) {
      zero = Widen(weights.zeros.At<typename C::Zero>(row, block));
    }
  }

  SJ_INLINE float Weight(float code) const { return (code - zero) * scale; }

  float scale;
  float zero;
};

// The positions in which activations share a scale.
template <typename C>
constexpr int64_t kRoundedTogether =
    C::kBlockSize == kByColumn ? RunLength(kByColumn) : C::kBlockSize;

// To add this to a float below 2^22 rounds it to an integer, half to even,
// which is then in the low bits.
constexpr float kIntegerRounder = 0x1.8p23F;

// Magnitudes are ordered as these are, with NaN above infinity.
SJ_INLINE uint32_t MagnitudeBits(float x) {
  return BitCast<uint32_t>(x) & 0x7fffffff;
}

// Rounds a block of activations to integers in -127..127.
class ActivationRounder {
 public:
  // `largest` is the greatest of the block's MagnitudeBits.
  SJ_INLINE explicit ActivationRounder(uint32_t largest) {
    const auto magnitude = BitCast<float>(largest);
    // The reciprocal of a tiny magnitude would overflow.
    boost_ = magnitude < 0x1p-64F ? 0x1p64F : 1;
    factor_ = magnitude > 0 ? 127 / (magnitude * boost_) : 0;
    // Beside an infinity the other elements are lost, so it becomes NaN too.
    scale_ = magnitude / 127 + magnitude * 0;
  }

  SJ_INLINE float scale() const { return scale_; }

  // The integers plus kIntegerRounder, for a float or a vector of them.
  template <typename Floats>
  SJ_INLINE Floats Shifted(Floats activations) const {
    return activations * boost_ * factor_ + kIntegerRounder;
  }

 private:
  float boost_;
  float factor_;
  float scale_;
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_CODES_H_
