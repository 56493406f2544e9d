// Scatter: each value goes to the cell that its position names, with one
// coordinate replaced by an index.
//
// Either the cells of the output are updated where they lie, or the updates are
// staged: gathered into totals, which are dense and in the order of the
// output's memory, and then merged with the input.
//
// Config: the types Element, Index and Total; Reduce (see reductions.h);
// kIncludeSelf; kCountHits, if totals come with the number of their updates;
// the fact AxisSize.

#ifndef SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_

#include "templates/common/carry_args.h"
#include "templates/common/fault.h"
#include "templates/common/index_check_args.h"
#include "templates/common/int128.h"
#include "templates/common/nest.h"
#include "templates/common/reductions.h"

namespace sj::kernel {

struct ScatterArgs {
  // The nest's operands. The cells' stride along the axis is 0 there.
  enum : uint8_t { kCells, kIndices, kValues };

  void* cells;
  const void* indices;
  Source values;
  int64_t axis_size;
  int64_t axis_stride;  // Of the cells.
  Nest nest;
};

struct ScatterStageArgs {
  enum : uint8_t { kTotals, kInput, kOutput, kHits, kOperands };

  void* totals;
  int64_t* hits;
  const void* input;
  void* output;
  Nest nest;  // Over all cells, in the order of the totals.
};

// The widest tile of packed values.
constexpr int64_t kMaxPackedColumns = 512;

// The nest has at least two loops.
struct CpuScatterArgs : ScatterArgs {
  static constexpr int kHits = 3;
  static constexpr int kOperands = 4;

  // How tasks keep out of each other's way.
  enum class Sharing : uint8_t {
    kLoop,      // Each takes a part of `shared_loop`, which is not the axis.
    kAxis,      // Each reads all updates, and owns a part of the axis.
    kPartials,  // Each takes a part of `shared_loop`, into totals of its own.
  };

  // Whether values are copied to a buffer, a tile at a time, in which they are
  // contiguous along loop 0.
  bool packs_values;
  // Whether one index stands for all of loop 0, along which the cells and the
  // values are contiguous. The cells of such a row share their hits.
  bool whole_rows;
  Sharing sharing;
  int32_t shared_loop;
  // All of loop 1 is run for this much of loop 0 at a time. A row that shares
  // its hits is not cut.
  int64_t block;
  // Counts of 64 bits with kCountHits. Otherwise the tallies of `carries`, or
  // null.
  void* hits;
  int64_t hit_axis_stride;
  CarryTable carries;
  // From one task's partial totals and hits to the next's, or 0.
  int64_t partial_stride;
  int64_t partial_hit_stride;
  // If not null, each task first copies its cells from here. They are the
  // contiguous range that its part of `shared_loop` steps over.
  const void* input;
  FaultSink fault;
};

// Totals and hits as flat arrays, [partials, count] each. A count may be 0.
struct CpuScatterTotals {
  void* totals;
  void* hits;
  int64_t partials;
  int64_t total_count;
  int64_t hit_count;
};

// A staged scatter into some steps of one dim of the output.
struct CpuScatterPiece {
  CpuScatterTotals totals;
  CpuScatterArgs update;
  ScatterStageArgs stage;
};

// Each task stages one piece after another in the same memory, which stays in
// its cache. The pieces' addresses are those of the first piece and task.
struct CpuScatterPieces {
  CpuScatterPiece whole;
  CpuScatterPiece last;
  int64_t count;
  // From one piece to the next, in elements.
  struct Steps {
    int64_t input;
    int64_t output;
    int64_t indices;
    int64_t values;
  } steps;
  // From one task's memory to the next's.
  int64_t task_cells;
  int64_t task_slots;
};

// In these two, `failed` is not 0 once a bad index has been found, and `narrow`
// says that 32 bits hold the nest's positions and offsets.
struct GpuScatterArgs : ScatterArgs {
  static constexpr int kWinners = 3;
  static constexpr int kPosition = 4;  // Along the axis.
  static constexpr int kOperands = 5;

  int64_t* hits;
  const uint32_t* failed;
  bool narrow;
  // For ScatterAssign: whether loop 0 can be copied in aligned packs.
  bool packed;
  // For each cell, the position of the last update that hits it.
  uint32_t* winners;
  int64_t winner_axis_stride;
  // The loop along the axis, for ScatterSerial and ScatterFew.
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

template <typename C>
SJ_INLINE typename C::Total NeutralTotal() {
  if constexpr (kSame<typename C::Total, Int128>) {
    return Int128(0);
  } else {
    return NeutralElement<typename C::Reduce, typename C::Total>();
  }
}

// The final value of a staged cell.
template <typename C, typename Element, typename Total>
SJ_INLINE Element FinishCell(Element self, Total total, int64_t hits) {
  using Reduce = typename C::Reduce;
  if (C::kIncludeSelf) total = Combine<Reduce>(total, self);
  Element result;
  if constexpr (kSame<Reduce, Mean>) {
    result = Convert<Element>(
        DivideTotal(total, C::kIncludeSelf ? hits + 1 : Max<int64_t>(hits, 1)));
  } else {
    result = Convert<Element>(total);
  }
  return !C::kIncludeSelf && hits == 0 ? self : result;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_SCATTER_ARGS_H_
