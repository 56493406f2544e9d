// softmax, layer_norm and rms_norm. common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_
#define SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_

#include "templates/common/row_normalizers.h"
#include "templates/gpu/row_team.h"

namespace sj::kernel {

// The `rows` of common/row_normalizers.h, which are one row. Each thread keeps
// its part of the team's row in a column of shared memory, which no other
// thread touches. The launch asks for as much as the rows need.
template <typename Method, typename T, int kRun>
class TeamRow {
 public:
  using Element = T;

  // This thread has every step-th run from the `first` on.
  SJ_INLINE TeamRow(const Tiling& tiling, int64_t first, int64_t length)
      : tiling_(tiling),
        column_(SizedShared<T>() + ThreadIndex()),
        first_(static_cast<int>(first) * kRun),
        length_(static_cast<int>(length)) {}

  SJ_INLINE Statistics<T>& statistics() { return statistics_; }
  SJ_INLINE T length() const { return static_cast<T>(length_); }

  // Calls visit(place in the row, count, elements) for each of this thread's
  // runs. Its elements are kBlockThreads apart.
  template <typename Visit>
  SJ_INLINE void ForEachRun(Visit visit) const {
    T* elements = column_;
#pragma unroll 1
    for (int i = first_; i < length_;
         i += static_cast<int>(tiling_.step) * kRun) {
      visit(i, Min(length_ - i, +kRun), elements);
      elements += kRun * kBlockThreads;
    }
  }

  template <typename... Folds>
  SJ_INLINE void Fold() {
    (FoldOne<Folds>(), ...);
  }

  SJ_INLINE void Prepare() {
    ForEachElement([&](T& x) {
      x = Method::Adjust(statistics_, x);
      if constexpr (Method::kExponentiates) x = ExpOfNonPositive(x);
    });
  }

  template <typename Function>
  SJ_INLINE void ForEach(Function f) {
    f(statistics_);
  }

  // The other teams count too, since all must meet the same barriers.
  template <typename Function>
  SJ_INLINE bool Any(Function f) const {
    return AnyInBlock(length_ > 0 && f(statistics_));
  }

 private:
  template <typename Visit>
  SJ_INLINE void ForEachElement(Visit visit) const {
    ForEachRun([&](int /*place*/, int count, T* elements) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < count) visit(elements[i * kBlockThreads]);
      }
    });
  }

  template <typename Fold>
  SJ_INLINE void FoldOne() {
    using Reduce = typename Fold::Reduce;
    T total = Reduce::template Neutral<T>();
    ForEachElement(
        [&](T x) { total = Reduce::Apply(total, Fold::Term(statistics_, x)); });
    Fold::Into(statistics_) = ReduceTeam<Reduce>(tiling_, total);
  }

  const Tiling& tiling_;
  T* column_;
  int first_;
  int length_;
  Statistics<T> statistics_ = {};
};

template <typename C>
SJ_INLINE void NormalizeRows(const RowArgs& args) {
  using T = typename C::Total;
  using Method = typename C::Method;
  const Tiling& tiling = args.tiling;
  const Extent own = PlaceInTile(tiling);
  const auto* const merged =
      static_cast<const Statistics<T>*>(args.earlier.source.data);
  auto* const partials = static_cast<Statistics<T>*>(args.partials);

#pragma unroll 1
  for (int64_t number = BlockIndex(); number < tiling.count();
       number += BlockCount()) {
    const RowTile tile = TileAt(tiling, number);
    const int64_t position =
        (tile.first.outer + own.outer) * tiling.whole.length +
        tile.first.length;
    // A team past the last row has no elements, but still meets the barriers.
    TeamRow<Method, T, C::kRun> row(
        tiling, own.length, own.outer < tile.size.outer ? tile.size.length : 0);
    row.ForEachRun([&](int place, int count, T* elements) {
      LoadTotals<C>(args, position + place, count,
                    [&](int i, T x) { elements[i * kBlockThreads] = x; });
    });
    Statistics<T>& statistics = row.statistics();
    if (merged != nullptr) {
      statistics = merged[number - tile.segment];
      row.Prepare();
    } else {
      Method::Measure(row, args.epsilon);
    }
    if (partials != nullptr) {
      if (ThreadIndex() == 0) partials[number] = statistics;
      continue;
    }
    statistics.factor = Method::Factor(statistics);
    row.ForEachRun([&](int place, int count, const T* elements) {
      StoreTotals<C>(args, position + place, count, [&](int i) {
        return Method::Normalize(statistics, elements[i * kBlockThreads]);
      });
    });
  }
}

template <typename C>
SJ_INLINE void MergeSegments(const RowArgs& args) {
  ForEachInGrid(args.tiling.whole.outer,
                [&](int64_t row) { MergeRow<C>(args, row); });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_
