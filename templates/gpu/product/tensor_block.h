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
    kTensorBlockSide * kTensorTileDepth / (kTensorThreads * kRunLength);

// Where in a tile one of this thread's runs starts. A line is a row of the left
// factor or a column of the right one.
template <bool kAlongDepth>
struct RunPlace {
  SJ_INLINE explicit RunPlace(int run, uint32_t thread = ThreadIndex()) {
    constexpr int kRuns =
        (kAlongDepth ? kTensorTileDepth : kTensorBlockSide) / kRunLength;
    (kAlongDepth ? step : line) = thread % kRuns * kRunLength;
    (kAlongDepth ? line : step) =
        thread / kRuns + run * (kTensorThreads / kRuns);
  }

  int line;
  int step;
};

// This thread's runs of one tile of a factor after another. locate(line, term)
// gives where a line's steps start, or null for a line of zeros. Steps are
// `stride` apart. kPacks promises that each run is a pack or is past the depth.
template <typename T, bool kAlongDepth, bool kPacks, typename Locate>
class RunReader {
 public:
  static_assert(kAlongDepth || kPacks);
  using Runs = Run<T>[kRunsOfThread];

  SJ_INLINE RunReader(int64_t stride, Locate locate)
      : stride_(stride), locate_(locate) {}

  SJ_INLINE void Seek(int term, int step) {
    // Or the compiler would keep parts of each address in registers, for the
    // next term.
    uint32_t thread = ThreadIndex();
    asm volatile("" : "+r"(thread));
    existing_ = 0;
#pragma unroll
    for (int i = 0; i < kRunsOfThread; ++i) {
      const RunPlace<kAlongDepth> place(i, thread);
      const T* const line = locate_(place.line, term);
      if (line != nullptr) existing_ |= 1 << i;
      next_[i] = line + (step + place.step) * stride_;
    }
  }

  // The term has so many steps from this tile on.
  SJ_INLINE void Read(int steps, Runs& runs) {
#pragma unroll
    for (int i = 0; i < kRunsOfThread; ++i) {
      const int count =
          (existing_ >> i & 1) != 0 ? steps - RunPlace<kAlongDepth>(i).step : 0;
      runs[i] = kPacks ? Run<T>::ReadPack(next_[i], count > 0)
                       : Run<T>::Read(next_[i], stride_, count);
      next_[i] += kTensorTileDepth * stride_;
    }
  }

 private:
  int64_t stride_;
  Locate locate_;
  const T* next_[kRunsOfThread];
  int existing_;  // A bit for each run.
};

template <typename T, bool kAlongDepth, bool kPacks, typename Locate>
SJ_INLINE auto ReaderOf(int64_t stride, Locate locate) {
  return RunReader<T, kAlongDepth, kPacks, Locate>(stride, locate);
}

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
  // The factors are RunReaders.
  template <typename Left, typename Right>
  SJ_INLINE void Add(int depth, int first, int end, Left left, Right right) {
    const int tiles_of_term = CeilDiv(depth, kTensorTileDepth);
    int term = first / tiles_of_term;
    int steps = depth - first % tiles_of_term * kTensorTileDepth;
    left.Seek(term, depth - steps);
    right.Seek(term, depth - steps);
    typename Left::Runs left_runs;
    typename Right::Runs right_runs;
    // Each turn fetches one tile, and multiplies the one before.
#pragma unroll 1
    for (int to_fetch = end - first, turn = 0; turn <= to_fetch; ++turn) {
      Tiles& tiles = memory().buffers[turn & 1];
      if (turn > 0) {
        tiles.left.Take(left_runs);
        tiles.right.Take(right_runs);
      }
      Barrier();
      if (turn < to_fetch) {
        if (steps <= 0) {
          steps = depth;
          left.Seek(++term, 0);
          right.Seek(term, 0);
        }
        left.Read(steps, left_runs);
        right.Read(steps, right_runs);
        steps -= kTensorTileDepth;
      }
      if (turn == 0 || warp_column() >= columns_ || RowOf(0) >= rows_) continue;
      if (rows_ > kTensorBlockSide / 2) {
        Multiply<kFragmentsDown>(tiles);
      } else {
        Multiply<kFragmentsDown / 2>(tiles);
      }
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
           row += kTensorThreads / kTensorBlockSide) {
        take(top + row, column, staged[row][column]);
      }
    }
  }

 private:
  // The warps are a grid. Those above each other take turns at the rows.
  static constexpr int kWarpsAcross = 2;
  static constexpr int kWarpsDown = kTensorThreads / kWarpSize / kWarpsAcross;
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

  template <int kDown>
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
      for (int i = 0; i < kDown; ++i) {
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
