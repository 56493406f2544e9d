// The updates of a scatter; common/scatter_args.h has the plan and the Config.
//
// A cell is only ever updated by one task, in the order of the indices, so the
// last assignment wins and there are no atomics.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_H_

#include "templates/common/scatter_args.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/index_check.h"
#include "templates/cpu/scatter_cells.h"
#include "templates/cpu/scatter_elements.h"
#include "templates/cpu/scatter_rows.h"
#include "templates/cpu/scatter_totals.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename Place>
SJ_INLINE void UpdatePlane(const ScatterPlane& plane, Place first) {
  if (plane.args.whole_rows) {
    UpdateRows(plane, first);
  } else {
    UpdateElements(plane, first);
  }
}

template <typename Place>
SJ_OUTLINE void UpdatePacked(const ScatterPlane& plane, Place first) {
  using Element = typename Place::Config::Element;
  constexpr int64_t kCapacity = 8 * kMaxPackedColumns;
  alignas(kLineBytes) Element values[kCapacity];
  ScatterPlane tile = plane;
  for (int64_t column = 0; column < plane.width; column += tile.width) {
    tile.width = Min(plane.args.block, plane.width - column);
    tile.column.value = 1;
    tile.row.value = tile.width;
    for (int64_t row = 0; row < plane.rows; row += tile.rows) {
      tile.rows = Min(kCapacity / tile.width / 8 * 8, plane.rows - row);
      Place corner = first.Moved(plane.column, column).Moved(plane.row, row);
      CopyMatrix<Element>({values, tile.width, 1},
                          {corner.value, plane.row.value, plane.column.value},
                          tile.rows, tile.width);
      corner.value = values;
      UpdatePlane(tile, corner);
    }
  }
}

// `nest` is cut down to one task's part, which starts at `first`.
template <typename Place>
SJ_INLINE void UpdatePlanes(const CpuScatterArgs& args, const Nest& nest,
                            Interval owned, const CarryTable& carries,
                            Place first) {
  const ScatterPlane plane = {
      .args = args,
      .carries = args.hits != nullptr ? &carries : nullptr,
      .width = nest.sizes[0],
      .rows = nest.sizes[1],
      .column = ScatterStep::Of(nest.strides[0]),
      .row = ScatterStep::Of(nest.strides[1]),
      .axis = {.cell = args.axis_stride, .hit = args.hit_axis_stride},
      .owned = owned};
  Cursor<CpuScatterArgs::kOperands> at(nest, nest.rank, 2, 0);
  for (int64_t left = nest.count; left > 0; left -= plane.width * plane.rows) {
    if (args.packs_values) {
      UpdatePacked(plane, first.Moved(ScatterStep::Of(at)));
    } else {
      UpdatePlane(plane, first.Moved(ScatterStep::Of(at)));
    }
    at.Advance();
  }
}

template <typename C>
SJ_OUTLINE void ScatterUpdate(const CpuScatterArgs& args, Task task) {
  using Total = typename C::Total;
  Nest nest = args.nest;
  Interval owned = {0, args.axis_size};
  ScatterPlace<C, /*kForget=*/false> first = {
      static_cast<Total*>(args.cells) + task.index * args.partial_stride,
      static_cast<const typename C::Index*>(args.indices),
      Elements<typename C::Element>(args.values),
      static_cast<ScatterHits<C>*>(args.hits) +
          task.index * args.partial_hit_stride};
  if (args.sharing == CpuScatterArgs::Sharing::kAxis) {
    owned = task.Share(args.axis_size);
  } else if (task.count > 1 || args.input != nullptr) {
    int64_t& size = nest.sizes[args.shared_loop];
    const Interval share = task.Share(size);
    const auto step = ScatterStep::Of(nest.strides[args.shared_loop]);
    nest.count = nest.count / size * share.size();
    size = share.size();
    first = first.Moved(step, share.begin);
    if (args.input != nullptr) {
      __builtin_memcpy(
          first.cell,
          static_cast<const Total*>(args.input) + share.begin * step.cell,
          size * step.cell * sizeof(Total));
    }
  }
  CarryTable carries = args.carries;
  if (args.sharing == CpuScatterArgs::Sharing::kPartials) {
    carries.part = task.index;
    carries.parts = task.count;
  }
  if constexpr (!C::kIncludeSelf && !C::kCountHits) {
    UpdatePlanes(args, nest, owned, carries,
                 ScatterPlace<C, /*kForget=*/true>{first.cell, first.index,
                                                   first.value, first.hit});
  }
  UpdatePlanes(args, nest, owned, carries, first);
}

template <typename C>
void ScatterPieces(const CpuScatterPieces& args, Task task) {
  using Element = typename C::Element;
  constexpr Task kAlone = {0, 1};
  const Interval share = task.Share(args.count);
  for (int64_t i = share.begin; i < share.end; ++i) {
    auto [totals, update, stage] = i + 1 < args.count ? args.whole : args.last;
    update.indices = static_cast<const typename C::Index*>(update.indices) +
                     i * args.steps.indices;
    update.values.data =
        static_cast<const Element*>(update.values.data) + i * args.steps.values;
    stage.input =
        static_cast<const Element*>(stage.input) + i * args.steps.input;
    stage.output = static_cast<Element*>(stage.output) + i * args.steps.output;

    const int64_t own = task.index * args.task_cells;
    stage.totals = update.cells = totals.totals =
        static_cast<typename C::Total*>(totals.totals) + own;
    if (totals.hits != nullptr) {
      update.hits = totals.hits =
          static_cast<ScatterHits<C>*>(totals.hits) + own;
      stage.hits = static_cast<int64_t*>(totals.hits);
    }
    CarryTable& carries = update.carries;
    carries.cells += task.index * args.task_slots;
    carries.totals += task.index * args.task_slots;

    Fill<float*>(carries.cells, nullptr, carries.slots);
    ScatterClear<C>(totals, kAlone);
    ScatterUpdate<C>(update, kAlone);
    if constexpr (kScatterCarries<C>) SettleCarries<C>(carries, kAlone);
    ScatterFinish<C>(stage, kAlone);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_H_
