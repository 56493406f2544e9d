// Multiplies a patch of bytes by a few columns of filters, on a processor whose
// fastest step adds pairs of products in 16 bits. Two large ones overflow
// those.
//
// So it goes by the weights, which are mostly small. A piece of 16 positions
// stays in registers while all pixels pass by, and as many of its steps share
// 16 bits as no input could overflow. If not even one may, the piece is
// multiplied twice, as its low four bits and as the rest. The weights decide
// only the speed.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PIECES_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PIECES_H_

#include "templates/cpu/convolution/method.h"
#include "templates/cpu/product/strip.h"

namespace sj::kernel::convolution {

template <typename C, int kVectors>
class ColumnPieces {
  using M = Method<C>;
  using Words = Lanes<uint32_t, kVectors * M::kLanes>;

  static constexpr int kQuads = 4;
  static constexpr int kPositions = kQuads * kFilterQuad;
  static constexpr int kQuadBytes = kFilterQuad * kFilterColumns;
  static constexpr uint32_t kByteOnes = 0x01010101;
  static constexpr uint32_t kShortOnes = 0x00010001;

 public:
  SJ_INLINE ColumnPieces(const PatchJob& job, int64_t side)
      : job_(job),
        side_(side),
        first_(FiltersOf<C>(job, side)),
        second_(FiltersOf<C>(job, side + (kVectors - 1) * M::kLanes)),
        totals_(static_cast<uint32_t*>(job.room)) {}

  SJ_INLINE void Run() const {
    Fill<uint32_t>(totals_, 0, job_.pixel_count * kVectors * M::kLanes);
    const uint64_t next = FiltersAfter<C>(job_, side_ + kVectors * M::kLanes);
    const int64_t start = job_.run_count > 0 ? LowestPosition(job_) : 0;
    Words column_sums = {};
    for (int64_t r = 0; r < job_.run_count; ++r) {
      const TapRun run = job_.runs[r];
      for (int64_t k = 0; k < run.length; k += kPositions) {
        // Past the run's end, the patch's next bytes meet zeros.
        Piece piece = {.offset = job_.offset + run.patch + k};
#pragma unroll
        for (int q = 0; q < kQuads; ++q) {
          if (k + q * kFilterQuad >= run.length) break;
          const int64_t at = (run.filter + k) * kFilterColumns + q * kQuadBytes;
          piece.quads[q] = Load(at);
          Prefetch(next + at - start * kFilterColumns);
        }
        column_sums += AddPiece(piece);
      }
    }
    Store(column_sums * -uint32_t{M::Padding(M::InputZero(job_.zeros))});
  }

 private:
  struct Piece {
    Words quads[kQuads];
    int64_t offset;  // In the patch.
  };

  // What a 16-bit sum has of the positive weights, and of all of them.
  struct Reach {
    SJ_INLINE Reach operator+(const Reach& other) const {
      return {up + other.up, all + other.all};
    }
    // The larger of what they add and what they take away.
    SJ_INLINE auto Size() const {
      return __builtin_elementwise_max(up, up - all);
    }

    Lanes<int16_t, sizeof(Words) / 2> up;
    Lanes<int16_t, sizeof(Words) / 2> all;
  };

  SJ_INLINE Words Load(int64_t at) const {
    const auto vector = [at](const char* filters) {
      return LoadLanes<uint32_t>(
          reinterpret_cast<const uint32_t*>(filters + at));
    };
    if constexpr (kVectors == 1) {
      return vector(first_);
    } else {
      Words words;
      words.lo = vector(first_);
      words.hi = vector(second_);
      return words;
    }
  }

  static SJ_INLINE Reach ReachOf(Words quad) {
    const auto bytes = AsLanesOf<int8_t>(quad);
    const auto pairs = [](auto weights) {
      return AsLanesOf<int16_t>(
          DotNibbles::Step(Words(kByteOnes), BitCast<Words>(weights), Words()));
    };
    return {pairs(__builtin_elementwise_max(bytes, decltype(bytes)())),
            pairs(bytes)};
  }

  // 128 times the greatest u8 fits an i16.
  template <typename... Reaches>
  static SJ_INLINE bool Fit(const Reach& first, const Reaches&... others) {
    auto size = first.Size();
    ((size = __builtin_elementwise_max(size, others.Size())), ...);
    return __builtin_reduce_max(size) <= 128;
  }

  // Returns the sum of each column's weights.
  SJ_INLINE Words AddPiece(const Piece& piece) const {
    const Reach a = ReachOf(piece.quads[0]);
    const Reach b = ReachOf(piece.quads[1]);
    const Reach c = ReachOf(piece.quads[2]);
    const Reach d = ReachOf(piece.quads[3]);
    const Reach whole = a + b + c + d;
    if (Fit(whole)) {
      AddToPixels<4>(piece, kShortOnes);
    } else if (Fit(a + b, c + d)) {
      AddToPixels<2>(piece, kShortOnes);
    } else if (Fit(a, b, c, d)) {
      AddToPixels<1>(piece, kShortOnes);
    } else {
      Piece low = piece;
      Piece high = piece;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        low.quads[q] &= 15 * kByteOnes;
        high.quads[q] = BitCast<Words>(AsLanesOf<int8_t>(high.quads[q]) >> 4);
      }
      AddToPixels<4>(low, kShortOnes);
      AddToPixels<4>(high, 16 * kShortOnes);
    }
    return DotShorts::Step(BitCast<Words>(whole.all), Words(kShortOnes),
                           Words());
  }

  // `weight` is what its sums count for, as an i16 in each half.
  template <int kTogether>
  SJ_OUTLINE void AddToPixels(const Piece& given, uint32_t weight) const {
    const Piece piece = given;  // Which no store can change.
    const char* const patch =
        static_cast<const char*>(job_.patch) + piece.offset;
    const int64_t* const end = job_.pixels + job_.pixel_count;
    uint32_t* totals = totals_;
#pragma unroll 2
    for (const int64_t* pixel = job_.pixels; pixel < end;
         ++pixel, totals += kVectors * M::kLanes) {
      const char* const inputs = patch + *pixel;
      Words sums = LoadLanes<uint32_t, kVectors * M::kLanes>(totals);
      Words shorts = {};
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        uint32_t quad;
        __builtin_memcpy(&quad, inputs + q * kFilterQuad, sizeof(quad));
        shorts = DotNibbles::Step(Words(quad), piece.quads[q], shorts);
        if ((q + 1) % kTogether != 0) continue;
        sums = DotShorts::Step(shorts, Words(weight), sums);
        shorts = Words();
      }
      StoreLanes(totals, sums);
    }
  }

  SJ_INLINE void Store(Words correction) const {
    constexpr int kColumns = kVectors * M::kLanes;
    const int64_t pitch = job_.pitch;
    const bool adds = job_.adds;
    uint32_t* const sums = SumsOf<C>(job_, side_);
    for (int64_t i = 0, count = job_.pixel_count; i < count; ++i) {
      Words row =
          LoadLanes<uint32_t, kColumns>(totals_ + i * kColumns) + correction;
      if (adds) row += LoadLanes<uint32_t, kColumns>(sums + i * pitch);
      StoreLanes(sums + i * pitch, row);
    }
  }

  const PatchJob& job_;
  int64_t side_;
  const char* first_;
  const char* second_;
  uint32_t* totals_;  // Side by side, so that they stay in the nearest cache.
};

}  // namespace sj::kernel::convolution

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PIECES_H_
