// What templates/cpu/tiles.h declares.

#include "templates/cpu/tiles.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "templates/cpu/copy_matrix.h"

namespace sj::kernel {
namespace {

constexpr int64_t kLine = 64;  // The bytes of a cache line.

// A matrix of elements of any size.
struct TilePart {
  std::byte* At(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * stride) * element_bytes;
  }
  // Whether its elements are `stride` apart from the first to the last.
  bool IsEven(Extents size) const {
    return size.rows == 1 || row_stride == size.columns * stride;
  }
  bool IsDense(Extents size) const { return stride == 1 && IsEven(size); }
  // The same elements, row after row in `buffer`.
  TilePart In(std::byte* buffer, Extents size) const {
    return {buffer, size.columns, 1, element_bytes};
  }

  std::byte* data;
  int64_t row_stride;
  int64_t stride;
  int64_t element_bytes;
};

void CopyPart(const TilePart& to, const TilePart& from, Extents size) {
  sj_copy_matrix({{to.data, to.row_stride, to.stride},
                  {from.data, from.row_stride, from.stride},
                  size,
                  static_cast<int>(to.element_bytes)});
}

// Streams the whole lines of `to`, and stores the ends as usual.
void StreamBytes(StreamLines stream, std::byte* to, const std::byte* from,
                 int64_t step, int64_t bytes) {
  const int64_t head =
      std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % kLine);
  const int64_t end = head + (bytes - head) / kLine * kLine;
  std::memcpy(to, from, head);
  stream(to + head, from + head * step, step, end - head);
  std::memcpy(to + end, from + end * step, bytes - end);
}

std::byte* FirstElement(const MapOperand& operand) {
  const Source& source = operand.source;
  return static_cast<std::byte*>(
      const_cast<void*>(source.data != nullptr ? source.data : &source.scalar));
}

// One tile after another, in the order of the nest's loops.
class TileCursor {
 public:
  TileCursor(const MapArgs& args, int64_t tile)
      : nest_(args.nest), tiling_(args.tiling) {
    for (int loop = 0; loop < nest_.rank; ++loop) {
      coordinates_[loop] = 0;
      if (tile == 0) continue;
      const int64_t steps = CeilDiv(nest_.sizes[loop], Step(loop));
      coordinates_[loop] = tile % steps * Step(loop);
      tile /= steps;
    }
  }

  Extents size() const {
    return {nest_.rank == 1 ? 1 : Length(tiling_.row_loop), Length(0)};
  }

  TilePart operator[](int index) const {
    const MapOperand& operand = nest_.operands[index];
    int64_t offset = 0;
    for (int loop = 0; loop < nest_.rank; ++loop) {
      offset += coordinates_[loop] * operand.strides[loop];
    }
    return {FirstElement(operand) + offset * operand.element_bytes,
            operand.strides[tiling_.row_loop], operand.strides[0],
            operand.element_bytes};
  }

  void Advance() {
    for (int loop = 0; loop < nest_.rank; ++loop) {
      coordinates_[loop] += Step(loop);
      if (coordinates_[loop] < nest_.sizes[loop]) return;
      coordinates_[loop] = 0;
    }
  }

 private:
  int64_t Step(int loop) const {
    if (loop == 0) return tiling_.columns;
    return loop == tiling_.row_loop ? tiling_.rows : 1;
  }

  int64_t Length(int loop) const {
    return std::min(Step(loop), nest_.sizes[loop] - coordinates_[loop]);
  }

  const MapNest& nest_;
  const MapTiling& tiling_;
  int64_t coordinates_[kMaxRank];
};

// Calls visit(a TileCursor) for each tile of this task's share.
template <typename Visit>
void ForEachTile(const MapArgs& args, Task task, Visit visit) {
  const Interval share = task.Share(args.tiling.count);
  TileCursor cursor(args, share.begin);
  for (int64_t left = share.size(); left > 0; --left, cursor.Advance()) {
    visit(cursor);
  }
}

class TileFeeder {
 public:
  TileFeeder(const MapArgs& args, const TileVisitor& visitor)
      : args_(args),
        visitor_(visitor),
        operands_(args.nest.operands.size()),
        outputs_(args.nest.outputs),
        stores_(visitor.stores) {
    tile_.in_place = args.in_place;
    for (int i = outputs_; i < operands_; ++i) held_[i].source = nullptr;
  }

  // Presents the tile as one row.
  void FeedJoined(const TileCursor& cursor) {
    const Extents size = cursor.size();
    const int64_t total = size.rows * size.columns;
    for (int i = outputs_; i < operands_; ++i) {
      const TilePart from = cursor[i];
      if (from.IsDense(size)) {
        tile_.operands[i] = {from.data, 0, -1};
      } else if (from.stride == 0 && from.IsEven(size)) {
        tile_.operands[i] = {Hold(i, from, {1, Reach(total)}), 0, 0};
      } else {
        tile_.operands[i] = {Hold(i, from, size), 0, -1};
      }
    }
    bool all_dense = true;
    for (int i = 0; stores_ && i < outputs_; ++i) {
      const TilePart to = cursor[i];
      const bool dense = to.IsDense(size);
      tile_.operands[i] = {dense ? to.data : Buffer(i), 0, -1};
      all_dense = all_dense && dense;
    }
    Feed({1, total}, all_dense);
    for (int i = 0; !all_dense && i < outputs_; ++i) {
      const TilePart to = cursor[i];
      if (!to.IsDense(size)) CopyPart(to, to.In(Buffer(i), size), size);
    }
  }

  // For MapTiling::plain_rows.
  void FeedRows(const TileCursor& cursor) {
    const auto [rows, columns] = cursor.size();
    const int64_t reach = Reach(columns);
    // What repeats along each row takes room in its buffer for each.
    int64_t most = rows;
    for (int i = outputs_; i < operands_; ++i) {
      const TilePart from = cursor[i];
      if (from.stride != 0 || from.row_stride == 0 || rows == 1) continue;
      most = std::min(most,
                      args_.tiling.buffer_bytes / (reach * from.element_bytes));
    }
    for (int64_t top = 0; top < rows; top += most) {
      const int64_t height = std::min(most, rows - top);
      for (int i = stores_ ? 0 : outputs_; i < operands_; ++i) {
        TilePart part = cursor[i];
        part.data = part.At(top, 0);
        if (part.stride != 0) {
          tile_.operands[i] = {part.data, part.row_stride, -1};
        } else if (part.row_stride == 0) {
          tile_.operands[i] = {Hold(i, part, {1, reach}), 0, 0};
        } else {
          tile_.operands[i] = {Hold(i, part, {height, reach}), reach, 0};
        }
      }
      Feed({height, columns}, /*direct=*/true);
    }
  }

 private:
  // What an input's buffer has.
  struct Held {
    const std::byte* source;
    Extents size;
  };

  int64_t Reach(int64_t columns) const {
    return std::min<int64_t>(columns, visitor_.reach);
  }

  // They start in different sets of the cache.
  std::byte* Buffer(int operand) {
    return buffers_ + operand * (args_.tiling.buffer_bytes + kLine);
  }

  // What is broadcast, such as a bias, is the same in tile after tile.
  std::byte* Hold(int operand, const TilePart& from, Extents size) {
    Held& held = held_[operand];
    if (from.data != held.source || size.rows != held.size.rows ||
        size.columns != held.size.columns) {
      held = {from.data, size};
      CopyPart(from.In(Buffer(operand), size), from, size);
    }
    return Buffer(operand);
  }

  // `direct` says that no output goes through a buffer.
  void Feed(Extents size, bool direct) {
    // A shorter row has too few whole cache lines.
    const bool streams =
        args_.stream && direct &&
        size.columns * args_.nest.operands[0].element_bytes >= 8 * kLine;
    tile_.size = size;
    tile_.traffic = streams          ? Traffic::kStreamed
                    : args_.prefetch ? Traffic::kPrefetched
                                     : Traffic::kCached;
    visitor_.visit(tile_, visitor_.context);
  }

  static constexpr int64_t kRoom = kMapBuffersBytes + kMaxChainTensors * kLine;

  alignas(kLine) std::byte buffers_[kRoom];
  const MapArgs& args_;
  const TileVisitor& visitor_;
  const int operands_;
  const int outputs_;
  const bool stores_;
  Tile tile_;
  Held held_[kMaxChainTensors];
};

[[gnu::noinline]] void FeedTiles(const MapArgs& args, Task task,
                                 const TileVisitor& visitor) {
  TileFeeder feeder(args, visitor);
  ForEachTile(args, task, [&](const TileCursor& cursor) {
    args.tiling.plain_rows ? feeder.FeedRows(cursor)
                           : feeder.FeedJoined(cursor);
  });
}

// Here and below, `stream` is null for plain stores.
void CopyPlainRows(const TilePart& to, const TilePart& from, Extents size,
                   StreamLines stream) {
  if (stream == nullptr) return CopyPart(to, from, size);
  alignas(kLine) std::byte line[kLine];
  const Extents line_size = {1, kLine / to.element_bytes};
  for (int64_t i = 0; i < size.rows; ++i) {
    if (from.stride == 0) {
      CopyPart(from.In(line, line_size),
               {from.At(i, 0), 0, 0, from.element_bytes}, line_size);
    }
    StreamBytes(stream, to.At(i, 0), from.stride == 0 ? line : from.At(i, 0),
                from.stride, size.columns * to.element_bytes);
  }
}

void CopySmallTile(const TilePart& to, const TilePart& from, Extents size,
                   StreamLines stream) {
  // Rows that are a large power of two apart share a few sets of the cache.
  // Through a buffer, each line is written whole before it can be pushed out.
  const bool dense = to.IsDense(size);
  const bool crosses = from.stride != 1 && size.rows > 8 &&
                       to.row_stride * to.element_bytes % 512 == 0;
  if (dense ? stream == nullptr : !crosses) return CopyPart(to, from, size);
  alignas(kLine) std::byte buffer[kMapBufferBytes];
  CopyPart(to.In(buffer, size), from, size);
  if (!dense) return CopyPart(to, to.In(buffer, size), size);
  StreamBytes(stream, to.data, buffer, 1,
              size.rows * size.columns * to.element_bytes);
}

}  // namespace

void sj_visit_tiles(const MapArgs& args, Task task,
                    const TileVisitor& visitor) {
  // A small call on whole tensors is the one that would notice any more work.
  const MapNest& nest = args.nest;
  bool is_ready = nest.rank == 1 && args.tiling.count == 1 && !args.prefetch;
  Tile tile;
  for (int i = 0; is_ready && i < nest.operands.size(); ++i) {
    is_ready = nest.stride(0, i) == 1;
    tile.operands[i] = {FirstElement(nest.operands[i]), 0, -1};
  }
  if (!is_ready) return FeedTiles(args, task, visitor);
  tile.size = {1, nest.count};
  tile.in_place = args.in_place;
  tile.traffic = Traffic::kCached;
  visitor.visit(tile, visitor.context);
}

void sj_copy_tiles(const MapArgs& args, Task task, StreamLines stream) {
  const auto copy = args.tiling.plain_rows ? CopyPlainRows : CopySmallTile;
  ForEachTile(args, task, [&](const TileCursor& cursor) {
    copy(cursor[0], cursor[1], cursor.size(), args.stream ? stream : nullptr);
  });
}

}  // namespace sj::kernel
