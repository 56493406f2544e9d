// The inner loop of matrix products: a tile of sums that stays in registers.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_

#include "templates/common/multiply_add.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

// Sums take three quarters of the registers, and factors the rest.
constexpr int kTileVectors = 2;
constexpr int kTileRows = kVectorRegisters * 3 / 4 / kTileVectors;
template <typename T>
constexpr int kTileColumns = kTileVectors * kVectorBytes / sizeof(T);

using BFloat16Pairs = uint32_t __attribute__((vector_size(kVectorBytes)));
using PairSums = float __attribute__((vector_size(kVectorBytes)));

#ifdef __AVX512BF16__
constexpr bool kFastDotPairs = true;
#else
constexpr bool kFastDotPairs = false;
#endif

// In each lane, adds the product of the upper halves to the sum, and then that
// of the lower ones.
SJ_INLINE PairSums DotPairs(BFloat16Pairs a, BFloat16Pairs b, PairSums sum) {
  sum = MultiplyAdd(BitCast<PairSums>(a & 0xffff0000),
                    BitCast<PairSums>(b & 0xffff0000), sum);
  return MultiplyAdd(BitCast<PairSums>(a << 16), BitCast<PairSums>(b << 16),
                     sum);
}

// The same in one instruction, but subnormal factors and sums become zeros.
SJ_INLINE PairSums DotNormalPairs(BFloat16Pairs a, BFloat16Pairs b,
                                  PairSums sum) {
#ifdef __AVX512BF16__
  using Halves = __bf16 __attribute__((vector_size(kVectorBytes)));
  return __builtin_ia32_dpbf16ps_512(sum, BitCast<Halves>(a),
                                     BitCast<Halves>(b));
#else
  const auto flush = [](auto lanes) {
    const auto bits = BitCast<BFloat16Pairs>(lanes);
    return BitCast<PairSums>((bits & 0x7f800000) == 0 ? bits & 0x80000000
                                                      : bits);
  };
  sum = MultiplyAdd(flush(a & 0xffff0000), flush(b & 0xffff0000), flush(sum));
  return flush(MultiplyAdd(flush(a << 16), flush(b << 16), flush(sum)));
#endif
}

// kRows by kVectors vectors of sums. A pitch is the distance between rows, in
// elements. Nothing needs to be aligned.
template <typename T, int kRows = kTileRows, int kVectors = kTileVectors>
class RegisterTile {
 public:
  RegisterTile() = default;
  SJ_INLINE RegisterTile(const T* from, int64_t pitch) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        sums_[i][j] = Load(from + i * pitch + j * kLanes);
      }
    }
  }

  SJ_INLINE void Add(const T* from, int64_t pitch) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        sums_[i][j] += Load(from + i * pitch + j * kLanes);
      }
    }
  }

  // Adds the product of a column and a row.
  template <typename Right>
  SJ_INLINE void AddStep(const T* left, int64_t left_pitch,
                         const Right* right) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      // Subtracting +0 only broadcasts.
      const Vector factor = left[i * left_pitch] - Vector{};
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        sums_[i][j] =
            MultiplyAdd(factor, Load(right + j * kLanes), sums_[i][j]);
      }
    }
  }

  // Adds the product of two columns and two rows, which are interleaved.
  template <auto kDot>
  SJ_INLINE void AddPairs(const BFloat16* left, int64_t left_pitch,
                          const BFloat16* right) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      uint32_t pair;
      __builtin_memcpy(&pair, left + i * left_pitch, sizeof(pair));
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        sums_[i][j] =
            kDot(pair + BFloat16Pairs{},
                 LoadLanes<uint32_t>(reinterpret_cast<const uint32_t*>(right) +
                                     j * kLanes),
                 sums_[i][j]);
      }
    }
  }

  // Adds left @ right, one step of the depth after another. Element (i, k) of
  // `left` is at i * left_pitch + k * left_step.
  SJ_INLINE void AddProduct(const T* left, int64_t left_pitch,
                            int64_t left_step, const T* right,
                            int64_t right_pitch, int64_t depth) {
#pragma unroll 2
    for (int64_t k = 0; k < depth; ++k) {
      AddStep(left + k * left_step, left_pitch, right + k * right_pitch);
    }
  }

  SJ_INLINE void Store(T* to, int64_t pitch) const {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        StoreLanes(to + i * pitch + j * kLanes, sums_[i][j]);
      }
    }
  }

 private:
  using Vector = Lanes<T>;
  static constexpr int kLanes = kVectorLanes<T>;

  template <typename From>
  static SJ_INLINE Vector Load(const From* from) {
    return LoadLanes<T>(from);
  }

  Vector sums_[kRows][kVectors] = {};
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_REGISTER_TILE_H_
