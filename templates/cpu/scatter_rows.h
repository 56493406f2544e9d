// Updates in which one index stands for a whole, contiguous row.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_ROWS_H_

#include "templates/cpu/copy_run.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/scatter_cells.h"

namespace sj::kernel {

template <int kLanes, typename Place>
SJ_INLINE void UpdateLanes(Place row, int64_t first) {
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes)
  for (int i = 0; i < kLanes; ++i) row.UpdateLane(first + i);
}

// `carries` is null if hits are not counted.
template <typename Place>
SJ_INLINE void UpdateRow(Place row, int64_t width, const CarryTable* carries) {
  if constexpr (kSame<typename Place::Reduce, Assign>) {
    CopyRun(row.cell, row.value, width);
  } else {
    // Short rows are common, and a loop of unknown length is slow to start.
    int64_t i = 0;
    for (; i + 16 <= width; i += 16) UpdateLanes<16>(row, i);
    if (i < width) {
      if ((width & 8) != 0) UpdateLanes<8>(row, i);
      if ((width & 4) != 0) UpdateLanes<4>(row, width & -8);
      if ((width & 2) != 0) UpdateLanes<2>(row, width & -4);
      if ((width & 1) != 0)
        row.Moved({.cell = 1, .value = 1}, width - 1).Update();
    }
    if (Place::kMayCount && carries != nullptr && row.Count()) [[unlikely]] {
      row.CarryCell(*carries);
    }
  }
}

// All rows are this task's, and evenly spaced or in the cache.
template <typename Place>
SJ_OUTLINE void UpdateNearRows(const ScatterPlane& shared_plane, Place row) {
  const ScatterPlane plane = shared_plane;  // No store can alias a copy.
  const int64_t size = Place::Config::AxisSize::Of(plane.args.axis_size);
  for (int64_t left = plane.rows; left > 0; --left) {
    if (int64_t index = *row.index;
        ResolveIndex(index, size, plane.args.fault)) {
      UpdateRow(row.Aimed(plane.axis, index), plane.width, plane.carries);
    }
    row = row.Moved(plane.row);
  }
}

// The hardware takes over within longer rows.
template <typename Place>
SJ_INLINE void PrefetchRow(Place row, int64_t width) {
  constexpr int64_t kLineCells = kLineBytes / sizeof(*row.cell);
  if (width < kLineCells / 2) return __builtin_prefetch(row.cell, /*rw=*/1);
  const int64_t places[] = {0, Min(kLineCells, width - 1), width - 1};
#pragma unroll
  for (const int64_t i : places) {
    __builtin_prefetch(row.cell + i, /*rw=*/1);
    __builtin_prefetch(row.value + i, /*rw=*/0,
                       static_cast<int>(Reuse::kNever));
  }
}

// Any rows. Listing this task's first takes the unpredictable branch out, and
// says what to prefetch.
template <typename Place>
SJ_OUTLINE void UpdateFarRows(const ScatterPlane& shared_plane, Place first) {
  constexpr int64_t kBatch = 2048;
  constexpr int64_t kAhead = 16;
  const ScatterPlane plane = shared_plane;  // No store can alias a copy.
  const int64_t size = Place::Config::AxisSize::Of(plane.args.axis_size);
  const auto row_at = [&](int64_t i) {
    const Place row = first.Moved(plane.row, i);
    return row.Aimed(plane.axis, WrapIndex(*row.index, size));
  };
  for (int64_t begin = 0; begin < plane.rows; begin += kBatch) {
    int64_t listed[kBatch];
    int64_t count = 0;
    const int64_t end = Min(begin + kBatch, plane.rows);
    for (int64_t i = begin; i < end; ++i) {
      int64_t index = first.index[i * plane.row.index];
      if (!ResolveIndex(index, size, plane.args.fault)) continue;
      listed[count] = i;
      count += plane.owned.Contains(index) ? 1 : 0;
    }
    for (int64_t n = 0; n < count; ++n) {
      PrefetchRow(row_at(listed[Min(n + kAhead, count - 1)]), plane.width);
      UpdateRow(row_at(listed[n]), plane.width, plane.carries);
    }
  }
}

template <typename Place>
SJ_INLINE void UpdateRows(const ScatterPlane& plane, Place first) {
  constexpr int64_t kCachedCells = kScatterCachedBytes / sizeof(*first.cell);
  const int64_t size = plane.args.axis_size;
  if (plane.owned.size() == size &&
      (plane.row.index == 0 || size * plane.width <= kCachedCells)) {
    UpdateNearRows(plane, first);
  } else {
    UpdateFarRows(plane, first);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_ROWS_H_
