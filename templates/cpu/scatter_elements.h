// Updates of one element at a time, by a task that has all of the axis.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_ELEMENTS_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_ELEMENTS_H_

#include "templates/cpu/memory.h"
#include "templates/cpu/scatter_cells.h"

namespace sj::kernel {

// What is known of the steps along loop 0.
enum class ScatterColumns : uint8_t {
  kAlongAxis,   // It is the axis, and everything is contiguous along it.
  kAcrossAxis,  // It is not, and everything is contiguous along it.
  kStrided,
};

// Updates up to `count` columns. It stops at an index that is out of range, or
// after updating a cell that is due to be carried, and returns how many columns
// are left from that one on. So it calls nothing, and all fits the registers.
template <ScatterColumns kColumns, bool kCounts, typename Place>
SJ_OUTLINE int64_t UpdateColumns(const ScatterPlane& plane, const Place& first,
                                 int64_t count, const ScatterStep& ahead) {
  using enum ScatterColumns;
  const ScatterStep column = kColumns == kStrided     ? plane.column
                             : kColumns == kAlongAxis ? ScatterStep{0, 1, 1, 0}
                                                      : ScatterStep{1, 1, 1, 1};
  const ScatterStep axis =
      kColumns == kAlongAxis ? ScatterStep{.cell = 1, .hit = 1} : plane.axis;
  const Interval slices = {0,
                           Place::Config::AxisSize::Of(plane.args.axis_size)};
  const int64_t index_ahead = ahead.index;
  const int64_t value_ahead = ahead.value;
  Place at = first;
  const auto update = [&](int64_t index) {
    const Place target = at.Aimed(axis, index);
    target.Update();
    if (kCounts && target.Count()) [[unlikely]]
      return false;
    at = at.Moved(column);
    return true;
  };
  // A group's indices are loaded before its stores, and so need not wait to
  // learn where those go.
  constexpr int kGroup = 4;
  for (; kColumns != kStrided && count >= kGroup; count -= kGroup) {
    __builtin_prefetch(at.index + index_ahead);
    __builtin_prefetch(at.value + value_ahead);
    int64_t group[kGroup];
    bool plain = true;
#pragma unroll
    for (int j = 0; j < kGroup; ++j) {
      group[j] = at.index[j];
      plain = plain && slices.Contains(group[j]);
    }
    if (!plain) [[unlikely]]
      break;
#pragma unroll
    for (int j = 0; j < kGroup; ++j) {
      if (!update(group[j])) return count - j;
    }
  }
  // In a large tensor, each cell and each tally is a miss of the cache.
  constexpr int64_t kCellsAhead = 16;
  const bool fetches = kColumns == kStrided &&
                       slices.end * sizeof(*at.cell) > kScatterCachedBytes;
#pragma clang loop vectorize(disable)
  for (; count > 0; --count) {
    if (fetches && count > kCellsAhead) {
      const Place later = at.Moved(column, kCellsAhead);
      if (slices.Contains(*later.index)) {
        const Place target = later.Aimed(axis, *later.index);
        __builtin_prefetch(target.cell, /*rw=*/1);
        if (kCounts) __builtin_prefetch(target.hit, /*rw=*/1);
      }
    }
    int64_t index = *at.index;
    if (!slices.Contains(index)) [[unlikely]] {
      if (index >= 0 || index < -slices.end) break;
      index += slices.end;
    }
    if (!update(index)) break;
  }
  return count;
}

template <typename Place>
using ColumnUpdater = int64_t (*)(const ScatterPlane&, const Place&, int64_t,
                                  const ScatterStep&);

template <bool kCounts, typename Place>
SJ_INLINE ColumnUpdater<Place> UpdaterFor(const ScatterPlane& plane) {
  using enum ScatterColumns;
  const ScatterStep& column = plane.column;
  if (column.index == 1 && column.value == 1) {
    if (column.cell == 0 && plane.axis.cell == 1) {
      return UpdateColumns<kAlongAxis, kCounts, Place>;
    }
    if (column.cell == 1) return UpdateColumns<kAcrossAxis, kCounts, Place>;
  }
  return UpdateColumns<kStrided, kCounts, Place>;
}

template <typename Place>
SJ_OUTLINE void UpdateElements(const ScatterPlane& plane, Place first) {
  const CpuScatterArgs& args = plane.args;
  const int64_t size = args.axis_size;
  const ColumnUpdater<Place> update =
      args.hits != nullptr
          ? UpdaterFor<Place::kMayCount, Place>(plane)
          : UpdaterFor<Place::Config::kCountHits, Place>(plane);
  constexpr int64_t kAhead = 256;
  const bool long_rows = plane.width > 2 * kAhead;
  const ScatterStep& next = long_rows ? plane.column : plane.row;
  const int64_t steps = long_rows ? kAhead : CeilDiv(kAhead, plane.width);
  const ScatterStep ahead = {.index = steps * next.index,
                             .value = steps * next.value};
  // Cells that will mostly be hit come faster in order than at random.
  constexpr int64_t kLineCells = kLineBytes / sizeof(*first.cell);
  constexpr int64_t kCachedCells = kScatterCachedBytes / sizeof(*first.cell);
  const bool fetches_cells = plane.column.cell == 0 && plane.axis.cell == 1 &&
                             args.block >= size / 4 && size > kAhead &&
                             size <= kCachedCells;

  for (int64_t begin = 0; begin < plane.width; begin += args.block) {
    const int64_t columns = Min(args.block, plane.width - begin);
    Place row = first.Moved(plane.column, begin);
    for (int64_t rows = plane.rows; rows > 0; --rows) {
      for (int64_t i = 0; fetches_cells && i < size; i += kLineCells) {
        __builtin_prefetch(row.cell + i, /*rw=*/1, /*locality=*/2);
      }
      for (int64_t left = update(plane, row, columns, ahead); left > 0;) {
        const Place stop = row.Moved(plane.column, columns - left);
        int64_t index = *stop.index;
        if (!ResolveIndex(index, size, args.fault)) return;
        stop.Aimed(plane.axis, index).CarryCell(*plane.carries);
        left = update(plane, stop.Moved(plane.column), left - 1, ahead);
      }
      row = row.Moved(plane.row);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_ELEMENTS_H_
