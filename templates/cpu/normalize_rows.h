// softmax, layer_norm and rms_norm. common/row_args.h has the Config.
//
// A tile is computed into a buffer once, and stays in the first cache until it
// is stored. Vectors run along its rows, which lie end to end, or across them,
// which makes them columns. Columns too long for the buffer pass through it in
// chunks, which each pass computes again.

#ifndef SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_

#include "templates/common/row_normalizers.h"
#include "templates/cpu/fold.h"
#include "templates/cpu/row_ends.h"
#include "templates/cpu/row_facts.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Asks for the memory that a task will need next: its tile of the output, and
// the next tile of the first input. The addresses are only hints, and are right
// for contiguous tensors.
template <typename C>
class TilePrefetcher {
  using Input = At<typename C::Prologue::Inputs, 0>;
  using Output = typename C::Epilogue::Result;

 public:
  SJ_INLINE TilePrefetcher(const RowArgs& args, int64_t position, int64_t count)
      : input_(Address<Input>(args.inputs[0].source.data, position + count)),
        output_(Address<Output>(args.output, position)) {}

  template <int kCount>
  SJ_INLINE void Fetch(int64_t first) const {
    FetchLines<kCount * sizeof(Input)>(input_ + first * sizeof(Input));
    FetchLines<kCount * sizeof(Output)>(output_ + first * sizeof(Output));
  }

 private:
  template <typename T>
  static SJ_INLINE uint64_t Address(const void* data, int64_t position) {
    return reinterpret_cast<uint64_t>(data) + position * sizeof(T);
  }

  template <int kBytes>
  static SJ_INLINE void FetchLines(uint64_t address) {
#pragma unroll
    for (int i = 0; i < kBytes; i += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + i));
    }
  }

  uint64_t input_;
  uint64_t output_;
};

// The Statistics of a tile's rows, with an array for each.
template <typename T>
class StatisticsTable {
 public:
  static constexpr int64_t kRows = kHeldRows + 2 * kVectorLanes<T>;

  SJ_INLINE Statistics<T> Get(int64_t row) const {
    return Gather<T>([row](const T* array) { return array[row]; });
  }
  SJ_INLINE Statistics<Lanes<T>> GetLanes(int64_t row) const {
    return Gather<Lanes<T>>(
        [row](const T* array) { return LoadLanes<T>(array + row); });
  }
  SJ_INLINE void Set(int64_t row, const Statistics<T>& own) {
    arrays_.scale[row] = own.scale;
    arrays_.epsilon[row] = own.epsilon;
    arrays_.center[row] = own.center;
    arrays_.offset[row] = own.offset;
    arrays_.spread[row] = own.spread;
    arrays_.factor[row] = own.factor;
  }
  template <typename Fold>
  SJ_INLINE T* ArrayOf() {
    return Fold::Into(arrays_);
  }

 private:
  template <typename V, typename Read>
  SJ_INLINE Statistics<V> Gather(Read read) const {
    return {read(arrays_.scale),  read(arrays_.epsilon), read(arrays_.center),
            read(arrays_.offset), read(arrays_.spread),  read(arrays_.factor)};
  }

  // Passes run on past the last row, where a stray subnormal would slow them.
  alignas(kLineBytes) Statistics<T[kRows]> arrays_ = {};
};

// Whether a row may be too long for one tile.
template <typename C>
constexpr bool kMaySplitRows =
    RowFacts<C>::kMostLength >
    kHeldRowBytes / int64_t{sizeof(typename C::Total)};

// The `rows` of common/row_normalizers.h. A pass goes over all of them, so that
// a short row never waits for its own last result.
template <typename C>
class TileRows {
  using T = typename C::Total;
  using V = Lanes<T>;
  using Method = typename C::Method;
  static constexpr int kLanes = kVectorLanes<T>;
  static constexpr bool kHasLongColumns = RowFacts<C>::kHasLongColumns;
  static constexpr bool kHasColumns =
      kHasLongColumns || RowFacts<C>::kLeastLength < kShortRow;
  // Several vectors at once hide the latency of a long function.
  static constexpr int kGroup = 4 * kLanes;
  static constexpr int64_t kRoom = kHeldRowBytes / sizeof(T);
  // Where several rows move to, since each runs on into the next one's place.
  static constexpr int64_t kSecondPlace = 2560;
  static_assert(kHeldTogether + kGroup <= kSecondPlace &&
                kSecondPlace + kHeldTogether <= kRoom &&
                kFoldGroup * kLanes * kHeldColumns <= kRoom);

 public:
  using Element = T;

  SJ_INLINE explicit TileRows(const RowArgs& args)
      : args_(args),
        source_(args),
        sink_(args),
        is_short_(args.tiling.whole.length < kShortRow),
        along_(args.tiling.whole.inner == 1 && !is_short_) {}

  SJ_INLINE void Start(const RowTile& tile) {
    position_ = args_.tiling.PositionOf(tile.first);
    length_ = chunk_ = tile.size.length;
    count_ = along() ? tile.size.outer : tile.size.inner;
    pitch_ = is_short() ? InWholeVectors<T>(count_) : count_;
    prepared_ = false;
    if (!kHasLongColumns || length_ * pitch_ <= kRoom) return Load(0);
    constexpr int64_t kWholeGroups = kFoldGroup * kLanes;
    chunk_ = kRoom / pitch_ / kWholeGroups * kWholeGroups;
  }

  SJ_INLINE T length() const { return static_cast<T>(length_); }

  // Calls visit(which row, its Statistics).
  template <typename Visit>
  SJ_INLINE void Get(Visit visit) const {
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < count_; ++i) visit(i, table_.Get(i));
  }
  // Sets the Statistics of row i to read(i).
  template <typename Read>
  SJ_INLINE void Set(Read read) {
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < entries(); ++i) {
      table_.Set(i, i < count_ ? read(i) : table_.Get(i - count_));
    }
  }

  template <typename Function>
  SJ_INLINE void ForEach(Function f) {
    ForEachLane<kLanes>(entries(), [&](int64_t i) {
      Statistics<T> own = table_.Get(i);
      f(own);
      table_.Set(i, own);
    });
  }

  template <typename Function>
  SJ_INLINE bool Any(Function f) const {
    return AnyLane<kLanes>(count_, [&](int64_t i) { return f(table_.Get(i)); });
  }

  template <typename... Folds>
  SJ_INLINE void Fold() {
    if (along()) return (FoldAlong<Folds>(), ...);
    if constexpr (kHasColumns) {
      ForEachChunk([&](int64_t first) {
        int place = 0;
        (FoldAcross<Folds>(first, lanes_[place++]), ...);
      });
    }
  }

  SJ_INLINE void Prepare() {
    prepared_ = true;
    if (!in_chunks()) PrepareHeld(0);
  }

  SJ_INLINE void NormalizeAndStore() {
    ForEachChunk([&](int64_t first) {
      // A lone row is normalised on its way out. Several are faster in a pass
      // of their own, after which these Statistics change nothing.
      Statistics<T> last = {.factor = 1};
      if (along() && count_ == 1) {
        last = table_.Get(0);
      } else {
        Update(first,
               [](const auto& own, V x) { return Method::Normalize(own, x); });
      }
      sink_.Store(PatchFrom(first), {held_, held_pitch()},
                  [last](T x) { return Method::Normalize(last, x); });
    });
  }

 private:
  SJ_INLINE bool along() const { return !kHasColumns || along_; }
  SJ_INLINE bool is_short() const { return kHasColumns && is_short_; }
  SJ_INLINE bool has_long_columns() const {
    return kHasLongColumns && !along_ && !is_short_;
  }
  SJ_INLINE bool in_chunks() const {
    return kHasLongColumns && chunk_ < length_;
  }
  // If vectors of a chunk span the ends of its lines, the table goes on for a
  // vector, with the first rows again.
  SJ_INLINE bool wraps() const {
    return has_long_columns() && pitch_ % kLanes != 0;
  }
  SJ_INLINE int64_t entries() const { return pitch_ + (wraps() ? kLanes : 0); }
  SJ_INLINE int64_t held_pitch() const { return along() ? length_ : pitch_; }
  SJ_INLINE int64_t LengthFrom(int64_t first) const {
    return kHasLongColumns ? Min(chunk_, length_ - first) : length_;
  }

  SJ_INLINE Patch PatchFrom(int64_t first) const {
    const Extent& whole = args_.tiling.whole;
    if (along()) return {position_, count_, length_, whole.length};
    return {position_ + first * whole.inner, LengthFrom(first), count_,
            whole.inner};
  }

  // Gives the Statistics of each vector of a chunk in turn.
  SJ_INLINE auto StatisticsInTurn() const {
    return [this, pitch = pitch_,
            step = pitch_ > kLanes ? kLanes : kLanes % pitch_,
            row = int64_t{0}]() mutable {
      const Statistics<V> own = table_.GetLanes(row);
      row += row + step < pitch ? step : step - pitch;
      return own;
    };
  }

  SJ_OUTLINE void Load(int64_t first) {
    const Patch patch = PatchFrom(first);
    const int64_t count = patch.rows * held_pitch();
    const bool is_padded = kHasColumns && pitch_ != count_;
    held_ = is_padded ? nullptr : source_.Find(patch);
    if (held_ == nullptr) {
      if (is_padded) __builtin_memset(memory_, 0, count * sizeof(T));
      source_.Load(patch, {memory_, held_pitch()});
      ClearEnd(memory_ + count);
      held_ = memory_;
    }
    if (kHasLongColumns && prepared_) PrepareHeld(first);
  }

  // Calls visit(where it starts) with each chunk held in turn.
  template <typename Visit>
  SJ_INLINE void ForEachChunk(Visit visit) {
    int64_t first = 0;
    do {
      if (in_chunks()) Load(first);
      visit(first);
      first += chunk_;
    } while (kHasLongColumns && first < length_);
  }

  // Passes run on past the end, where a stray subnormal would slow them.
  static SJ_INLINE void ClearEnd(T* end) {
    __builtin_memset(end, 0, kGroup * sizeof(T));
  }

  template <typename Fold>
  SJ_OUTLINE void FoldAlong() {
    // A method with no long function has memory work during its last fold.
    constexpr bool kPrefetches =
        !Method::kExponentiates && Fold::kStatistic == Statistic::kSpread;
    const int64_t length = length_;
    const TilePrefetcher<C> prefetcher(args_, position_, count_ * length);
    for (int64_t i = 0, count = count_; i < count; ++i) {
      const Statistics<T> own = table_.Get(i);
      int64_t done = i * length;
      const T* const row = held_ + done;
      table_.template ArrayOf<Fold>()[i] = FoldRow<typename Fold::Reduce, T>(
          row, length, row + (length & -kLanes), [&](V x) {
            if (kPrefetches) prefetcher.template Fetch<kLanes>(done);
            done += kLanes;
            return Fold::Term(own, x);
          });
    }
  }

  template <typename Fold>
  SJ_OUTLINE void FoldAcross(int64_t first, T* lanes) {
    using Reduce = typename Fold::Reduce;
    const bool is_short = !kHasLongColumns || is_short_;
    T* const totals = table_.template ArrayOf<Fold>();
    const int64_t length = LengthFrom(first);
    const int64_t band = is_short ? pitch_ : kLanes * pitch_;
    auto statistics = StatisticsInTurn();
    FoldBands<Reduce, T, T>(is_short ? totals : lanes, first == 0,
                            {{held_, band},
                             band,
                             is_short ? length : length / kLanes,
                             is_short ? 0 : length % kLanes * pitch_},
                            [&] {
                              return [own = statistics()](V x) {
                                return Fold::Term(own, x);
                              };
                            });
    if constexpr (kHasLongColumns) {
      if (is_short || first + length < length_) return;
      FoldLanesOfColumns<Reduce, T>({lanes, pitch_}, pitch_, totals);
#pragma clang loop vectorize(disable)
      for (int64_t i = pitch_; i < entries(); ++i)
        totals[i] = totals[i - pitch_];
    }
  }

  // Replaces each element x that is held by f(its row's Statistics, x).
  template <typename Function>
  SJ_INLINE T* Update(int64_t first, Function f) {
    const T* const from = held_;
    const bool moves = along() && count_ > 1 && from == memory_;
    T* const to = memory_ + (moves ? kSecondPlace : 0);
    held_ = to;
    if (!along()) {
      auto statistics = StatisticsInTurn();
      for (int64_t i = 0, end = LengthFrom(first) * pitch_; i < end;
           i += kLanes) {
        StoreLanes<T>(to + i, f(statistics(), LoadLanes<T>(from + i)));
      }
      return to;
    }
    for (int64_t row = 0, count = count_, length = length_; row < count;
         ++row) {
      const Statistics<T> own = table_.Get(row);
      for (int64_t i = row * length; i < (row + 1) * length; i += kLanes) {
        StoreLanes<T>(to + i, f(own, LoadLanes<T>(from + i)));
      }
    }
    return to;
  }

  SJ_OUTLINE void PrepareHeld(int64_t first) {
    T* const elements = Update(
        first, [](const auto& own, V x) { return Method::Adjust(own, x); });
    if constexpr (Method::kExponentiates) {
      const int64_t count = LengthFrom(first) * pitch_;
      ClearEnd(elements + count);
      // Memory would be idle during so long a function.
      const TilePrefetcher<C> prefetcher(args_, PatchFrom(first).position,
                                         count);
      const bool is_dense = along() || count_ == args_.tiling.whole.inner;
      for (int64_t i = 0; i < count; i += kGroup) {
        if (is_dense) prefetcher.template Fetch<kGroup>(i);
        ForEachLane<kGroup>(kGroup, [x = elements + i](int64_t lane) {
          x[lane] = ExpOfNonPositive(x[lane]);
        });
      }
    }
  }

  const RowArgs& args_;
  RowSource<C> source_;
  RowSink<C> sink_;
  const bool is_short_;
  const bool along_;

  int64_t position_;
  int64_t length_;
  int64_t count_;  // Of rows.
  int64_t pitch_;  // That, with any padding of short columns.
  int64_t chunk_;  // How much of the length is held at once.
  bool prepared_;
  const T* held_;  // In `memory_` or, until it is changed, in the input.

  StatisticsTable<T> table_;
  alignas(kLineBytes) T memory_[kRoom + kGroup];
  // Of each fold in a pass.
  alignas(kLineBytes) T lanes_[2][kLanes * (kHeldColumns + 1)];
};

template <typename C>
void NormalizeRows(const RowArgs& args, Task task) {
  using Own = Statistics<typename C::Total>;
  const Tiling& tiling = args.tiling;
  const auto* const merged = static_cast<const Own*>(args.earlier.source.data);
  auto* const partials = static_cast<Own*>(args.partials);
  TileRows<C> rows(args);

  const Interval share = task.Share(tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const RowTile tile = TileAt(tiling, number);
    const int64_t first =
        tile.first.outer * tiling.whole.inner + tile.first.inner;
    const int64_t segments = tiling.tiles.length;
    rows.Start(tile);
    if (kMaySplitRows<C> && merged != nullptr) {
      rows.Set([=](int64_t i) { return merged[(first + i) * segments]; });
      rows.Prepare();
    } else {
      C::Method::Measure(rows, args.epsilon);
    }
    if (kMaySplitRows<C> && partials != nullptr) {
      rows.Get([=](int64_t i, const Own& own) {
        partials[(first + i) * segments + tile.segment] = own;
      });
      continue;
    }
    rows.ForEach([](Own& own) { own.factor = C::Method::Factor(own); });
    rows.NormalizeAndStore();
  }
}

template <typename C>
[[clang::minsize]] SJ_OUTLINE void MergeSegments(const RowArgs& args,
                                                 Task task) {
  if constexpr (kMaySplitRows<C>) {
    const Extent& whole = args.tiling.whole;
    const Interval rows = task.Share(whole.outer * whole.inner);
    for (int64_t row = rows.begin; row < rows.end; ++row)
      MergeRow<C>(args, row);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
