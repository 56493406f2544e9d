// What each operator on rows computes, for every device.
//
// A method's Finish makes an element of the result from a Total, the length of
// a row and the method's parameters. Besides that, a reduction has Reduce, and
// a normalisation has:
//
//   Measure(rows)         Finds the Statistics of rows, or of a segment of one.
//   Merge(segments)       Makes each segment's Statistics true of its whole
//   row. Normalize(rows, eps)  After Measure, turns the elements into Totals.
//
// A device's `rows` hold elements and Statistics, and make passes over them:
//
//   ForEach(f)    Calls f(row, its Statistics). A row has Fold<Reduce>(term)
//   and
//                 length(); `term` takes an element or a vector of them.
//   Update(make)  Replaces each element x by make(its row's Statistics)(x).
//   Apply(f)      Replaces each element x by f(x).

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

// A term for Fold.
struct Itself {
  template <typename V>
  SJ_INLINE V operator()(V x) const {
    return x;
  }
};

struct RowSoftmax {
  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Measure(Rows& rows) {
    // With a finite center, a segment that is all -inf adds 0 to its row's sum.
    // A NaN reaches the result by way of that sum.
    rows.ForEach([](const auto& row, Statistics<T>& own) {
      own.center = row.template Fold<AtLeastFinite>(Itself());
    });
    rows.Update(
        [](Statistics<T> own) { return [=](T x) { return x - own.center; }; });
    rows.Apply([](T x) { return ExpOfNonPositive(x); });
    rows.ForEach([](const auto& row, Statistics<T>& own) {
      own.spread = row.template Fold<Sum>(Itself());
    });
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

  template <typename Rows, typename T>
  static SJ_INLINE void Normalize(Rows& rows, T /*epsilon*/) {
    rows.Update([](Statistics<T> own) {
      return [scale = 1 / own.spread](T x) { return x * scale; };
    });
  }

  template <typename T>
  static SJ_INLINE T Finish(T value, T /*length*/) {
    return value;
  }
};

// The corrected two-pass algorithm: the center is the mean but for rounding,
// and the mean of the deviations from it is what that rounding lost.
struct RowLayerNorm {
  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Measure(Rows& rows) {
    rows.ForEach([](const auto& row, Statistics<T>& own) {
      own.center = row.template Fold<Sum>(Itself()) / row.length();
    });
    rows.ForEach([](const auto& row, Statistics<T>& own) {
      const auto deviation = [center = own.center](auto x) {
        return x - center;
      };
      const auto square = [=](auto x) { return deviation(x) * deviation(x); };
      const T sum = row.template Fold<Sum>(deviation);
      const T squares = row.template Fold<Sum>(square);
      own.offset = sum / row.length();
      own.spread = Max(squares / row.length() - own.offset * own.offset, T{0});
    });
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

  template <typename Rows, typename T>
  static SJ_INLINE void Normalize(Rows& rows, T epsilon) {
    rows.Update([=](Statistics<T> own) {
      const T scale = 1 / Sqrt(own.spread + epsilon);
      return [=](T x) { return (x - own.center - own.offset) * scale; };
    });
  }

  template <typename T>
  static SJ_INLINE T Finish(T value, T /*length*/, T weight, T bias) {
    return MultiplyAdd(value, weight, bias);
  }
};

struct RowRmsNorm {
  template <typename Rows, typename T = typename Rows::Element>
  static SJ_INLINE void Measure(Rows& rows) {
    rows.ForEach([](const auto& row, Statistics<T>& own) {
      const T squares = row.template Fold<Sum>([](auto x) { return x * x; });
      own.spread = squares / row.length();
    });
  }

  template <typename T>
  static SJ_INLINE void Merge(Segments<T> segments) {
    const double square =
        segments.MeanOf([](const Statistics<T>& own) { return own.spread; });
    for (auto& own : segments) own.spread = static_cast<T>(square);
  }

  template <typename Rows, typename T>
  static SJ_INLINE void Normalize(Rows& rows, T epsilon) {
    rows.Update([=](Statistics<T> own) {
      const T scale = 1 / Sqrt(own.spread + epsilon);
      return [=](T x) { return x * scale; };
    });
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
