// Scatter: each value goes to the cell that its position names, with one
// coordinate replaced by an index.
//
// Either the cells of the output are updated where they lie, or the updates are
// staged: gathered into dense totals, and then merged with the input.
//
// Config: the types Element, Index and Total; Reduce (see reductions.h);
// kIncludeSelf; kCountHits, if totals come with the number of their updates;
// the fact AxisSize.

#ifndef SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/nest.h"
#include "templates/common/reductions.h"

namespace sj::kernel {

struct ScatterCheckArgs {
  const void* indices;
  int64_t axis_size;
  FaultSink fault;
  Nest nest;  // Over the indices alone.
};

struct ScatterArgs {
  // The nest's operands. The cells' stride along the axis is 0 there.
  enum : uint8_t { kCells, kIndices, kValues };

  void* cells;
  int64_t* hits;
  const void* indices;
  Source values;
  int64_t axis_size;
  int64_t axis_stride;  // Of the cells.
  Nest nest;
};

struct ScatterStageArgs {
  enum : uint8_t { kTotals, kInput, kOutput, kOperands };

  void* totals;
  int64_t* hits;
  const void* input;
  void* output;
  Nest nest;  // Over all cells, in row-major order.
};

// The nest has at least two loops.
struct CpuScatterArgs : ScatterArgs {
  static constexpr int kOperands = 3;

  // How tasks keep out of each other's way.
  enum class Sharing : uint8_t {
    kLoop,      // Each takes a part of `shared_loop`, which is not the axis.
    kAxis,      // Each reads all updates, and owns a part of the axis.
    kPartials,  // Each takes a part of `shared_loop`, into totals of its own.
  };

  Sharing sharing;
  int32_t shared_loop;
  int64_t partial_stride;
  // If not null, each task first copies its cells from here. They are the
  // contiguous range that its part of `shared_loop` steps over.
  const void* input;
  FaultSink fault;
};

struct CpuScatterStageArgs : ScatterStageArgs {
  int64_t partial_count;
  int64_t partial_stride;
};

// In these three, `failed` is not 0 once a bad index has been found, and
// `narrow` says that 32 bits hold the nest's positions and offsets.
struct GpuScatterCheckArgs : ScatterCheckArgs {
  uint32_t* failed;
  bool narrow;
};

struct GpuScatterArgs : ScatterArgs {
  static constexpr int kWinners = 3;
  static constexpr int kPosition = 4;  // Along the axis.
  static constexpr int kOperands = 5;

  const uint32_t* failed;
  bool narrow;
  // For ScatterAssign: whether loop 0 can be copied in aligned packs.
  bool packed;
  // For each cell, the position of the last update that hits it.
  uint32_t* winners;
  int64_t winner_axis_stride;
  // The loop along the axis, for ScatterSerial.
  struct {
    int64_t length;
    int64_t index_stride;
    int64_t value_stride;
  } line;
};

struct GpuScatterStageArgs : ScatterStageArgs {
  const uint32_t* failed;
  bool narrow;
};

// -size..-1 counts from the end. The result may be out of range.
SJ_INLINE int64_t WrapIndex(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

// The final value of a staged cell.
template <typename C, typename Element, typename Total>
SJ_INLINE Element FinishCell(Element self, Total total, int64_t hits) {
  using Reduce = typename C::Reduce;
  if (C::kCountHits && hits == 0) return self;
  if (C::kIncludeSelf) total = Combine<Reduce>(total, self);
  if constexpr (kSame<Reduce, Mean>) {
    total = DivideTotal(total, hits + (C::kIncludeSelf ? 1 : 0));
  }
  return Convert<Element>(total);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_
