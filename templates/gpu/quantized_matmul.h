// A block multiplies one row by a few columns of the weights, which is bound by
// memory. Each thread takes runs of 16 bytes of their codes, and rounds the
// activations for itself. common/quantized/product_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_
#define SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

#include "templates/common/quantized/product_args.h"
#include "templates/gpu/product/blocks.h"
#include "templates/gpu/reduce.h"
#include "templates/gpu/run.h"

namespace sj::kernel {
namespace quantized {

// One thread's share of the sums of one row and kColumnsTogether columns.
template <typename C>
class RowSums {
 public:
  // The positions of a run.
  static constexpr int kPositions = kPackBytes * 8 / C::kBits;

  SJ_INLINE RowSums(const ProductArgs& args, const BatchItem<C>& item,
                    int64_t row, int64_t column)
      : weights_(args.weights),
        product_(args.product),
        activations_(
            item.template Element<kMatmulLeft, const Activation>(row, 0)),
        column_(column) {}

  // Adds the run from position `k`, which may be past the end. The warp's lanes
  // call this together, with one run after another.
  SJ_INLINE void AddRun(int64_t k) {
    const Matrix& codes = weights_.codes;
    constexpr int kInByte = 8 / C::kBits;
    const int64_t bytes = (product_.depth - k + kInByte - 1) / kInByte;
    Run<uint8_t, kPackBytes> runs[kColumnsTogether];
#pragma unroll
    for (int j = 0; j < kColumnsTogether; ++j) {
      runs[j] = Run<uint8_t, kPackBytes>::Read(
          static_cast<const uint8_t*>(codes.data) + Column(j) * codes.row +
              k / kInByte * codes.column,
          codes.column, bytes);
    }
#pragma unroll
    for (int first = 0; first < kPositions; first += kPiece) {
      Piece x = ReadPiece(k + first);
      const float scale = C::kRounds ? Round(k + first, x) : 1;
      if (k + first >= product_.depth) continue;
#pragma unroll
      for (int j = 0; j < kColumnsTogether; ++j) {
        const BlockOfWeights<C> block(weights_, Column(j),
                                      BlockAt<C>(k + first));
        const auto words = BitCast<Pack<uint32_t, 4>>(runs[j].As());
        float sum = 0;
#pragma unroll
        for (int i = 0; i < kPiece; ++i) {
          sum = MultiplyAdd(x[i], CodeLessZero(words, first + i, block.zero),
                            sum);
        }
        sums_[j] = MultiplyAdd(sum * scale, block.scale, sums_[j]);
      }
    }
  }

  SJ_INLINE float operator[](int j) const { return sums_[j]; }

 private:
  using Activation = typename C::Product;
  // The positions of a run that share their scales.
  static constexpr int kPiece = Min<int64_t>(kPositions, kRoundedTogether<C>);
  using Piece = Pack<float, kPiece>;

  // Past the last, that one stands in.
  SJ_INLINE int64_t Column(int j) const {
    return Min(column_ + j, product_.columns - 1);
  }

  SJ_INLINE Piece ReadPiece(int64_t k) const {
    const int64_t stride = product_.tensors[kMatmulLeft].column;
    return Run<Activation, kPiece>::Read(activations_ + k * stride, stride,
                                         product_.depth - k)
        .template As<float>();
  }

  // Rounds the piece at `k`, and returns its scale.
  SJ_INLINE float Round(int64_t k, Piece& x) const {
    constexpr int64_t kPieces = kRoundedTogether<C> / kPiece;
    uint32_t largest = 0;
    const auto include = [&largest](const Piece& piece) {
#pragma unroll
      for (int i = 0; i < kPiece; ++i)
        largest = Max(largest, MagnitudeBits(piece[i]));
    };
    if constexpr (kPieces <= kWarpSize) {
      include(x);
    } else {
      const int64_t begin = k - k % kRoundedTogether<C>;
      const int64_t end = Min(begin + kRoundedTogether<C>, product_.depth);
#pragma unroll 1
      for (int64_t at = begin + ThreadIndex() % kWarpSize * kPiece; at < end;
           at += kWarpSize * kPiece) {
        include(ReadPiece(at));
      }
    }
#pragma unroll
    for (int mask = 1; mask < Min<int64_t>(kPieces, kWarpSize); mask *= 2) {
      largest = Max(largest, ShuffleXor(largest, mask));
    }
    const ActivationRounder rounder(largest);
#pragma unroll
    for (int i = 0; i < kPiece; ++i)
      x[i] = rounder.Shifted(x[i]) - kIntegerRounder;
    return rounder.scale();
  }

  // A code in the low bits of a float is quicker than a conversion.
  static SJ_INLINE float CodeLessZero(const Pack<uint32_t, 4>& words, int i,
                                      float zero) {
    constexpr int kInWord = 32 / C::kBits;
    constexpr uint32_t kFlip = kHasSignedCodes<C> ? kSignFlip : 0;
    constexpr float kShift = 0x1p23F + kFlip;
    const uint32_t code =
        words[i / kInWord] >> i % kInWord * C::kBits & ((1 << C::kBits) - 1);
    const auto shifted = BitCast<float>(code ^ BitCast<uint32_t>(kShift));
    return kIsFloat<typename C::Zero> ? shifted - kShift - zero
                                      : shifted - (kShift + zero);
  }

  const Tensors& weights_;
  const MatmulArgs& product_;
  const Activation* activations_;
  int64_t column_;
  float sums_[kColumnsTogether] = {};
};

}  // namespace quantized

template <typename C>
SJ_INLINE void QuantizedMatmul(const quantized::ProductArgs& args) {
  using quantized::kColumnsTogether;
  using Sums = quantized::RowSums<C>;
  const MatmulArgs& product = args.product;
  auto& posted = Shared<float[kBlockThreads / kWarpSize][kColumnsTogether]>();
  ForEachBlock<C>(product, 1, kColumnsTogether, [&](const ProductBlock& block) {
    const BatchItem<C> item(product, block.batch);
    Sums sums(args, item, block.top, block.side);
#pragma unroll 1
    for (int64_t k = 0; k < product.depth;
         k += BlockThreads() * Sums::kPositions) {
      sums.AddRun(k + ThreadIndex() * Sums::kPositions);
    }
#pragma unroll
    for (int j = 0; j < kColumnsTogether; ++j) {
      const float sum = ReduceWarp<Sum>(sums[j]);
      if (ThreadIndex() % kWarpSize == 0)
        posted[ThreadIndex() / kWarpSize][j] = sum;
    }
    Barrier();
    ForEachInBlock(kColumnsTogether, [&](int j) {
      float sum = 0;
      for (uint32_t warp = 0; warp < BlockThreads() / kWarpSize; ++warp)
        sum += posted[warp][j];
      Deliver(product, item, block, 0, j, sum);
    });
    Barrier();
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_
