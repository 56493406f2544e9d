// Multiplies a patch by a few columns of filters. Their stretch stays in the
// nearest cache while tiles of pixels pass over it, and those ask for the next
// one little by little.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_TILES_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_TILES_H_

#include "templates/cpu/convolution/method.h"
#include "templates/cpu/product/strip.h"

namespace sj::kernel::convolution {

static_assert(kStripRows <= kSparePixels);

// The part of a job that is kVectors vectors of columns.
template <typename C, int kVectors>
class ColumnTiles {
  using M = Method<C>;
  using Word = typename M::Word;
  using Vector = typename M::Vector;
  using Filter = typename C::Filter;

  static constexpr int kPositionBytes = kFilterColumns * sizeof(Filter);
  // From one word of a column to the next, as a tile reads them.
  static constexpr int kWordBytes = M::kReadsPanels
                                        ? kPositionBytes * M::kWordPositions
                                        : kVectors * sizeof(Vector);
  static constexpr int kPanels = CeilDiv(kVectors * M::kLanes, kFilterColumns);

 public:
  SJ_INLINE ColumnTiles(const PatchJob& job, int64_t side)
      : job_(job), side_(side), sums_(SumsOf<C>(job, side)) {
    for (int v = 0; v < kVectors; ++v) {
      const int64_t column = side + v * M::kLanes;
      filters_[v] = FiltersOf<C>(job, column);
      if constexpr (M::kOfBytes) starts_[v] = Correction(filters_[v]);
      if constexpr (!M::kReadsPanels) Widen(v, column);
    }
    AimAhead(side + kVectors * M::kLanes);
  }

  // Tiles of two heights cover all but the fewest pixels with none to spare.
  SJ_INLINE void Run() {
    int64_t top = 0;
    const int64_t tiles = CeilDiv<int64_t>(job_.pixel_count, kStripRows);
    const int64_t short_tiles =
        kVectors == 1 ? 0 : Min(tiles * kStripRows - job_.pixel_count, tiles);
    for (int64_t i = short_tiles; i < tiles; ++i, top += kStripRows) {
      Multiply(top, IndicesBelow<kStripRows>());
    }
    if constexpr (kVectors > 1) {
      for (; top < job_.pixel_count; top += kStripRows - 1) {
        Multiply(top, IndicesBelow<kStripRows - 1>());
      }
    }
  }

 private:
  static SJ_INLINE Vector Load(const char* from) {
    return LoadLanes<Word>(reinterpret_cast<const Word*>(from));
  }

  // Calls visit(where they are) for each kStep positions of the stretch.
  template <int kStep, typename Visit>
  SJ_INLINE void ForEachStep(const char* filters, Visit visit) const {
    for (int64_t r = 0; r < job_.run_count; ++r) {
      const TapRun run = job_.runs[r];
#pragma unroll 1
      for (int64_t k = run.filter; k < run.filter + run.length; k += kStep) {
        visit(filters + k * kPositionBytes);
      }
    }
  }

  // Makes up for bytes that are not distances from their zero point.
  SJ_INLINE Vector Correction(const char* filters) const {
    Vector sums = {};
    ForEachStep<kFilterQuad>(filters, [&](const char* quads) {
      sums = M::Step(0x01010101, Load(quads), sums);
    });
    return sums * -static_cast<Word>(M::Padding(M::InputZero(job_.zeros)));
  }

  // Copies a vector's columns to the job's room, which then stands for them.
  SJ_INLINE void Widen(int v, int64_t column) {
    Vector* to = static_cast<Vector*>(job_.room) + v;
    const char* const from = filters_[v];
    filters_[v] = reinterpret_cast<const char*>(to);
    if constexpr (M::kOfFloats) {
      ForEachStep<1>(from, [&](const char* floats) {
        *to = WidenLanes<Word, M::kLanes>(
            reinterpret_cast<const Filter*>(floats));
        to += kVectors;
      });
    } else {
      const Vector zeros =
          FilterZeros<C, M::kLanes>(job_.zeros, column, job_.columns.end);
      const auto pair = [zeros](Vector low, Vector high) {
        return ((low - zeros) & 0xffff) | (high - zeros) << 16;
      };
      ForEachStep<kFilterQuad>(from, [&](const char* quads) {
        const Vector words = Load(quads);
        to[0] = pair(ByteOf<Filter, 0>(words), ByteOf<Filter, 1>(words));
        to[kVectors] = pair(ByteOf<Filter, 2>(words), ByteOf<Filter, 3>(words));
        to += 2 * kVectors;
      });
    }
  }

  // The tiles between them ask for the same stretch of the columns from `side`
  // on.
  SJ_INLINE void AimAhead(int64_t side) {
    if (job_.run_count == 0) return;
    int64_t end = 0;
    int64_t rounds = 0;
    for (int64_t r = 0; r < job_.run_count; ++r) {
      const TapRun& run = job_.runs[r];
      end = Max(end, run.filter + run.length);
      rounds += run.length / (kRoundSteps * M::kWordPositions);
    }
    ahead_ = FiltersAfter<C>(job_, side);
    rounds *= CeilDiv<int64_t>(job_.pixel_count, kStripRows);
    ahead_step_ = Min<int64_t>(
        CeilDiv(Max<int64_t>(end - LowestPosition(job_), 0) * kPositionBytes,
                Max<int64_t>(rounds, 1)),
        kLineBytes);
  }

  template <int... kRow>
  SJ_OUTLINE void Multiply(int64_t top, Indices<kRow...> /*rows*/) {
    constexpr int kRows = sizeof...(kRow);
    for (int r = 0; r < job_.result_count; ++r) {
      const ResultRows rows = job_.results[r];
      (Prefetch(rows.address + side_ * rows.column_step +
                (top + kRow) * rows.row_step),
       ...);
    }
    const auto* const patch =
        static_cast<const typename M::Factor*>(job_.patch) + job_.offset;
    Vector lows[kRows] = {(void(kRow), starts_[0])...};
    Vector highs[kRows] = {(void(kRow), starts_[kVectors - 1])...};
    uint64_t ahead = ahead_;
    const char* first = filters_[0];
    const int64_t to_second =
        M::kReadsPanels ? filters_[kVectors - 1] - first : sizeof(Vector);
    for (int64_t r = 0; r < job_.run_count; ++r) {
      const TapRun run = job_.runs[r];
      if constexpr (M::kReadsPanels)
        first = filters_[0] + run.filter * kPositionBytes;
      const char* const pixels[kRows] = {reinterpret_cast<const char*>(
          patch + job_.pixels[top + kRow] + run.patch)...};
      const auto step = [&](int64_t at, const char* filters) {
        const Vector low = Load(filters);
        const Vector high = kVectors > 1 ? Load(filters + to_second) : low;
        const auto add = [&](int row) {
          Word word;
          __builtin_memcpy(&word, pixels[row] + at, sizeof(word));
          lows[row] = M::Step(word, low, lows[row]);
          if constexpr (kVectors > 1)
            highs[row] = M::Step(word, high, highs[row]);
        };
        (add(kRow), ...);
      };
      const int64_t bytes = run.length * sizeof(typename M::Factor);
      constexpr int64_t kRoundBytes = kRoundSteps * sizeof(Word);
      int64_t at = 0;
      for (; at + kRoundBytes <= bytes; at += kRoundBytes) {
        Prefetch(ahead);
        if constexpr (kPanels > 1) Prefetch(ahead + job_.panel_bytes);
        ahead += ahead_step_;
#pragma unroll
        for (int i = 0; i < kRoundSteps; ++i) {
          step(at + i * sizeof(Word), first + i * kWordBytes);
        }
        first += kRoundSteps * kWordBytes;
      }
#pragma unroll 1
      for (; at < bytes; at += sizeof(Word), first += kWordBytes)
        step(at, first);
    }
    ahead_ = ahead;

    const int64_t pitch = job_.pitch;
    Word* const sums = sums_ + top * pitch;
    if (job_.adds) {
      ((lows[kRow] += LoadLanes<Word>(sums + kRow * pitch)), ...);
      if constexpr (kVectors > 1) {
        ((highs[kRow] += LoadLanes<Word>(sums + kRow * pitch + M::kLanes)),
         ...);
      }
    }
    (StoreLanes(sums + kRow * pitch, lows[kRow]), ...);
    if constexpr (kVectors > 1) {
      (StoreLanes(sums + kRow * pitch + M::kLanes, highs[kRow]), ...);
    }
  }

  Vector starts_[kVectors] = {};
  const PatchJob& job_;
  int64_t side_;
  Word* sums_;
  const char* filters_[kVectors];
  uint64_t ahead_ = 0;
  int64_t ahead_step_ = 0;
};

}  // namespace sj::kernel::convolution

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_TILES_H_
