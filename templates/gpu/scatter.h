// The scatter kernels; common/scatter_args.h has the plan and the Config.
//
// Threads never wait for each other. Reductions use atomics. Assignments first
// settle, in a launch of their own, which update is the last for each cell.
// Every kernel that could touch the output does nothing once CheckIndices has
// found a bad index.

#ifndef SHAPEJIT_TEMPLATES_GPU_SCATTER_H_
#define SHAPEJIT_TEMPLATES_GPU_SCATTER_H_

#include "templates/common/scatter_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/index_check.h"

namespace sj::kernel {

// One element of the indices.
template <typename C>
struct Update {
  SJ_INLINE Update(const GpuScatterArgs& args,
                   const Offsets<GpuScatterArgs::kOperands>& at) {
    const auto* indices = static_cast<const typename C::Index*>(args.indices);
    index = at.of[ScatterArgs::kIndices];
    const int64_t along =
        WrapIndex(indices[index], C::AxisSize::Of(args.axis_size));
    cell = at.of[ScatterArgs::kCells] + along * args.axis_stride;
    total = static_cast<typename C::Total*>(args.cells) + cell;
    winner = at.of[GpuScatterArgs::kWinners] + along * args.winner_axis_stride;
    position = static_cast<uint32_t>(at.of[GpuScatterArgs::kPosition]);
    source = at.of[ScatterArgs::kValues];
  }

  int64_t index;  // Its offset among the indices.
  int64_t cell;
  typename C::Total* total;
  int64_t winner;
  uint32_t position;  // Along the axis.
  int64_t source;

  SJ_INLINE auto Value(const GpuScatterArgs& args) const {
    return args.values.Read<typename C::Element>(source);
  }
};

// Calls visit(update) for this thread's share of every `step`-th update.
template <typename C, typename Visit>
SJ_INLINE void ForEachUpdate(const GpuScatterArgs& args, int step,
                             Visit visit) {
  if (*args.failed != 0) return;
  ForEachInGrid(args.nest.count / step, [&](int64_t i) {
    visit(
        Update<C>(args, Locate<GpuScatterArgs::kOperands>(
                            args.nest, args.nest.rank, args.narrow, i * step)));
  });
}

// Readies the cells that are hit, and no others.
template <typename C>
SJ_INLINE void ScatterReset(const GpuScatterArgs& args) {
  ForEachUpdate<C>(args, 1, [&](const Update<C>& update) {
    if constexpr (kSame<typename C::Reduce, Assign>) {
      args.winners[update.winner] = update.position;  // Any of them will do.
    } else {
      *update.total = NeutralTotal<C>();
    }
  });
}

template <typename Reduce, typename Total>
SJ_INLINE void CombineAtomically(Total* total, Total value) {
  if constexpr (kSame<Total, Int128>) {
    const uint64_t before = AtomicFetchAdd(&total->low, value.low);
    const uint64_t high = Add(Int128(before, 0), value).high;
    if (high != 0) AtomicAdd(&total->high, high);
  } else if constexpr (kSame<Reduce, Sum> || kSame<Reduce, Mean>) {
    AtomicAdd(total, value);
  } else if constexpr (kSame<Reduce, Maximum> && !kIsFloat<Total>) {
    AtomicMax(total, value);
  } else if constexpr (kSame<Reduce, Minimum> && !kIsFloat<Total>) {
    AtomicMin(total, value);
  } else {
    AtomicUpdate(total,
                 [value](Total old) { return Reduce::Apply(old, value); });
  }
}

// For an axis of fewer than 2^32 updates, so that positions and hits need only
// 32 bits.
template <typename C>
SJ_INLINE void ScatterAtomic(const GpuScatterArgs& args) {
  ForEachUpdate<C>(args, 1, [&](const Update<C>& update) {
    if constexpr (kSame<typename C::Reduce, Assign>) {
      // Where a cell is hit once, it has its winner already.
      uint32_t* const winner = args.winners + update.winner;
      if (*winner < update.position) AtomicMax(winner, update.position);
    } else {
      CombineAtomically<typename C::Reduce>(
          update.total, Convert<typename C::Total>(update.Value(args)));
      if (C::kCountHits) {
        AtomicAdd(reinterpret_cast<uint32_t*>(args.hits + update.cell), 1U);
      }
    }
  });
}

// With no `winners`, each cell is hit at most once.
template <typename C>
SJ_INLINE void ScatterAssign(const GpuScatterArgs& args) {
  using Element = typename C::Element;
  constexpr int kLanes = kPackBytes / sizeof(Element);
  ForEachUpdate<C>(
      args, args.packed ? kLanes : 1, [&](const Update<C>& update) {
        if (args.winners != nullptr &&
            args.winners[update.winner] != update.position)
          return;
        if (args.packed) {
          StorePack(
              update.total,
              LoadPack<kLanes>(static_cast<const Element*>(args.values.data) +
                               update.source));
        } else {
          *update.total = update.Value(args);
        }
      });
}

// One thread for each line along the axis, which needs no atomics. The nest
// leaves that loop out.
template <typename C>
SJ_INLINE void ScatterSerial(const GpuScatterArgs& args) {
  if (*args.failed != 0) return;
  ForEachInGrid(args.nest.count, [&](int64_t line) {
    auto at = Locate<GpuScatterArgs::kOperands>(args.nest, args.nest.rank,
                                                args.narrow, line);
#pragma unroll 1
    for (int64_t i = 0; i < args.line.length; ++i) {
      const Update<C> update(args, at);
      *update.total =
          Combine<typename C::Reduce>(*update.total, update.Value(args));
      if (C::kCountHits) ++args.hits[update.cell];
      at.of[ScatterArgs::kIndices] += args.line.index_stride;
      at.of[ScatterArgs::kValues] += args.line.value_stride;
    }
  });
}

// In place of staging, for a short line of updates into a long axis. The first
// update of each cell looks through the line for the others, and finishes the
// cell, which holds the input.
template <typename C>
SJ_INLINE void ScatterFew(const GpuScatterArgs& args) {
  using Element = typename C::Element;
  const auto* const indices =
      static_cast<const typename C::Index*>(args.indices);
  ForEachUpdate<C>(args, 1, [&](const Update<C>& update) {
    const auto index_at = [&](int64_t steps) {
      return WrapIndex(indices[update.index + steps * args.line.index_stride],
                       C::AxisSize::Of(args.axis_size));
    };
    const int64_t own = index_at(0);
    auto total = NeutralTotal<C>();
    int64_t hits = 0;
#pragma unroll 1
    for (int64_t steps = -int64_t{update.position};
         steps < args.line.length - update.position; ++steps) {
      if (index_at(steps) != own) continue;
      if (steps < 0) return;
      total = Combine<typename C::Reduce>(
          total, args.values.Read<Element>(update.source +
                                           steps * args.line.value_stride));
      ++hits;
    }
    Element& cell = static_cast<Element*>(args.cells)[update.cell];
    cell = FinishCell<C>(cell, total, hits);
  });
}

template <typename C>
SJ_INLINE void ScatterClear(const GpuScatterStageArgs& args) {
  using Total = typename C::Total;
  ForEachInGrid(args.nest.count, [&](int64_t cell) {
    static_cast<Total*>(args.totals)[cell] = NeutralTotal<C>();
    if (C::kCountHits) args.hits[cell] = 0;
  });
}

template <typename C>
SJ_INLINE void ScatterFinish(const GpuScatterStageArgs& args) {
  using Args = ScatterStageArgs;
  using Element = typename C::Element;
  if (*args.failed != 0) return;
  ForEachInGrid(args.nest.count, [&](int64_t cell) {
    const auto at =
        Locate<Args::kOperands>(args.nest, args.nest.rank, args.narrow, cell);
    static_cast<Element*>(args.output)[at.of[Args::kOutput]] = FinishCell<C>(
        static_cast<const Element*>(args.input)[at.of[Args::kInput]],
        static_cast<const typename C::Total*>(args.totals)[cell],
        C::kCountHits ? args.hits[cell] : 0);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_SCATTER_H_
