// The scatter kernels; common/scatter_args.h has the plan and the Config.
//
// A cell is only ever updated by one task, in the order of the indices, so the
// last assignment wins and there are no atomics.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_H_

#include "templates/common/scatter_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
void ScatterCheck(const ScatterCheckArgs& args, Task task) {
  const Nest& nest = args.nest;
  const int64_t size = C::AxisSize::Of(args.axis_size);
  const auto check_row = [&](const Cursor<1>& row, Interval columns) {
    const auto* indices =
        static_cast<const typename C::Index*>(args.indices) + row[0];
    const int64_t stride = nest.strides[0][0];
    // Negative for an index outside -size..size-1, and needs no comparison.
    const auto margin = [size](int64_t index) {
      return size - 1 - (index < 0 ? ~index : index);
    };
    if (stride == 1) {
      int64_t margins = 0;
#pragma clang loop interleave_count(2)
      for (int64_t i = columns.begin; i < columns.end; ++i) {
        margins |= margin(indices[i]);
      }
      if (margins >= 0) return;
    }
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      const int64_t index = indices[i * stride];
      if (margin(index) < 0) return Report(args.fault, index, size);
    }
  };
  ForEachRow<1>(nest, nest.rank, nest.sizes[0], task.Share(nest.count),
                check_row);
}

// One task's updates, taken a plane of loops 0 and 1 at a time.
template <typename C>
class Scatterer {
 public:
  // `nest` starts as a copy of that in `args`, and is cut down to this task's
  // part. Being apart from it lets the other members live in registers.
  SJ_INLINE Scatterer(const CpuScatterArgs& args, Task task, Nest& nest)
      : nest_(nest),
        cells_(static_cast<Total*>(args.cells)),
        hits_(args.hits),
        indices_(static_cast<const Index*>(args.indices)),
        values_(Elements<Element>(args.values)),
        axis_size_(C::AxisSize::Of(args.axis_size)),
        axis_stride_(args.axis_stride),
        owned_{0, axis_size_},
        fault_(args.fault) {
    if (args.sharing == CpuScatterArgs::Sharing::kAxis) {
      owned_ = task.Share(axis_size_);
      return;
    }
    const Interval share = task.Share(nest_.sizes[args.shared_loop]);
    const int64_t* strides = nest_.strides[args.shared_loop];
    nest_.sizes[args.shared_loop] = share.size();
    first_cell_ = share.begin * strides[kCells];
    indices_ += share.begin * strides[kIndices];
    values_ += share.begin * strides[kValues];
    if (args.sharing == CpuScatterArgs::Sharing::kPartials) {
      first_cell_ += task.index * args.partial_stride;
    }
  }

  // With kForget, cells that are hit become neutral instead.
  template <bool kForget>
  SJ_INLINE void Run() const {
    int64_t planes = 1;
    for (int loop = 2; loop < nest_.rank; ++loop) planes *= nest_.sizes[loop];
    const int64_t* step = nest_.strides[0];
    const bool whole_rows =
        step[kIndices] == 0 && step[kCells] == 1 && step[kValues] == 1;
    const bool near = axis_size_ * nest_.sizes[0] <= kCachedCells;
    const bool along_rows = step[kIndices] == 1 && step[kCells] == 0 &&
                            step[kValues] == 1 && axis_stride_ == 1;
    Cursor<CpuScatterArgs::kOperands> plane(nest_, nest_.rank, 2, 0);
    for (; planes > 0; --planes, plane.Advance()) {
      const Row first = {first_cell_ + plane[kCells], values_ + plane[kValues]};
      if (whole_rows && near && owned_.size() == axis_size_) {
        UpdateNearRows<kForget>(first, indices_ + plane[kIndices]);
      } else if (whole_rows) {
        UpdateRows<kForget>(first, indices_ + plane[kIndices]);
      } else if (along_rows) {
        UpdateElements<kForget, true>(first, indices_ + plane[kIndices]);
      } else {
        UpdateElements<kForget, false>(first, indices_ + plane[kIndices]);
      }
    }
  }

 private:
  using Element = typename C::Element;
  using Index = typename C::Index;
  using Total = typename C::Total;
  static constexpr int kCells = CpuScatterArgs::kCells;
  static constexpr int kIndices = CpuScatterArgs::kIndices;
  static constexpr int kValues = CpuScatterArgs::kValues;

  static constexpr int64_t kLineCells = kLineBytes / sizeof(Total);
  // About what a second-level cache holds.
  static constexpr int64_t kCachedCells = (1 << 20) / sizeof(Total);

  struct Row {
    int64_t cell;
    const Element* values;
  };

  template <bool kForget>
  SJ_INLINE void Update(int64_t cell, Element value) const {
    if constexpr (kForget) {
      cells_[cell] = NeutralElement<typename C::Reduce, Total>();
    } else {
      cells_[cell] = Combine<typename C::Reduce>(cells_[cell], value);
      if (C::kCountHits) ++hits_[cell];
    }
  }

  SJ_INLINE void ReportIfOutside(int64_t index) const {
    if (index < -axis_size_ || index >= axis_size_) [[unlikely]] {
      Report(fault_, index, axis_size_);
    }
  }

  // Wraps a negative index. Returns whether its cell is this task's.
  SJ_INLINE bool Resolve(int64_t& index) const {
    if (owned_.Contains(index)) [[likely]]
      return true;
    ReportIfOutside(index);
    index = WrapIndex(index, axis_size_);
    return owned_.Contains(index);
  }

  // Goes along a row for as long as all indices of a group name cells of this
  // task's as they stand, and returns where it stopped. A group's loads come
  // before its stores, and so need not wait to learn where those go.
  template <bool kForget>
  SJ_INLINE int64_t UpdateGroups(Row row, const Index* indices,
                                 Interval columns) const {
    constexpr int kGroup = 4;
    int64_t i = columns.begin;
    for (; i + kGroup <= columns.end; i += kGroup) {
      PrefetchAhead<Reuse::kNever>(indices + i);
      PrefetchAhead<Reuse::kNever>(row.values + i);
      int64_t group[kGroup];
#pragma unroll
      for (int j = 0; j < kGroup; ++j) {
        group[j] = indices[i + j];
        if (!owned_.Contains(group[j])) [[unlikely]]
          return i;
      }
#pragma unroll
      for (int j = 0; j < kGroup; ++j) {
        Update<kForget>(row.cell + group[j], row.values[i + j]);
      }
    }
    return i;
  }

  // With kAlongRows, loop 0 is the axis and everything is contiguous along it.
  template <bool kForget, bool kAlongRows>
  SJ_INLINE void UpdateElements(Row row, const Index* indices) const {
    const int64_t width = nest_.sizes[0];
    const int64_t cell_step = kAlongRows ? 0 : nest_.strides[0][kCells];
    const int64_t index_step = kAlongRows ? 1 : nest_.strides[0][kIndices];
    const int64_t value_step = kAlongRows ? 1 : nest_.strides[0][kValues];
    const int64_t axis_stride = kAlongRows ? 1 : axis_stride_;
    for (int64_t rows = nest_.sizes[1]; rows > 0; --rows) {
      // Cells that will mostly be hit come faster in order than at random.
      if (kAlongRows && width >= axis_size_ / 4 && axis_size_ <= kCachedCells) {
        for (int64_t i = 0; i < axis_size_; i += kLineCells) {
          __builtin_prefetch(cells_ + row.cell + i, /*rw=*/1, /*locality=*/2);
        }
      }
      for (int64_t i = 0; i < width; ++i) {
        if constexpr (kAlongRows) {
          i = UpdateGroups<kForget>(row, indices, {i, width});
          if (i == width) break;
        }
        int64_t index = indices[i * index_step];
        if (!Resolve(index)) continue;
        Update<kForget>(row.cell + i * cell_step + index * axis_stride,
                        row.values[i * value_step]);
      }
      row.cell += nest_.strides[1][kCells];
      row.values += nest_.strides[1][kValues];
      indices += nest_.strides[1][kIndices];
    }
  }

  template <bool kForget>
  SJ_INLINE void UpdateRow(Row row, int64_t width) const {
    // Short rows are common, and a loop of unknown length is slow to start.
    constexpr int kGroup = 16;
    int64_t i = 0;
    for (; i + kGroup <= width; i += kGroup) {
#pragma clang loop vectorize(assume_safety) vectorize_width(kGroup)
      for (int j = 0; j < kGroup; ++j)
        Update<kForget>(row.cell + i + j, row.values[i + j]);
    }
#pragma clang loop vectorize(assume_safety) vectorize_width(4)
    for (; i < width; ++i) Update<kForget>(row.cell + i, row.values[i]);
  }

  // One index stands for a contiguous row, and all cells are this task's and in
  // the cache.
  template <bool kForget>
  SJ_INLINE void UpdateNearRows(Row row, const Index* indices) const {
    const int64_t width = nest_.sizes[0];
    const int64_t cell_step = nest_.strides[1][kCells];
    const int64_t index_step = nest_.strides[1][kIndices];
    const int64_t value_step = nest_.strides[1][kValues];
    for (int64_t rows = nest_.sizes[1]; rows > 0; --rows) {
      if (int64_t index = *indices; Resolve(index)) {
        UpdateRow<kForget>({row.cell + index * axis_stride_, row.values},
                           width);
      }
      row = {row.cell + cell_step, row.values + value_step};
      indices += index_step;
    }
  }

  // The same for any cells. Listing this task's rows first takes
  // the unpredictable branch out, and says what to prefetch.
  template <bool kForget>
  SJ_INLINE void UpdateRows(Row first, const Index* indices) const {
    constexpr int64_t kBatch = 2048;
    constexpr int64_t kAhead = 16;
    const int64_t width = nest_.sizes[0];
    const int64_t cell_step = nest_.strides[1][kCells];
    const int64_t index_step = nest_.strides[1][kIndices];
    const int64_t value_step = nest_.strides[1][kValues];
    const auto row_at = [&](int64_t i) {
      const int64_t index = WrapIndex(indices[i * index_step], axis_size_);
      return Row{first.cell + i * cell_step + index * axis_stride_,
                 first.values + i * value_step};
    };

    for (int64_t begin = 0; begin < nest_.sizes[1]; begin += kBatch) {
      int64_t listed[kBatch];
      int64_t count = 0;
      const int64_t end = Min(begin + kBatch, nest_.sizes[1]);
      for (int64_t i = begin; i < end; ++i) {
        int64_t index = indices[i * index_step];
        if (!Interval{0, axis_size_}.Contains(index)) [[unlikely]] {
          ReportIfOutside(index);
          index = WrapIndex(index, axis_size_);
        }
        listed[count] = i;
        count += owned_.Contains(index) ? 1 : 0;
      }
      for (int64_t r = 0; r < count; ++r) {
        Prefetch(row_at(listed[Min(r + kAhead, count - 1)]), width);
        UpdateRow<kForget>(row_at(listed[r]), width);
      }
    }
  }

  // The hardware takes over within longer rows.
  SJ_INLINE void Prefetch(Row row, int64_t width) const {
    const int64_t places[] = {0, Min(kLineCells, width - 1), width - 1};
#pragma unroll
    for (const int64_t i : places) {
      __builtin_prefetch(cells_ + row.cell + i, /*rw=*/1);
      __builtin_prefetch(row.values + i, /*rw=*/0,
                         static_cast<int>(Reuse::kNever));
    }
  }

  Nest& nest_;
  Total* cells_;
  int64_t* hits_;
  const Index* indices_;
  const Element* values_;
  int64_t axis_size_;
  int64_t axis_stride_;
  int64_t first_cell_ = 0;
  Interval owned_;
  FaultSink fault_;
};

template <typename T>
SJ_INLINE void CopyCells(const CpuScatterArgs& args, Task task) {
  const Interval share = task.Share(args.nest.sizes[args.shared_loop]);
  const int64_t step =
      args.nest.strides[args.shared_loop][CpuScatterArgs::kCells];
  __builtin_memcpy(static_cast<T*>(args.cells) + share.begin * step,
                   static_cast<const T*>(args.input) + share.begin * step,
                   share.size() * step * sizeof(T));
}

template <typename C>
void ScatterUpdate(const CpuScatterArgs& args, Task task) {
  if (args.input != nullptr) CopyCells<typename C::Total>(args, task);
  Nest nest = args.nest;
  const Scatterer<C> scatterer(args, task, nest);
  if constexpr (!C::kIncludeSelf && !C::kCountHits) {
    scatterer.template Run</*kForget=*/true>();
  }
  scatterer.template Run</*kForget=*/false>();
}

template <typename C>
void ScatterClear(const CpuScatterStageArgs& args, Task task) {
  using Total = typename C::Total;
  const Interval share = task.Share(args.partial_count * args.partial_stride);
  Fill(static_cast<Total*>(args.totals) + share.begin,
       NeutralElement<typename C::Reduce, Total>(), share.size());
  if (C::kCountHits) Fill(args.hits + share.begin, int64_t{0}, share.size());
}

template <typename C>
void ScatterFinish(const CpuScatterStageArgs& args, Task task) {
  using Args = CpuScatterStageArgs;
  using Element = typename C::Element;
  const Nest& nest = args.nest;
  const auto* totals = static_cast<const typename C::Total*>(args.totals);
  const auto* input = static_cast<const Element*>(args.input);
  auto* output = static_cast<Element*>(args.output);
  const auto finish_row = [&](const auto& row, Interval columns) {
#pragma clang loop vectorize(disable)
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      const auto at = [&](int operand) {
        return row[operand] + i * nest.strides[0][operand];
      };
      int64_t cell = at(Args::kTotals);
      auto total = totals[cell];
      int64_t hits = C::kCountHits ? args.hits[cell] : 0;
#pragma clang loop vectorize(disable)
      for (int64_t p = 1; p < args.partial_count; ++p) {
        cell += args.partial_stride;
        total = Combine<typename C::Reduce>(total, totals[cell]);
        if (C::kCountHits) hits += args.hits[cell];
      }
      output[at(Args::kOutput)] =
          FinishCell<C>(input[at(Args::kInput)], total, hits);
    }
  };
  ForEachRow<Args::kOperands>(nest, nest.rank, nest.sizes[0],
                              task.Share(nest.count), finish_row);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_H_
