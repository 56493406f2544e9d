// A block of a product on tensor cores, which matrices and convolutions share.
//
// Tiles of both factors pass through two buffers in shared memory, and the next
// are on their way to registers while the present ones are multiplied. Each
// term of the contraction is padded with zeros to whole tiles.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_BLOCK_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_BLOCK_H_

#include "templates/common/matmul_args.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/run.h"
#include "templates/gpu/tensor_cores.h"

namespace sj::kernel {

// Each thread moves so many runs of each tile.
constexpr int kRunsOfThread =
    kTensorBlockSide * kTensorTileDepth / (kBlockThreads * kRunLength);

// Where in a tile one of this thread's runs starts. A line is a row of the left
// factor or a column of the right one.
template <bool kAlongDepth>
struct RunPlace {
  SJ_INLINE explicit RunPlace(int run) {
    constexpr int kRuns =
        (kAlongDepth ? kTensorTileDepth : kTensorBlockSide) / kRunLength;
    const int number = run * kBlockThreads + ThreadIndex();
    (kAlongDepth ? step : line) = number % kRuns * kRunLength;
    (kAlongDepth ? line : step) = number / kRuns;
  }

  int line;
  int step;
};

// A tile in shared memory. The padding spreads a square over the banks.
template <typename T, bool kAlongDepth>
class alignas(kFragmentAlignment) TensorTile {
 public:
  static constexpr int kPitch =
      (kAlongDepth ? kTensorTileDepth : kTensorBlockSide) + kRunLength;

  SJ_INLINE T* At(int line, int step) {
    return kAlongDepth ? &elements_[line][step] : &elements_[step][line];
  }

  template <typename From>
  SJ_INLINE void Take(const Run<From> (&runs)[kRunsOfThread]) {
#pragma unroll
    for (int i = 0; i < kRunsOfThread; ++i) {
      const RunPlace<kAlongDepth> place(i);
      StorePack(At(place.line, place.step), runs[i].template As<T>());
    }
  }

 private:
  T elements_[kAlongDepth ? kTensorBlockSide : kTensorTileDepth][kPitch];
};

// The whole block of threads makes each call. The left factor's runs go along
// the depth, and the right one's if kAlongDepth.
template <typename T, bool kAlongDepth>
class TensorBlock {
 public:
  // So many of its rows and columns exist, which may be more than it has.
  SJ_INLINE TensorBlock(int64_t rows, int64_t columns)
      : rows_(static_cast<int>(Min<int64_t>(rows, kTensorBlockSide))),
        columns_(static_cast<int>(Min<int64_t>(columns, kTensorBlockSide))) {}

  SJ_INLINE int rows() const { return rows_; }
  SJ_INLINE int columns() const { return columns_; }

  // Adds the tiles from `first` up to `end`, where a term has `depth` steps.
  // read(i, term, step) gives this thread's i-th Run of the tile that starts
  // there.
  template <typename ReadLeft, typename ReadRight>
  SJ_INLINE void Add(int depth, int first, int end, ReadLeft read_left,
                     ReadRight read_right) {
    const int tiles_of_term = CeilDiv(depth, kTensorTileDepth);
    int term = first / tiles_of_term;
    int step = first % tiles_of_term * kTensorTileDepth;
    decltype(read_left(0, 0, 0)) left[kRunsOfThread];
    decltype(read_right(0, 0, 0)) right[kRunsOfThread];
    // Each turn fetches one tile, and multiplies the one before.
#pragma unroll 1
    for (int tile = first; tile <= end; ++tile) {
      Tiles& tiles = memory().buffers[tile & 1];
      if (tile > first) {
        tiles.left.Take(left);
        tiles.right.Take(right);
      }
      Barrier();
      if (tile < end) {
#pragma unroll
        for (int i = 0; i < kRunsOfThread; ++i) {
          left[i] = read_left(i, term, step);
          right[i] = read_right(i, term, step);
        }
        step += kTensorTileDepth;
        if (step >= depth) {
          step = 0;
          ++term;
        }
      }
      if (tile > first && warp_column() < columns_) Multiply(tiles);
    }
  }

  // Calls take(row, column, sum) for this thread's share of those that exist.
  template <typename Take>
  SJ_INLINE void Unload(Take take) const {
    auto& staged = memory().sums;
    const int column = ThreadIndex() % kTensorBlockSide;
#pragma unroll 1
    for (int top = 0; top < rows_; top += kStagedRows) {
      Barrier();
#pragma unroll
      for (int i = 0; i < kFragmentsDown; ++i) {
        const int row = RowOf(i) - top;
        if (row < 0 || row >= kStagedRows) continue;
#pragma unroll
        for (int j = 0; j < kFragmentsAcross; ++j) {
          sums_[i][j].Store(&staged[row][warp_column() + j * kFragmentSide],
                            kStagedPitch);
        }
      }
      Barrier();
      const int count = column < columns_ ? Min(rows_ - top, +kStagedRows) : 0;
#pragma unroll 1
      for (int row = ThreadIndex() / kTensorBlockSide; row < count;
           row += kBlockThreads / kTensorBlockSide) {
        take(top + row, column, staged[row][column]);
      }
    }
  }

 private:
  // The warps are a grid. Those above each other take turns at the rows.
  static constexpr int kWarpsAcross = 4;
  static constexpr int kWarpsDown = kBlockThreads / kWarpSize / kWarpsAcross;
  static constexpr int kFragmentsAcross =
      kTensorBlockSide / kFragmentSide / kWarpsAcross;
  static constexpr int kFragmentsDown =
      kTensorBlockSide / kFragmentSide / kWarpsDown;
  // Shared memory has no room for all the sums at once.
  static constexpr int kStagedRows = kTensorBlockSide / 2;
  static constexpr int kStagedPitch = kTensorBlockSide + 4;

  using LeftTile = TensorTile<T, true>;
  using RightTile = TensorTile<T, kAlongDepth>;
  struct Tiles {
    LeftTile left;
    RightTile right;
  };
  union Memory {
    Tiles buffers[2];
    float sums[kStagedRows][kStagedPitch];
  };

  static SJ_INLINE Memory& memory() { return Shared<Memory>(); }
  static SJ_INLINE int warp_column() {
    return ThreadIndex() / kWarpSize % kWarpsAcross * kFragmentsAcross *
           kFragmentSide;
  }
  static SJ_INLINE int RowOf(int fragment) {
    return (fragment * kWarpsDown + ThreadIndex() / kWarpSize / kWarpsAcross) *
           kFragmentSide;
  }

  SJ_INLINE void Multiply(Tiles& tiles) {
#pragma unroll
    for (int step = 0; step < kTensorTileDepth; step += kFragmentSide) {
      Fragment<T, kAlongDepth ? Factor::kRightByColumns : Factor::kRightByRows>
          right[kFragmentsAcross];
#pragma unroll
      for (int j = 0; j < kFragmentsAcross; ++j) {
        right[j].Load(tiles.right.At(warp_column() + j * kFragmentSide, step),
                      RightTile::kPitch);
      }
#pragma unroll
      for (int i = 0; i < kFragmentsDown; ++i) {
        if (RowOf(i) >= rows_) break;
        Fragment<T, Factor::kLeftByRows> left;
        left.Load(tiles.left.At(RowOf(i), step), LeftTile::kPitch);
#pragma unroll
        for (int j = 0; j < kFragmentsAcross; ++j)
          sums_[i][j].AddProduct(left, right[j]);
      }
    }
  }

  int rows_;
  int columns_;
  SumFragment sums_[kFragmentsDown][kFragmentsAcross];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_BLOCK_H_
