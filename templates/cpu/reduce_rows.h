// sum, mean and max. common/row_args.h has the Config, and fold.h the order.

#ifndef SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_

#include "templates/cpu/fold.h"
#include "templates/cpu/row_ends.h"
#include "templates/cpu/row_facts.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Room for a total of each of a tile's rows, and for a vector to either side.
template <typename T>
class TileTotals {
 public:
  SJ_INLINE T* data() { return memory_ + kVectorLanes<T>; }

 private:
  alignas(kLineBytes) T memory_[kRowBlock + 2 * kVectorLanes<T>];
};

template <typename C>
class TileReducer {
  using T = typename C::Total;
  using Reduce = typename C::Method::Reduce;
  static constexpr int64_t kLanes = kVectorLanes<T>;
  static constexpr int64_t kBuffer = (int64_t{16} << 10) / sizeof(T);
  static constexpr int64_t kColumns = ReducedColumns(sizeof(T));
  static constexpr int64_t kNarrowColumns = kBuffer / (kFoldGroup * kLanes);
  static constexpr int64_t kShort =
      kIsFloat<T> ? kShortFloatReduction : kShortRow;
  static constexpr bool kHasLongColumns = RowFacts<C>::kHasLongColumns;
  // A row that is split leaves a short one of partial totals.
  static constexpr bool kHasColumns = kHasLongColumns ||
                                      RowFacts<C>::kLeastLength < kShort ||
                                      RowFacts<C>::kMostLength > kReducedLength;
  static_assert(kBuffer >= kReducedLength && kBuffer >= kFoldGroup * kColumns);

 public:
  SJ_INLINE explicit TileReducer(const RowArgs& args)
      : args_(args), source_(args) {}

  // Sets the data of TileTotals, as [outer, inner].
  SJ_OUTLINE void Run(const RowTile& tile, T* totals, bool shrink = false) {
    shrink_ = shrink;
    const Extent& whole = args_.tiling.whole;
    const bool is_short = whole.length < kShort;
    const int64_t position = args_.tiling.PositionOf(tile.first);
    if constexpr (kHasColumns) {
      if (whole.inner != 1 || is_short) {
        return Across(tile, position, is_short || !kHasLongColumns, totals);
      }
    }
    Along(position, tile.size, totals);
  }

 private:
  SJ_INLINE void Across(const RowTile& tile, int64_t position, bool is_short,
                        T* totals) {
    const Extent& whole = args_.tiling.whole;
    Extent size = tile.size;
    if (tile.first.inner >= kLanes) {
      // The last tile has whole vectors if it does some columns again.
      const int64_t again = -size.inner & (kLanes - 1);
      position -= again;
      totals -= again;
      size.inner += again;
    }
    // Integers give the same in any order, so lanes must be worth their cost.
    const bool needs_lanes = kIsFloat<T> && !is_short;
    const bool narrow =
        size.inner == whole.inner && size.inner <= kNarrowColumns &&
        (needs_lanes ||
         (!kIsFloat<T> && size.length >= Min(size.inner, 2 * kLanes)));
    const bool has_lanes = needs_lanes || narrow;
    for (int64_t i = 0; i < size.outer; ++i) {
      T* const own = totals + i * size.inner;
      if (narrow) {
        AcrossNarrow(position, size);
      } else {
        AcrossWide(position, size, has_lanes, has_lanes ? lanes_ : own);
      }
      if (has_lanes) {
        FoldLanesOfColumns<Reduce, T>(
            {lanes_, narrow ? size.inner : InWholeVectors<T>(size.inner)},
            size.inner, own);
      }
      position += whole.length * whole.inner;
    }
  }

  SJ_INLINE void Along(int64_t position, Extent size, T* totals) {
    const int64_t pitch = args_.tiling.whole.length;
    const int64_t most = size.outer > 1 ? kBuffer / size.length : 1;
    for (int64_t first = 0; first < size.outer; first += most) {
      const Patch patch = {position + first * pitch,
                           Min(most, size.outer - first), size.length, pitch};
      T* const own = totals + first;
      bool padded = true;
      const auto fold = [&](auto terms) {
        FoldRows(terms, patch, padded, own);
      };
      if (TryInPlace(Padded(patch), fold)) continue;
      padded = false;
      if (size.length >= kLanes && TryInPlace(patch, fold)) continue;
      FoldRows(Buffer(patch, size.length), patch, /*padded=*/true, own);
    }
  }

  // Unless the rows are `padded` to whole vectors, they have at least one.
  template <typename From>
  static SJ_OUTLINE void FoldRows(Lines<const From> terms, const Patch& patch,
                                  bool padded, T* totals) {
    const int64_t length = patch.columns;
    const int64_t in_vectors = length & -kLanes;
    From last[2 * kLanes] = {};
    for (int64_t i = 0, rows = patch.rows; i < rows; ++i) {
      if (i > 0 && terms.pitch == 0) {
        totals[i] = totals[0];
        continue;
      }
      const From* tail = terms[i] + in_vectors;
      if (!padded) {
        __builtin_memcpy(last, terms[i] + length - kLanes,
                         kLanes * sizeof(From));
        tail = last + kLanes - (length - in_vectors);
      }
      totals[i] = FoldRow<Reduce, T>(terms[i], length, tail, Itself());
    }
  }

  // The lanes of all the columns lie together in memory, as one band.
  SJ_INLINE void AcrossNarrow(int64_t position, Extent size) {
    const int64_t band = kLanes * size.inner;
    const int64_t most = kBuffer / band / kFoldGroup * kFoldGroup * kLanes;
    for (int64_t first = 0; first < size.length; first += most) {
      const int64_t length = Min(most, size.length - first);
      const Patch patch =
          Patch::Flat(position + first * size.inner, length * size.inner);
      const auto fold = [&](auto terms) {
        terms.pitch = band;
        Combine(lanes_, first == 0, terms, band, length / kLanes,
                length % kLanes * size.inner);
      };
      if (!TryInPlace(Padded(patch), fold)) fold(Buffer(patch, patch.columns));
    }
  }

  // Takes a group of each lane at a time.
  SJ_INLINE void AcrossWide(int64_t position, Extent size, bool has_lanes,
                            T* totals) {
    const int64_t pitch = args_.tiling.whole.inner;
    const int64_t width = InWholeVectors<T>(size.inner);
    const int64_t lanes = has_lanes ? kLanes : 1;
    // Without lanes, more rows at once make up for narrow ones.
    const int64_t groups = has_lanes ? 1 : kBuffer / kFoldGroup / width;
    const int64_t most = groups * kFoldGroup * lanes;
    for (int64_t first = 0; first == 0 || first < size.length; first += most) {
      const Patch patch = {position + first * pitch,
                           Min(most, size.length - first), size.inner, pitch};
      const auto fold = [&](auto read_lane) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const int64_t rows = has_lanes
                                   ? (patch.rows - lane + kLanes - 1) / kLanes
                                   : patch.rows;
          Combine(totals + lane * width, first == 0, read_lane(lane, rows),
                  width, rows, 0);
        }
      };
      const auto fold_in_place = [&](auto terms) {
        fold([&](int64_t lane, int64_t /*rows*/) -> decltype(terms) {
          return {terms[lane], lanes * terms.pitch};
        });
      };
      if (patch.rows > 0 && TryInPlace(Padded(patch), fold_in_place)) continue;
      fold([&](int64_t lane, int64_t rows) {
        return Buffer(
            {patch.position + lane * pitch, rows, size.inner, lanes * pitch},
            width);
      });
    }
  }

  template <typename From>
  static SJ_OUTLINE void Combine(T* totals, bool fresh, Lines<const From> terms,
                                 int64_t width, int64_t count, int64_t tail) {
    FoldBands<Reduce, T, From>(totals, fresh, {terms, width, count, tail},
                               [] { return Itself(); });
  }

  static SJ_INLINE Patch Padded(Patch patch) {
    patch.columns = InWholeVectors<T>(patch.columns);
    return patch;
  }

  // Calls visit with the Lines of a patch, if its terms can be had where they
  // are.
  template <typename Visit>
  SJ_INLINE bool TryInPlace(const Patch& patch, Visit visit) const {
    using Input = typename C::Prologue::Result;
    constexpr bool kIsPlain = C::Prologue::kSteps == 0;
    const bool is_first = args_.earlier.source.data == nullptr;
    const RowInput& input = is_first ? args_.inputs[0] : args_.earlier;
    const auto attempt = [&](const auto* data) {
      const auto terms = InPlace(data, input.walk, patch);
      if (terms.data != nullptr) visit(terms);
      return terms.data != nullptr;
    };
    if (shrink_) return false;
    if constexpr (kIsPlain && !kSame<Input, T> && kLoadsAsLanes<Input>) {
      if (is_first) return attempt(Elements<Input>(input.source));
    } else if (is_first && !(kIsPlain && kSame<Input, T>)) {
      return false;
    }
    return attempt(Elements<T>(input.source));
  }

  SJ_OUTLINE Lines<const T> Buffer(const Patch& patch, int64_t pitch) {
    if (patch.rows == 0) return {buffer_, pitch};
    if (args_.earlier.source.data != nullptr) {
      ReadPatch<T>(args_.earlier, patch, {buffer_, pitch});
    } else {
      source_.Load(patch, {buffer_, pitch});
    }
    if constexpr (kSame<typename C::Method, RowMean>) {
      for (int64_t i = 0; shrink_ && i < patch.rows * pitch; i += kLanes) {
        StoreLanes(buffer_ + i,
                   LoadLanes<T>(buffer_ + i) * T{RowMean::kShrink});
      }
    }
    return {buffer_, pitch};
  }

  const RowArgs& args_;
  RowSource<C> source_;
  bool shrink_ = false;
  alignas(kLineBytes) T buffer_[kBuffer + kLanes];
  alignas(kLineBytes)
      T lanes_[kLanes * ((kIsFloat<T> ? kColumns : kNarrowColumns) + 1)];
};

// Turns a tile's sums into RowMean's results.
template <typename C, typename T>
SJ_INLINE void DivideSums(TileReducer<C>& reducer, const RowTile& tile,
                          T divisor, T* totals) {
  constexpr int kLanes = kVectorLanes<T>;
  const int64_t rows = tile.size.outer * tile.size.inner;
  const bool overflowed = AnyLane<kLanes>(
      rows, [=](int64_t i) { return !RowMean::IsFinite(totals[i]); });
  ForEachLane<kLanes>(rows, [=](int64_t i) { totals[i] /= divisor; });
  if (!overflowed) return;
  TileTotals<T> second;
  T* const shrunk = second.data();
  reducer.Run(tile, shrunk, /*shrink=*/true);
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < rows; ++i) {
    if (RowMean::IsFinite(totals[i])) continue;
    totals[i] = shrunk[i] / (divisor * RowMean::kShrink);
  }
}

template <typename C>
void ReduceRows(const RowArgs& args, Task task) {
  using T = typename C::Total;
  const Tiling& tiling = args.tiling;
  TileReducer<C> reducer(args);
  RowSink<C> sink(args);
  TileTotals<T> memory;
  T* const totals = memory.data();

  const Interval share = task.Share(tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const RowTile tile = TileAt(tiling, number);
    reducer.Run(tile, totals);
    if constexpr (kSame<typename C::Method, RowMean>) {
      DivideSums(reducer, tile, static_cast<T>(args.divisor), totals);
    }
    const int64_t rows = tile.size.outer * tile.size.inner;
    const int64_t position =
        (tile.first.outer * tiling.tiles.length + tile.segment) *
            tiling.whole.inner +
        tile.first.inner;
    if (args.partials != nullptr) {
      __builtin_memcpy(static_cast<T*>(args.partials) + position, totals,
                       rows * sizeof(T));
    } else {
      sink.Store(Patch::Flat(position, rows), {totals, rows}, Itself());
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_
