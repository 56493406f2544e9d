// What comes before and after the updates of a scatter, if it has totals or
// hits. common/scatter_args.h has the plan and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_TOTALS_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_TOTALS_H_

#include "templates/common/scatter_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/scatter_cells.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
SJ_OUTLINE void ScatterClear(const CpuScatterTotals& args, Task task) {
  const Interval totals = task.Share(args.partials * args.total_count);
  Fill(static_cast<typename C::Total*>(args.totals) + totals.begin,
       NeutralTotal<C>(), totals.size());
  const Interval hits = task.Share(args.partials * args.hit_count);
  Fill(static_cast<ScatterHits<C>*>(args.hits) + hits.begin, ScatterHits<C>{},
       hits.size());
}

// Clears only the hits that the updates will count, in one task.
template <typename C>
void ScatterClearHit(const CpuScatterArgs& args, Task /*task*/) {
  using Args = CpuScatterArgs;
  const Nest& nest = args.nest;
  const auto* indices = static_cast<const typename C::Index*>(args.indices);
  auto* hits = static_cast<ScatterHits<C>*>(args.hits);
  const int first = args.whole_rows ? 1 : 0;
  Cursor<Args::kOperands> at(nest, nest.rank, first, 0);
  for (int64_t left = nest.count / (args.whole_rows ? nest.sizes[0] : 1);
       left > 0; --left, at.Advance()) {
    const int64_t index =
        WrapIndex(indices[at[Args::kIndices]], args.axis_size);
    if (Interval{0, args.axis_size}.Contains(index)) {
      hits[at[Args::kHits] + index * args.hit_axis_stride] = 0;
    }
  }
}

template <typename Reduce, typename T>
SJ_INLINE void MergeIntoFirst(T* first, int64_t partials, int64_t count,
                              Task task) {
  const Interval share = task.Share(count);
  for (int64_t p = 1; p < partials; ++p) {
#pragma clang loop interleave_count(1)
    for (int64_t i = share.begin; i < share.end; ++i) {
      first[i] = Combine<Reduce>(first[i], first[p * count + i]);
    }
  }
}

template <typename C>
void ScatterMerge(const CpuScatterTotals& args, Task task) {
  MergeIntoFirst<typename C::Reduce>(
      static_cast<typename C::Total*>(args.totals), args.partials,
      args.total_count, task);
  if constexpr (C::kCountHits) {
    MergeIntoFirst<Sum>(static_cast<int64_t*>(args.hits), args.partials,
                        args.hit_count, task);
  }
}

template <typename C>
SJ_OUTLINE void ScatterFinish(const ScatterStageArgs& args, Task task) {
  using Args = ScatterStageArgs;
  using Element = typename C::Element;
  const Nest& nest = args.nest;
  const int64_t input_step = nest.strides[0][Args::kInput];
  const int64_t output_step = nest.strides[0][Args::kOutput];
  const int64_t hit_step = C::kCountHits ? nest.strides[0][Args::kHits] : 0;
  // A piece may have only a short stretch of each row.
  constexpr int64_t kLine = kLineBytes / sizeof(Element);
  constexpr int64_t kRowsAhead = 8;
  const bool fetches_rows =
      nest.rank > 1 && output_step == 1 && nest.sizes[0] <= 16 * kLine;
  const auto finish_row = [&](const auto& row, Interval columns) {
    const auto* totals =
        static_cast<const typename C::Total*>(args.totals) + row[Args::kTotals];
    const auto* input =
        static_cast<const Element*>(args.input) + row[Args::kInput];
    auto* output = static_cast<Element*>(args.output) + row[Args::kOutput];
    if (fetches_rows) {
      const int64_t* const step = nest.strides[1];
      for (int64_t i = 0; i < nest.sizes[0]; i += kLine) {
        __builtin_prefetch(input + kRowsAhead * step[Args::kInput] + i);
        __builtin_prefetch(output + kRowsAhead * step[Args::kOutput] + i,
                           /*rw=*/1);
      }
    }
    const auto hits_at = [&](int64_t i) {
      return C::kCountHits ? args.hits[row[Args::kHits] + i] : 0;
    };
    const auto finish_contiguous = [&](auto hits_of) {
#pragma clang loop vectorize(assume_safety) interleave_count(1)
      for (int64_t i = columns.begin; i < columns.end; ++i) {
        output[i] = FinishCell<C>(input[i], totals[i], hits_of(i));
      }
    };
    // No processor divides vectors of integers.
    if constexpr (kIsFloat<Element> || !kSame<typename C::Reduce, Mean>) {
      if (input_step == 1 && output_step == 1) {
        if (hit_step != 0) return finish_contiguous(hits_at);
        return finish_contiguous([hits = hits_at(0)](int64_t) { return hits; });
      }
    }
#pragma clang loop vectorize(disable)
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      output[i * output_step] = FinishCell<C>(input[i * input_step], totals[i],
                                              hits_at(i * hit_step));
    }
  };
  ForEachRow<Args::kOperands>(nest, nest.rank, nest.sizes[0],
                              task.Share(nest.count), finish_row);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_TOTALS_H_
