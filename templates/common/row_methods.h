// What each operator on rows computes, for every device.
//
// A method's Finish makes an element of the result from a Total, the length of
// a row and the method's parameters. Besides that, a reduction has Reduce, and
// a normalisation has:
//
//   Measure(row)         The Statistics of a row, or of a segment of one.
//   Merge(segments)      Makes each segment's Statistics true of its whole row.
//   Normalize(row, ...)  After Measure, turns the elements into Totals to
//   Finish.
//
// A device's `row` has Element, length(), Fold<Reduce>(f), which combines f of
// each element, and Update(f), which replaces each element. Fold's f may be
// given a vector of elements.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_

#include "templates/common/exp.h"
#include "templates/common/math.h"
#include "templates/common/multiply_add.h"
#include "templates/common/reductions.h"
#include "templates/common/row_args.h"

namespace sj::kernel {

struct RowSum {
  using Reduce = Sum;
  // A sum starts from -0, but that of nothing is +0.
  template <typename T>
  static SJ_INLINE T Finish(T total, T /*length*/) {
    return Add(total, T{0});
  }
};

struct RowMean {
  using Reduce = Sum;
  template <typename T>
  static SJ_INLINE T Finish(T total, T length) {
    return RowSum::Finish(total, length) / length;
  }
};

struct RowMax {
  using Reduce = Maximum;
  template <typename T>
  static SJ_INLINE T Finish(T total, T /*length*/) {
    return total;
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

struct RowSoftmax {
  template <typename Row, typename T = typename Row::Element>
  static SJ_INLINE Statistics<T> Measure(Row& row) {
    // With a finite center, a segment that is all -inf adds 0 to its row's sum.
    // A NaN reaches the result by way of that sum.
    const T center = row.template Fold<AtLeastFinite>([](auto x) { return x; });
    row.Update([=](T x) { return ExpOfNonPositive(x - center); });
    return {center, 0, row.template Fold<Sum>([](auto x) { return x; })};
  }

  template <typename T>
  static SJ_INLINE void Merge(Segments<T> segments) {
    double center = Lowest<double>();
    for (const auto& own : segments) center = Max<double>(center, own.center);
    double sum = 0;
    for (const auto& own : segments) {
      sum += own.spread * ExpOfNonPositive(own.center - center);
    }
    for (auto& own : segments) {
      own.spread = static_cast<T>(sum / ExpOfNonPositive(own.center - center));
    }
  }

  template <typename Row, typename T>
  static SJ_INLINE void Normalize(Row& row, Statistics<T> own, T /*epsilon*/) {
    const T scale = 1 / own.spread;
    row.Update([=](T x) { return x * scale; });
  }

  template <typename T>
  static SJ_INLINE T Finish(T value, T /*length*/) {
    return value;
  }
};

// The corrected two-pass algorithm: the center is the mean but for rounding,
// and the mean of the deviations from it is what that rounding lost.
struct RowLayerNorm {
  template <typename Row, typename T = typename Row::Element>
  static SJ_INLINE Statistics<T> Measure(Row& row) {
    const auto mean = [&row](auto f) {
      return row.template Fold<Sum>(f) / row.length();
    };
    const T center = mean([](auto x) { return x; });
    const T offset = mean([=](auto x) { return x - center; });
    const T square = mean([=](auto x) { return (x - center) * (x - center); });
    return {center, offset, Max(square - offset * offset, T{0})};
  }

  template <typename T>
  static SJ_INLINE void Merge(Segments<T> segments) {
    // Means are counted from here, which keeps the offsets' digits.
    const double origin = segments.begin()->center;
    const auto own_mean = [=](const Statistics<T>& own) {
      return own.center - origin + own.offset;
    };
    const double mean = segments.MeanOf(own_mean);
    const double variance = segments.MeanOf([&](const Statistics<T>& own) {
      return own.spread + (own_mean(own) - mean) * (own_mean(own) - mean);
    });
    for (auto& own : segments) {
      own.offset = static_cast<T>(mean - (own.center - origin));
      own.spread = static_cast<T>(variance);
    }
  }

  template <typename Row, typename T>
  static SJ_INLINE void Normalize(Row& row, Statistics<T> own, T epsilon) {
    const T scale = 1 / Sqrt(own.spread + epsilon);
    row.Update([=](T x) { return (x - own.center - own.offset) * scale; });
  }

  template <typename T>
  static SJ_INLINE T Finish(T value, T /*length*/, T weight, T bias) {
    return MultiplyAdd(value, weight, bias);
  }
};

struct RowRmsNorm {
  template <typename Row, typename T = typename Row::Element>
  static SJ_INLINE Statistics<T> Measure(Row& row) {
    const T sum = row.template Fold<Sum>([](auto x) { return x * x; });
    return {0, 0, sum / row.length()};
  }

  template <typename T>
  static SJ_INLINE void Merge(Segments<T> segments) {
    const double square =
        segments.MeanOf([](const Statistics<T>& own) { return own.spread; });
    for (auto& own : segments) own.spread = static_cast<T>(square);
  }

  template <typename Row, typename T>
  static SJ_INLINE void Normalize(Row& row, Statistics<T> own, T epsilon) {
    const T scale = 1 / Sqrt(own.spread + epsilon);
    row.Update([=](T x) { return x * scale; });
  }

  template <typename T>
  static SJ_INLINE T Finish(T value, T /*length*/, T weight) {
    return value * weight;
  }
};

// A Total as the epilogue takes it.
template <typename C, typename T, typename... Parameters>
SJ_INLINE typename C::Value FinishTotal(T total, T length,
                                        Parameters... parameters) {
  return Convert<typename C::Value>(
      C::Method::Finish(total, length, Convert<T>(parameters)...));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_
