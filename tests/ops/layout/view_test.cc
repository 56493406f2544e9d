// reshape, transpose, slice and expand.

#include <algorithm>
#include <climits>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Case Reshaped(const Array& input, const Shape& asked, const Shape& shape) {
  return {{"reshape", {{"input", input}, {"shape", asked}}},
          input.Gather(shape, RowMajorStrides(shape))};
}

Case Transposed(const Array& input, const Shape& dims) {
  Shape shape;
  Shape strides;
  for (const int64_t d : dims) {
    const int64_t from = (d + input.rank()) % input.rank();
    shape.push_back(input.shape()[from]);
    strides.push_back(RowMajorStrides(input.shape())[from]);
  }
  return {{"transpose", {{"input", input}, {"dims", dims}}},
          input.Gather(shape, strides)};
}

// Of the columns of a matrix.
Case Sliced(const Array& input, int64_t start, int64_t end, int64_t step) {
  const int64_t size = input.shape()[1];
  const auto place = [&](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + size : position,
                               step < 0 ? -1 : 0, step < 0 ? size - 1 : size);
  };
  Shape columns;
  const int64_t stride = std::clamp(step, -size - 1, size + 1);
  for (int64_t i = place(start); step > 0 ? i < place(end) : i > place(end);
       i += stride) {
    columns.push_back(i);
  }
  const int64_t count = std::ssize(columns);
  Array result(input.dtype(), {input.shape()[0], count});
  for (int64_t i = 0; i < result.size(); ++i) {
    result.Set(i, input[i / count * size + columns[i % count]]);
  }
  return {{"slice",
           {{"input", input},
            {"dim", int64_t{-1}},
            {"start", start},
            {"end", end},
            {"step", step}}},
          result};
}

Case Expanded(const Array& input, const Shape& asked, const Shape& shape) {
  return {{"expand", {{"input", input}, {"shape", asked}}},
          input.Expand(shape)};
}

TEST(Reshape, SplitsAndMergesDimsInEveryLayout) {
  Random random(1);
  const Array input = random.Integers(kF32, {4, 1, 6}, -99, 99);
  ExpectEager(Reshaped(input, {-1}, {24}));
  ExpectEager(Reshaped(input, {2, 2, -1, 2}, {2, 2, 3, 2}));
  ExpectEager(Reshaped(input, {3, 8}, {3, 8}));
  ExpectEager(Reshaped(Array(kF32, {1, 1}, {7}), {}, {}));
  ExpectEager(Reshaped(Array(kF32, {}, {7}), {1, -1}, {1, 1}));
  ExpectEager(Reshaped(Array(kF32, {0, 3}), {5, -1}, {5, 0}));
  ExpectOverlapRules(Reshaped(input, {6, 4}, {6, 4}));
  ExpectPlans({"[N,6]"}, [&](int64_t n) {
    return Reshaped(random.Integers(kF32, {n, 6}, 0, 99), {-1, 2, 3},
                    {n, 2, 3});
  });
}

TEST(Reshape, RefusesAShapeThatDoesNotFit) {
  const Array input(kF32, {2, 3});
  const auto call = [&](const Array& from, const Shape& shape) {
    return Invocation{"reshape", {{"input", from}, {"shape", shape}}};
  };
  ExpectRefused(call(input, {4, -1}), SJ_ERROR_SHAPE,
                {"6 elements", "holds 4"});
  ExpectRefused(call(input, {-1, -1}), SJ_ERROR_SHAPE, {"dim 1 (-1)"});
  ExpectRefused(call(input, {INT64_MIN}), SJ_ERROR_SHAPE, {"reshape"});
  ExpectRefused(call(Array(kF32, {0}), {0, -1}), SJ_ERROR_SHAPE, {"-1 cannot"});
}

TEST(Transpose, TakesEveryOrderAndDType) {
  Random random(2);
  const Array input = random.Integers(kF32, {2, 3, 5}, -99, 99);
  Shape dims = {0, 1, 2};
  do {
    ExpectEager(Transposed(input, dims));
  } while (std::ranges::next_permutation(dims).found);
  for (const DType dtype : Sweep(kAllDTypes)) {
    ExpectEager(Transposed(random.Integers(dtype, {33, 17}, 0, 1), {-1, 0}));
  }
  ExpectFarOffsets(Transposed(random.Integers(kU8, {3, 5}, 0, 99), {1, 0}));
  ExpectRefused({"transpose", {{"input", input}, {"dims", Shape{0, 1, 1}}}},
                SJ_ERROR_VALUE, {"each of the input's 3 dims once"});
}

TEST(Slice, FollowsPython) {
  Random random(3);
  const Array input = random.Integers(kF32, {2, 5}, -99, 99);
  for (const int64_t step : Shape{1, 2, -1, -3, INT64_MAX, INT64_MIN}) {
    for (const int64_t start :
         Shape{INT64_MIN, -6, -2, 0, 1, 5, INT64_MAX - 1, INT64_MAX}) {
      for (const int64_t end :
           Shape{INT64_MIN, 1 - INT64_MAX, -5, -1, 0, 3, 9, INT64_MAX}) {
        SCOPED_TRACE(testing::Message() << start << ":" << end << ":" << step);
        ExpectEager(Sliced(input, start, end, step), {Layout::kReversed});
      }
    }
  }
  ExpectPlans({"[3,N]"}, [&](int64_t n) {
    return Sliced(random.Integers(kF32, {3, n}, 0, 99), -2, 0, -2);
  });
  Invocation no_step = Sliced(input, 0, 1, 1).call;
  no_step.arguments.back().second = int64_t{0};
  ExpectRefused(no_step, SJ_ERROR_VALUE, {"step must not be 0"});
}

TEST(Expand, RepeatsDimsOfSizeOne) {
  Random random(4);
  const Array input = random.Integers(kF32, {3, 1}, -99, 99);
  ExpectEager(Expanded(input, {2, -1, 4}, {2, 3, 4}));
  ExpectEager(Expanded(input, {3, 0}, {3, 0}));
  ExpectEager(Expanded(Array(kF32, {}, {7}), {5}, {5}));
  ExpectRefused({"expand", {{"input", input}, {"shape", Shape{4, 4}}}},
                SJ_ERROR_SHAPE, {"input dim 0 (3)", "(4)"});
  ExpectRefused({"expand", {{"input", input}, {"shape", Shape{-1, 3, 1}}}},
                SJ_ERROR_SHAPE, {"dim 0 (-1)"});
}

}  // namespace
}  // namespace shapejit::conformance
