// What put_along_axis and scatter_reduce both mean.

#ifndef SHAPEJIT_TESTS_OPS_INDEX_SCATTER_REFERENCE_H_
#define SHAPEJIT_TESTS_OPS_INDEX_SCATTER_REFERENCE_H_

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {

inline const std::vector<std::string> kReductions = {"assign", "sum",  "prod",
                                                     "mean",   "amin", "amax"};

// Rounds down.
inline Number IntegerMean(const std::vector<Number>& terms) {
  __int128_t total = 0;
  for (const Number term : terms) total += static_cast<int64_t>(term);
  const auto count = std::ssize(terms);
  return static_cast<int64_t>(total / count - (total % count < 0 ? 1 : 0));
}

// Integer sums and products wrap at 64 bits.
inline Number ReduceCell(const std::string& reduce, DType dtype,
                         const std::vector<Number>& terms) {
  if (reduce == "assign") return terms.back();
  if (std::ranges::any_of(terms, [](Number x) { return std::isnan(x); })) {
    return kNan;
  }
  if (reduce == "amin") return std::ranges::min(terms);
  if (reduce == "amax") return std::ranges::max(terms);
  if (reduce == "mean" && !IsFloat(dtype)) return IntegerMean(terms);
  const bool product = reduce == "prod";
  Number total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    if (IsFloat(dtype)) {
      total = product ? total * terms[i] : total + terms[i];
    } else {
      const uint64_t a = static_cast<int64_t>(total);
      const uint64_t b = static_cast<int64_t>(terms[i]);
      total = static_cast<int64_t>(product ? a * b : a + b);
    }
  }
  return reduce == "mean" ? total / terms.size() : total;
}

// `indices` and `values` have one shape, and the rank of `input`.
inline Array Scatter(Array input, int64_t axis, const Array& indices,
                     const Array& values, const std::string& reduce,
                     bool include_self) {
  const Shape shape = input.rank() == 0 ? Shape{1} : input.shape();
  if (axis < 0) axis += std::ssize(shape);
  Shape strides = RowMajorStrides(shape);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const std::vector<int64_t> starts = Offsets(indices.shape(), strides);
  std::vector<std::vector<Number>> terms(input.size());
  for (int64_t p = 0; p < indices.size(); ++p) {
    const auto index = static_cast<int64_t>(indices[p]);
    const int64_t cell =
        starts[p] + (index < 0 ? index + shape[axis] : index) * axis_stride;
    if (include_self && terms[cell].empty()) terms[cell].push_back(input[cell]);
    terms[cell].push_back(values[p]);
  }
  for (int64_t cell = 0; cell < input.size(); ++cell) {
    if (terms[cell].empty()) continue;
    input.Set(cell, ReduceCell(reduce, input.dtype(), terms[cell]));
  }
  return input;
}

// The corner of `values` that indices of this shape use, without broadcasting.
inline Array Crop(const Array& values, const Shape& shape) {
  if (values.rank() == 0) return values.Expand(shape);
  return values.Gather(shape, RowMajorStrides(values.shape()));
}

// Of 0 and -0, either is the least and the greatest.
inline Tolerance ToleranceOf(const std::string& reduce) {
  return {.either_zero = reduce == "amin" || reduce == "amax"};
}

// Values whose reduction is the same in any order, if a cell gets few of them.
inline Array TermsFor(const std::string& reduce, DType dtype,
                      const Shape& shape, Random& random) {
  if (reduce == "prod" && IsFloat(dtype)) {
    return random.WithSpecials(
        random.Among(dtype, shape, {1, -1, 1, -1, 2, 0.5, -1.5}));
  }
  if (reduce == "sum" || reduce == "mean") {
    return random.WithSpecials(random.Addends(dtype, shape));
  }
  return random.Anything(dtype, shape);
}

}  // namespace shapejit::conformance

#endif  // SHAPEJIT_TESTS_OPS_INDEX_SCATTER_REFERENCE_H_
