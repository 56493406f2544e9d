// Hands an elementwise kernel its inputs as contiguous blocks, whatever their
// layout; common/map_args.h has the Config.
//
// The nest is cut into tiles. An input that is not contiguous within a tile is
// copied to a buffer, so one vector loop serves transposes, broadcasts and
// short rows alike.

#ifndef SHAPEJIT_TEMPLATES_CPU_TILES_H_
#define SHAPEJIT_TEMPLATES_CPU_TILES_H_

#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// The bytes of an element where it is widest in memory.
template <typename C, typename Inputs = typename C::Inputs>
constexpr int kMapStored = 0;
template <typename C, typename... Inputs>
constexpr int kMapStored<C, List<Inputs...>> =
    WidestOf<typename C::Output, Inputs...>();

// The same, counting registers.
template <typename C>
constexpr int kMapWidest =
    Max<int>(kMapStored<C>, sizeof(Wide<typename C::Operand>));

// The elements that a buffer holds.
template <typename C>
constexpr int64_t kMapTile = kMapTileBytes / kMapStored<C>;

// Short enough that one block's loads overlap the last one's arithmetic.
template <typename C>
constexpr int64_t kMapBlock = 1024 / kMapWidest<C>;

// Whether a matrix's elements are `stride` apart from its first to its last.
template <typename T>
SJ_INLINE bool IsEven(Strided<T> matrix, Extents size) {
  return size.rows == 1 || matrix.row_stride == size.columns * matrix.stride;
}

template <typename T>
SJ_INLINE bool IsDense(Strided<T> matrix, Extents size) {
  return matrix.stride == 1 && IsEven(matrix, size);
}

// One tile after another, in the order of the nest's loops.
template <typename C>
class TileCursor {
 public:
  SJ_INLINE TileCursor(const MapArgs& args, int64_t tile)
      : nest_(args.nest), tiling_(args.tiling) {
#pragma clang loop vectorize(disable)
    for (int loop = 0; loop < rank(); ++loop) {
      coordinates_[loop] = 0;
      if (tile == 0) continue;
      const int64_t steps = CeilDiv(nest_.sizes[loop], Step(loop));
      Move(loop, tile % steps * Step(loop));
      tile /= steps;
    }
  }

  SJ_INLINE Extents size() const {
    const int loop = tiling_.row_loop;
    const int64_t width = C::Width::Of(nest_.sizes[0]);
    return {rank() == 1
                ? 1
                : Min(tiling_.rows, nest_.sizes[loop] - coordinates_[loop]),
            Min(tiling_.columns, width - coordinates_[0])};
  }

  // The tile within the operand that begins at `data`.
  template <int kOperand, typename T>
  SJ_INLINE Strided<T> In(T* data) const {
    return {data + offsets_[kOperand],
            nest_.strides[tiling_.row_loop][kOperand],
            At<typename C::Strides, kOperand>::Of(nest_.strides[0][kOperand])};
  }

  SJ_INLINE void Advance() {
    for (int loop = 0; loop < rank(); ++loop) {
      const bool wraps = coordinates_[loop] + Step(loop) >= nest_.sizes[loop];
      Move(loop, wraps ? -coordinates_[loop] : Step(loop));
      if (!wraps) return;
    }
  }

 private:
  static constexpr int kOperands = C::Inputs::kSize + 1;

  SJ_INLINE int rank() const { return C::Rank::Of(nest_.rank); }

  SJ_INLINE int64_t Step(int loop) const {
    if (loop == 0) return tiling_.columns;
    return loop == tiling_.row_loop ? tiling_.rows : 1;
  }

  SJ_INLINE void Move(int loop, int64_t steps) {
    coordinates_[loop] += steps;
#pragma unroll
    for (int i = 0; i < kOperands; ++i) {
      offsets_[i] += steps * nest_.strides[loop][i];
    }
  }

  const Nest& nest_;
  const MapTiling& tiling_;
  int64_t coordinates_[kMaxRank];
  int64_t offsets_[kOperands] = {};
};

// Calls visit(a TileCursor) for each tile of this task's share.
template <typename C, typename Visit>
SJ_INLINE void ForEachTile(const MapArgs& args, Task task, Visit visit) {
  const Interval share = task.Share(args.tiling.count);
  TileCursor<C> tile(args, share.begin);
  for (int64_t left = share.size(); left > 0; --left, tile.Advance()) {
    visit(tile);
  }
}

// One input's part of a tile, in row-major order.
template <typename C, int kInput>
class TileReader {
 public:
  using T = At<typename C::Inputs, kInput>;

  SJ_INLINE void Start(const MapArgs& args, const TileCursor<C>& tile) {
    const Strided<const T> from =
        tile.template In<kInput + 1>(Elements<T>(args.inputs[kInput]));
    const Extents size = tile.size();
    repeats_ = from.stride == 0 && IsEven(from, size);
    data_ = IsDense(from, size) ? from.data : buffer_;
    if (data_ != buffer_) return;
    // What is broadcast, such as a bias, is the same in tile after tile.
    if (from.data == source_ && size.rows == held_.rows &&
        size.columns == held_.columns) {
      return;
    }
    source_ = from.data;
    held_ = size;
    if (repeats_) {
      Fill(buffer_, *from.data, Min(size.rows * size.columns, kMapBlock<C>));
    } else {
      CopyMatrix<T>({buffer_, size.columns, 1}, from, size.rows, size.columns);
    }
  }

  // Whether it is one element all through, of which only a block is held.
  SJ_INLINE bool repeats() const { return repeats_; }

  SJ_INLINE const T* Read(int64_t first, int64_t count, bool prefetch) const {
    if (prefetch && data_ != buffer_) PrefetchAhead(data_ + first, count);
    return repeats_ ? data_ : data_ + first;
  }

 private:
  alignas(kLineBytes) T buffer_[kMapTile<C>];
  const T* data_;
  bool repeats_;
  const T* source_ = nullptr;  // Of what the buffer holds.
  Extents held_ = {};
};

template <typename C, typename Inputs = IndicesBelow<C::Inputs::kSize>>
class TileReaders;

template <typename C, int... kInput>
class TileReaders<C, Indices<kInput...>> : TileReader<C, kInput>... {
 public:
  SJ_INLINE void Start(const MapArgs& args, const TileCursor<C>& tile) {
    (TileReader<C, kInput>::Start(args, tile), ...);
  }

  SJ_INLINE bool AnyRepeats() const {
    return (TileReader<C, kInput>::repeats() || ...);
  }

  // Calls visit with a pointer to each input's block.
  template <typename Visit>
  SJ_INLINE void Read(int64_t first, int64_t count, bool prefetch,
                      Visit visit) const {
    visit(TileReader<C, kInput>::Read(first, count, prefetch)...);
  }
};

// For a kernel with no output. Calls visit(count, a pointer for each input) for
// each block of this task's share.
template <typename C, typename Visit>
SJ_INLINE void ForEachInputBlock(const MapArgs& args, Task task, Visit visit) {
  TileReaders<C> readers;
  ForEachTile<C>(args, task, [&](const TileCursor<C>& tile) {
    readers.Start(args, tile);
    const int64_t total = tile.size().rows * tile.size().columns;
    for (int64_t i = 0; i < total; i += kMapBlock<C>) {
      const int64_t count = Min(kMapBlock<C>, total - i);
      readers.Read(i, count, /*prefetch=*/true,
                   [&](const auto*... in) { visit(count, in...); });
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_TILES_H_
