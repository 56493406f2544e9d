// The matrix product, tiled through shared memory. A block of kBlockThreads
// threads sums a square of the output, and each thread a smaller square of that
// in registers. The next tiles are fetched while the present ones are used.
// common/matmul_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_MATMUL_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_MATMUL_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

#include "templates/gpu/product/blocks.h"

namespace sj::kernel {

// The threads form a square of this side. A tile holds as many positions.
constexpr int kTileDepth = 16;
constexpr int kThreadSide = kMatmulGpuSide / kTileDepth;
static_assert(kTileDepth * kTileDepth == kBlockThreads);

// Part of a factor, by position and line. A line is a row of the left factor or
// a column of the right one. The padding spreads a line over the banks.
template <typename Total>
using SharedTile = Total[kTileDepth][kMatmulGpuSide + kThreadSide];

struct FactorStrides {
  int64_t term;
  int64_t step;
  int64_t line;
};

// One thread's part in moving a factor to shared memory: a few lines at one
// position of each tile.
template <typename C, typename T>
class TileLoader {
 public:
  SJ_INLINE TileLoader(const T* data, FactorStrides strides, int64_t depth,
                       int64_t first_line, int64_t line_count, int64_t begin,
                       int64_t end)
      : strides_(strides), depth_(depth) {
    // Neighbouring threads read along whichever dim is contiguous.
    const int near = ThreadIndex() % kTileDepth;
    const int far = ThreadIndex() / kTileDepth;
    position_ = strides.line == 1 ? far : near;
    line_ = strides.line == 1 ? near : far;
    data_ = data + (first_line + line_) * strides.line;
    lines_left_ = line_count - first_line - line_;
    positions_left_ = end - begin - position_;
    const bool narrow = Max(end + kTileDepth, depth) <= kInt32Max;
    at_ = Divide(narrow, begin + position_, depth);
    advance_ = Divide(narrow, kTileDepth, depth);
  }

  // Reads from the next tile into registers. Past an end, it finds zeros.
  SJ_INLINE void Fetch() {
    const T* from =
        data_ + at_.quotient * strides_.term + at_.remainder * strides_.step;
#pragma unroll
    for (int i = 0; i < kThreadSide; ++i) {
      const bool inside = positions_left_ > 0 && i * kTileDepth < lines_left_;
      fetched_[i] = inside ? from[i * kTileDepth * strides_.line] : T{};
    }
    positions_left_ -= kTileDepth;
    at_.quotient += advance_.quotient;
    at_.remainder += advance_.remainder;
    if (at_.remainder >= depth_)
      at_ = {at_.quotient + 1, at_.remainder - depth_};
  }

  SJ_INLINE void Store(SharedTile<MatmulTotal<C>>& tile) const {
#pragma unroll
    for (int i = 0; i < kThreadSide; ++i) {
      tile[position_][line_ + i * kTileDepth] = ToTotal<C>(fetched_[i]);
    }
  }

 private:
  FactorStrides strides_;
  int64_t depth_;
  int position_;  // In a tile.
  int line_;
  const T* data_;
  int64_t lines_left_;
  int64_t positions_left_;
  Division at_;  // The term and the step.
  Division advance_;
  T fetched_[kThreadSide];
};

// The upper two levels of a thread's sums in f32. Other types need none.
template <typename Total>
struct UpperSums {
  using Square = Total[kThreadSide][kThreadSide];

  SJ_INLINE void Carry(const MatmulArgs& /*args*/, int64_t /*done*/,
                       Square& /*sums*/) {}
  SJ_INLINE void Finish(const MatmulArgs& /*args*/, int64_t /*length*/,
                        Square& /*sums*/) const {}
};

template <>
class UpperSums<float> {
 public:
  using Square = float[kThreadSide][kThreadSide];

  // Comes between two tiles, after `done` positions.
  SJ_INLINE void Carry(const MatmulArgs& args, int64_t done, Square& sums) {
    if (done % kStretch != 0 || done == 0) return;
    ForEachSum([&](int i, int j) {
      span_[i][j] += sums[i][j];
      sums[i][j] = 0;
    });
    if (done % kMatmulSpan != 0) return;
    ForEachSum([&](int i, int j) {
      double& total = Spans(args, i, j);
      total = (done == kMatmulSpan ? 0 : total) + span_[i][j];
      span_[i][j] = 0;
    });
  }

  SJ_INLINE void Finish(const MatmulArgs& args, int64_t length,
                        Square& sums) const {
    ForEachSum([&](int i, int j) { sums[i][j] += span_[i][j]; });
    if (length <= kMatmulSpan) return;
    ForEachSum([&](int i, int j) {
      sums[i][j] = static_cast<float>(Spans(args, i, j) + sums[i][j]);
    });
  }

 private:
  static constexpr int kStretch = kMatmulStretchBytes / sizeof(float);

  template <typename Visit>
  static SJ_INLINE void ForEachSum(Visit visit) {
#pragma unroll
    for (int i = 0; i < kThreadSide * kThreadSide; ++i) {
      visit(i / kThreadSide, i % kThreadSide);
    }
  }

  static SJ_INLINE double& Spans(const MatmulArgs& args, int i, int j) {
    const int64_t thread =
        int64_t{BlockIndex()} * kBlockThreads + ThreadIndex();
    return static_cast<double*>(
        args.spans)[(thread * kThreadSide + i) * kThreadSide + j];
  }

  Square span_ = {};
};

// This thread's square starts at (row, column) of the block.
template <typename C, typename Total>
SJ_INLINE void SumBlock(const MatmulArgs& args, const BatchItem<C>& item,
                        const ProductBlock& block, int row, int column,
                        Total (&sums)[kThreadSide][kThreadSide]) {
  struct Tiles {
    SharedTile<Total> left;
    SharedTile<Total> right;
  };
  Tiles& tiles = Shared<Tiles>();
  const auto [begin, end] = PartRange(args, block, args.length, kTileDepth);
  const int64_t top = block.top;
  const int64_t side = block.side;
  using Left = typename C::Left;
  using Right = typename C::Right;
  const Matrices& a = args.tensors[kMatmulLeft];
  const Matrices& b = args.tensors[kMatmulRight];
  const int64_t depth = DepthOf<C>(args);
  const int64_t columns = ColumnsOf<C>(args);
  TileLoader<C, Left> left(item.template Element<kMatmulLeft, Left>(0, 0),
                           {a.term, a.column, a.row}, depth, top, args.rows,
                           begin, end);
  TileLoader<C, Right> right(item.template Element<kMatmulRight, Right>(0, 0),
                             {b.term, b.row, b.column}, depth, side, columns,
                             begin, end);
  const bool has_output = top + row < args.rows && side + column < columns;
  left.Fetch();
  right.Fetch();
  UpperSums<Total> upper;
#pragma unroll 1
  for (int64_t position = begin; position < end; position += kTileDepth) {
    upper.Carry(args, position - begin, sums);
    left.Store(tiles.left);
    right.Store(tiles.right);
    Barrier();
    left.Fetch();
    right.Fetch();
    if (has_output) {
#pragma unroll 4
      for (int k = 0; k < kTileDepth; ++k) {
        const auto x = LoadPack<kThreadSide>(&tiles.left[k][row]);
        const auto y = LoadPack<kThreadSide>(&tiles.right[k][column]);
#pragma unroll
        for (int i = 0; i < kThreadSide; ++i) {
#pragma unroll
          for (int j = 0; j < kThreadSide; ++j) {
            sums[i][j] = MultiplyAdd(x[i], y[j], sums[i][j]);
          }
        }
      }
    }
    Barrier();
  }
  upper.Finish(args, end - begin, sums);
}

template <typename C>
SJ_INLINE void Matmul(const MatmulArgs& args) {
  const int row = ThreadIndex() / kTileDepth * kThreadSide;
  const int column = ThreadIndex() % kTileDepth * kThreadSide;
  ForEachBlock<C>(
      args, kMatmulGpuSide, kMatmulGpuSide, [&](const ProductBlock& block) {
        const BatchItem<C> item(args, block.batch);
        MatmulTotal<C> sums[kThreadSide][kThreadSide] = {};
        SumBlock<C>(args, item, block, row, column, sums);
#pragma unroll
        for (int i = 0; i < kThreadSide; ++i) {
#pragma unroll
          for (int j = 0; j < kThreadSide; ++j) {
            Deliver(args, item, block, row + i, column + j, sums[i][j]);
          }
        }
      });
}

template <typename C>
SJ_INLINE void MatmulCombine(const MatmulArgs& args) {
  using Total = MatmulTotal<C>;
  const auto* partials = static_cast<const Total*>(args.partials);
  const int64_t columns = ColumnsOf<C>(args);
  const int64_t count = args.batches * args.rows * columns;
  ForEachInGrid(count, [&](int64_t i) {
    LongTotal<Total> sum = partials[i];
#pragma unroll 4
    for (int64_t part = 1; part < args.parts; ++part) {
      sum += partials[part * count + i];
    }
    const auto [line, column] = Divide(count <= kInt32Max, i, columns);
    const auto [batch, row] = Divide(count <= kInt32Max, line, args.rows);
    StoreResult(args, BatchItem<C>(args, batch), row, column,
                static_cast<Total>(sum), EpilogueInputs<C>());
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_MATMUL_H_
