// softmax, layer_norm and rms_norm. common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_
#define SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_

#include "templates/gpu/row_team.h"

namespace sj::kernel {

// The `rows` of common/row_methods.h, which are one row. Each thread keeps its
// part of the team's row in a column of shared memory, which no other thread
// touches.
template <typename T>
class TeamRow {
 public:
  using Element = T;

  // This thread has every step-th element from `first` on.
  SJ_INLINE TeamRow(const Tiling& tiling, int64_t first, int64_t length)
      : tiling_(tiling),
        column_(Shared<Columns>().elements + ThreadIndex()),
        first_(static_cast<int>(first)),
        length_(static_cast<int>(length)) {}

  SJ_INLINE Statistics<T>& statistics() { return statistics_; }
  SJ_INLINE T length() const { return static_cast<T>(length_); }

  // Calls visit(place in the row, element) for this thread's part.
  template <typename Visit>
  SJ_INLINE void ForEachElement(Visit visit) const {
    T* element = column_;
#pragma unroll 1
    for (int i = first_; i < length_; i += static_cast<int>(tiling_.step)) {
      visit(i, *element);
      element += kBlockThreads;
    }
  }

  template <typename Reduce, typename Function>
  SJ_INLINE T Fold(Function f) const {
    T total = Reduce::template Neutral<T>();
    ForEachElement([&](int /*i*/, T x) { total = Reduce::Apply(total, f(x)); });
    return ReduceTeam<Reduce>(tiling_, total);
  }

  template <typename Function>
  SJ_INLINE void ForEach(Function f) {
    f(*this, statistics_);
  }

  template <typename Make>
  SJ_INLINE void Update(Make make) {
    Apply(make(statistics_));
  }

  template <typename Function>
  SJ_INLINE void Apply(Function f) {
    ForEachElement([&](int /*i*/, T& x) { x = f(x); });
  }

 private:
  struct Columns {
    T elements[kHeldRowBytes / sizeof(T)];
  };

  const Tiling& tiling_;
  T* column_;
  int first_;
  int length_;
  Statistics<T> statistics_ = {};
};

template <typename C>
SJ_INLINE void NormalizeRows(const RowArgs& args) {
  using T = typename C::Total;
  const Tiling& tiling = args.tiling;
  const Extent own = PlaceInTile(tiling);
  const auto* const merged = static_cast<const Statistics<T>*>(args.earlier);
  auto* const partials = static_cast<Statistics<T>*>(args.partials);

#pragma unroll 1
  for (int64_t number = BlockIndex(); number < tiling.count();
       number += BlockCount()) {
    const RowTile tile = TileAt(tiling, number);
    const int64_t position =
        (tile.first.outer + own.outer) * tiling.whole.length +
        tile.first.length;
    // A team past the last row has no elements, but still meets the barriers.
    TeamRow<T> row(tiling, own.length,
                   own.outer < tile.size.outer ? tile.size.length : 0);
    row.ForEachElement(
        [&](int i, T& x) { x = LoadTotal<C>(args, position + i); });
    C::Method::Measure(row);
    if (partials != nullptr) {
      if (ThreadIndex() == 0) partials[number] = row.statistics();
      continue;
    }
    if (merged != nullptr) row.statistics() = merged[number];
    C::Method::Normalize(row, static_cast<T>(args.epsilon));
    row.ForEachElement(
        [&](int i, T x) { StoreTotal<C>(args, position + i, x); });
  }
}

template <typename C>
SJ_INLINE void MergeSegments(const RowArgs& args) {
  ForEachInGrid(args.tiling.whole.outer, [&](int64_t row) {
    C::Method::Merge(Segments<typename C::Total>(args, row));
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_NORMALIZE_ROWS_H_
