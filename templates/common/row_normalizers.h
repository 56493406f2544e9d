// What softmax, layer_norm and rms_norm compute, for every device. Besides the
// Finish of row_methods.h, each method has:
//
//   Measure(rows, eps)    Finds the Statistics of rows, or of a segment of
//   each. Merge(segments, eps)  Gives those of a whole row from its segments'.
//   Adjust(own, x)        What Prepare makes of an element. If kExponentiates,
//                         it goes on to take the exponential.
//   Factor(own)           Statistics::factor, from the others.
//   Normalize(own, x)     Makes a prepared element a Total.
//
// `own` is the Statistics of the row of `x`, and both may be of vectors. A
// device's `rows` have elements, Statistics and a length(), and make passes:
//
//   Fold<Folds...>()  Sets a statistic of each row for each of the Folds.
//   Prepare()         Replaces each element, at most once.
//   ForEach(f)        Calls f on each row's Statistics.
//   Any(f)            Whether f is true of some row's.
//
// No row's result depends on which others it shares `rows` with.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROW_NORMALIZERS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROW_NORMALIZERS_H_

#include "templates/common/exp.h"
#include "templates/common/math.h"
#include "templates/common/multiply_add.h"
#include "templates/common/reductions.h"
#include "templates/common/row_args.h"

namespace sj::kernel {

enum class Statistic : uint8_t { kCenter, kOffset, kSpread };

// A fold combines Term(own, x) of a row's elements, and puts that Into(own).
template <typename Reduction, Statistic kInto>
struct FoldOfElements {
  using Reduce = Reduction;
  static constexpr Statistic kStatistic = kInto;

  template <typename S>
  static SJ_INLINE auto& Into(S& own) {
    if constexpr (kInto == Statistic::kCenter) {
      return own.center;
    } else if constexpr (kInto == Statistic::kOffset) {
      return own.offset;
    } else {
      return own.spread;
    }
  }
  template <typename S, typename V>
  static SJ_INLINE V Term(const S& /*own*/, V x) {
    return x;
  }
};

struct FoldOfSquares : FoldOfElements<Sum, Statistic::kSpread> {
  template <typename S, typename V>
  static SJ_INLINE V Term(const S& /*own*/, V x) {
    return x * x;
  }
};

struct FoldOfDeviations : FoldOfElements<Sum, Statistic::kOffset> {
  template <typename S, typename V>
  static SJ_INLINE V Term(const S& own, V x) {
    return x - own.center;
  }
};

struct FoldOfSquaredDeviations : FoldOfElements<Sum, Statistic::kSpread> {
  template <typename S, typename V>
  static SJ_INLINE V Term(const S& own, V x) {
    return (x - own.center) * (x - own.center);
  }
};

// The Statistics of one row's segments.
template <typename T>
class Segments {
 public:
  SJ_INLINE Segments(const RowArgs& args, int64_t row)
      : tiling_(args.tiling),
        first_(static_cast<Statistics<T>*>(args.partials) +
               row * tiling_.tiles.length) {}

  SJ_INLINE Statistics<T>* begin() const { return first_; }
  SJ_INLINE Statistics<T>* end() const { return first_ + tiling_.tiles.length; }

  // The mean over the row's elements of f(the Statistics of their segment).
  template <typename Function>
  SJ_INLINE double MeanOf(Function f) const {
    double sum = 0;
    int64_t left = tiling_.whole.length;
    for (const Statistics<T>& segment : *this) {
      sum += f(segment) * static_cast<double>(Min(left, tiling_.tile.length));
      left -= tiling_.tile.length;
    }
    return sum / static_cast<double>(tiling_.whole.length);
  }

 private:
  const Tiling& tiling_;
  Statistics<T>* first_;
};

// Leaves the Statistics of a whole row in the place of its first segment's.
template <typename C>
SJ_INLINE void MergeRow(const RowArgs& args, int64_t row) {
  const Segments<typename C::Total> segments(args, row);
  *segments.begin() = C::Method::Merge(segments, args.epsilon);
}

struct RowSoftmax {
  static constexpr bool kExponentiates = true;

  template <typename Rows>
  static SJ_INLINE void Measure(Rows& rows, double /*epsilon*/) {
    // With a finite center, a segment that is all -inf adds 0 to its row's sum.
    // A NaN reaches the result by way of that sum.
    rows.template Fold<FoldOfElements<AtLeastFinite, Statistic::kCenter>>();
    rows.Prepare();
    rows.template Fold<FoldOfElements<Sum, Statistic::kSpread>>();
  }

  template <typename T>
  static SJ_INLINE Statistics<T> Merge(Segments<T> segments,
                                       double /*epsilon*/) {
    Statistics<T> row = *segments.begin();
    for (const auto& own : segments) row.center = Max(row.center, own.center);
    double sum = 0;
    for (const auto& own : segments) {
      sum += own.spread * ExpOfNonPositive(double{own.center} - row.center);
    }
    row.spread = static_cast<T>(sum);
    return row;
  }

  template <typename S, typename V>
  static SJ_INLINE V Adjust(const S& own, V x) {
    return x - own.center;
  }
  template <typename T>
  static SJ_INLINE T Factor(const Statistics<T>& own) {
    return 1 / own.spread;
  }
  template <typename S, typename V>
  static SJ_INLINE V Normalize(const S& own, V x) {
    return x * own.factor;
  }
  template <typename T>
  static SJ_INLINE T Finish(T value) {
    return value;
  }
};

// What layer_norm and rms_norm share. A row is first measured as it is. Only if
// its squares have left the range of T is it scaled by a power of 2, which
// changes no digit, and measured again.
struct RowNorm {
  static constexpr bool kExponentiates = false;

  template <typename S, typename V>
  static SJ_INLINE V Adjust(const S& own, V x) {
    return x * own.scale;
  }
  template <typename T>
  static SJ_INLINE T Factor(const Statistics<T>& own) {
    return 1 / Sqrt(own.spread + own.epsilon);
  }

 protected:
  template <typename T>
  struct Limits {
    static constexpr bool kSingle = sizeof(T) == 4;
    static constexpr T kLeastNormal = kSingle ? 0x1p-126 : 0x1p-1022;
    // From here up, what underflow takes from a mean square does not matter.
    static constexpr T kLeastSpread = kSingle ? 0x1p-100 : 0x1p-960;
    // Elements round a center this large are equal, or spread more than that.
    static constexpr T kLargeCenter = kSingle ? 0x1p-19 : 0x1p-400;
    // Under these scales, no segment that needs one is out of range.
    static constexpr T kDown = kSingle ? 0x1p-80 : 0x1p-530;
    static constexpr T kUp = kSingle ? 0x1p96 : 0x1p600;
  };

  template <typename T>
  static SJ_INLINE T ScaleEpsilon(double epsilon, T scale) {
    const auto scaled = static_cast<T>(epsilon * scale * scale);
    // However small, it keeps a row of equal elements from 0 / 0.
    return epsilon > 0 && scaled == 0 ? T{Limits<T>::kLeastNormal} : scaled;
  }

  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void StartUnscaled(Rows& rows, double epsilon) {
    const T unscaled = ScaleEpsilon(epsilon, T{1});
    rows.ForEach([=](Statistics<T>& own) {
      own.scale = 1;
      own.epsilon = unscaled;
      own.center = own.offset = 0;
    });
  }

  // Whether squares overflowed, or may have lost digits that matter: by
  // underflow, or beside the square of a center's error.
  template <typename T>
  static SJ_INLINE bool IsDoubtful(const Statistics<T>& own) {
    const T total = own.spread + own.epsilon;
    return !(total >=
                 Max(own.offset * own.offset, T{Limits<T>::kLeastSpread}) &&
             total < Highest<T>());
  }

  template <typename Rows>
  static SJ_INLINE bool AnyDoubtful(const Rows& rows) {
    return rows.Any([](const auto& own) { return IsDoubtful(own); });
  }

  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Rescale(Rows& rows, double epsilon) {
    using Limit = Limits<T>;
    const T epsilon_down = ScaleEpsilon(epsilon, Limit::kDown);
    const T epsilon_up = ScaleEpsilon(epsilon, Limit::kUp);
    rows.ForEach([=](Statistics<T>& own) {
      if (!IsDoubtful(own)) return;
      const T total = own.spread + Abs(own.epsilon) + own.offset * own.offset;
      if (!(total < Highest<T>())) {
        own.scale = Limit::kDown;
        own.epsilon = epsilon_down;
      } else if (total < Limit::kLeastSpread &&
                 Abs(own.center) < Limit::kLargeCenter) {
        own.scale = Limit::kUp;
        own.epsilon = epsilon_up;
      }
    });
    rows.Prepare();
  }

  // Brings all the segments to the scale under which the largest of them, or
  // the root of `epsilon`, is near 1. Returns Statistics that have that scale.
  template <typename T>
  static SJ_INLINE Statistics<T> RescaleAlike(Segments<T> segments,
                                              double epsilon) {
    using Bits = Unsigned<sizeof(T)>;
    constexpr T kLeast = Limits<T>::kLeastNormal;
    T magnitude = Max(kLeast, static_cast<T>(Sqrt(Abs(epsilon))));
    for (const auto& own : segments) {
      magnitude =
          Max(magnitude, Max(Abs(own.center), Sqrt(own.spread)) / own.scale);
    }
    const Bits power =
        BitCast<Bits>(Min(magnitude, 1 / kLeast)) & BitCast<Bits>(Highest<T>());
    Statistics<T> row = {};
    row.scale = 1 / BitCast<T>(power);
    row.epsilon = ScaleEpsilon(epsilon, row.scale);
    for (auto& own : segments) {
      const T ratio = row.scale / own.scale;
      own.center *= ratio;
      own.offset *= ratio;
      own.spread = own.spread * ratio * ratio;
    }
    return row;
  }
};

// The corrected two-pass algorithm: the center is the mean but for rounding,
// and the mean of the deviations from it is what that rounding lost.
struct RowLayerNorm : RowNorm {
  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Measure(Rows& rows, double epsilon) {
    enum Attempt : uint8_t { kPlain, kRescaled, kRecentered };
    const T length = rows.length();
    StartUnscaled(rows, epsilon);
#pragma unroll 1
    for (int attempt = kPlain;; ++attempt) {
      if (attempt != kRecentered) {
        rows.template Fold<FoldOfElements<Sum, Statistic::kCenter>>();
      }
      rows.ForEach([=](Statistics<T>& own) {
        const T correction = IsDoubtful(own) ? own.offset : -T{0};
        own.center = attempt == kRecentered ? own.center + correction
                                            : own.center / length;
      });
      rows.template Fold<FoldOfDeviations, FoldOfSquaredDeviations>();
      rows.ForEach([=](Statistics<T>& own) {
        own.offset /= length;
        own.spread = Max(own.spread / length - own.offset * own.offset, T{0});
      });
      if (attempt == kRecentered || !AnyDoubtful(rows)) return;
      if (attempt == kPlain) Rescale(rows, epsilon);
    }
  }

  template <typename T>
  static SJ_INLINE Statistics<T> Merge(Segments<T> segments, double epsilon) {
    Statistics<T> row = RescaleAlike(segments, epsilon);
    // Means are counted from here, which keeps the offsets' digits.
    const double origin = segments.begin()->center;
    const auto own_mean = [=](const Statistics<T>& own) {
      return own.center - origin + own.offset;
    };
    const double mean = segments.MeanOf(own_mean);
    row.center = static_cast<T>(origin + mean);
    row.offset = static_cast<T>(mean - (row.center - origin));
    row.spread = static_cast<T>(segments.MeanOf([&](const Statistics<T>& own) {
      return own.spread + (own_mean(own) - mean) * (own_mean(own) - mean);
    }));
    return row;
  }

  template <typename S, typename V>
  static SJ_INLINE V Normalize(const S& own, V x) {
    return (x - own.center - own.offset) * own.factor;
  }
  template <typename T>
  static SJ_INLINE T Finish(T value, T weight, T bias) {
    return MultiplyAdd(value, weight, bias);
  }
};

struct RowRmsNorm : RowNorm {
  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Measure(Rows& rows, double epsilon) {
    const T length = rows.length();
    StartUnscaled(rows, epsilon);
#pragma unroll 1
    for (bool rescaled = false;; rescaled = true) {
      rows.template Fold<FoldOfSquares>();
      rows.ForEach([=](Statistics<T>& own) { own.spread /= length; });
      if (rescaled || !AnyDoubtful(rows)) return;
      Rescale(rows, epsilon);
    }
  }

  template <typename T>
  static SJ_INLINE Statistics<T> Merge(Segments<T> segments, double epsilon) {
    Statistics<T> row = RescaleAlike(segments, epsilon);
    row.spread = static_cast<T>(
        segments.MeanOf([](const Statistics<T>& own) { return own.spread; }));
    return row;
  }

  template <typename S, typename V>
  static SJ_INLINE V Normalize(const S& own, V x) {
    return x * own.factor;
  }
  template <typename T>
  static SJ_INLINE T Finish(T value, T weight) {
    return value * weight;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROW_NORMALIZERS_H_
