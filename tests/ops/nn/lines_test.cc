#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// For each line along `dim`, in row-major order, where its elements are.
std::vector<Shape> LinesAlong(const Shape& shape, int64_t dim) {
  const Shape strides = RowMajorStrides(shape);
  Shape starts = shape;
  starts[dim] = 1;
  std::vector<Shape> lines;
  for (const int64_t start : Offsets(starts, strides)) {
    Shape& line = lines.emplace_back();
    for (int64_t i = 0; i < shape[dim]; ++i) {
      line.push_back(start + i * strides[dim]);
    }
  }
  return lines;
}

Case RunningSums(const Array& input, int64_t dim) {
  Array sums(IsFloat(input.dtype()) ? input.dtype() : kI64, input.shape());
  for (const Shape& line : LinesAlong(input.shape(), dim)) {
    Number total = 0;
    for (const int64_t at : line) sums.Set(at, total += input[at]);
  }
  return {{"cumsum", {{"input", input}, {"dim", dim}}}, sums};
}

struct Ranked {
  Array values;
  Array indices;
};

Ranked RankedAlong(const Array& input, int64_t k, int64_t dim, bool largest) {
  Shape shape = input.shape();
  shape[dim] = k;
  Ranked ranked = {{input.dtype(), shape}, {kI64, shape}};
  const auto less = [](Number a, Number b) {
    return !std::isnan(a) && (std::isnan(b) || a < b);
  };
  const std::vector<Shape> from = LinesAlong(input.shape(), dim);
  const std::vector<Shape> to = LinesAlong(shape, dim);
  for (size_t line = 0; line < from.size(); ++line) {
    const auto value = [&](int64_t i) { return input[from[line][i]]; };
    Shape order(from[line].size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
      return largest ? less(value(j), value(i)) : less(value(i), value(j));
    });
    for (int64_t i = 0; i < k; ++i) {
      ranked.values.Set(to[line][i], value(order[i]));
      ranked.indices.Set(to[line][i], order[i]);
    }
  }
  return ranked;
}

Case FirstLargest(const Array& input, int64_t dim) {
  return {{"argmax", {{"input", input}, {"dim", dim}, {"keepdim", true}}},
          RankedAlong(input, 1, dim, true).indices};
}

void ExpectTopk(const Array& input, int64_t k, int64_t dim, bool largest) {
  const Ranked expected = RankedAlong(input, k, dim, largest);
  for (const Layout layout : {Layout::kContiguous, Layout::kReversed}) {
    const Shape& shape = expected.values.shape();
    const Placed x(TestDevice(), input, layout, kPoisons[0]);
    const Placed values(TestDevice(), Array(input.dtype(), shape, {7}), layout,
                        kPoisons[0]);
    const Placed indices(TestDevice(), Array(kI64, shape, {-1}), layout,
                         kPoisons[0]);
    TestDevice().CallInto("topk", {x.view(), k, dim, largest},
                          {values.view(), indices.view()});
    EXPECT_EQ(Difference(values.Read().elements, expected.values), "");
    EXPECT_EQ(Difference(indices.Read().elements, expected.indices), "");
  }
}

TEST(Cumsum, AddsAlongEachDim) {
  Random random(1);
  for (const DType dtype : Sweep({kF32, kBool, kF16})) {
    for (const int64_t dim : {0, 1, 2}) {
      ExpectEager(RunningSums(random.Addends(dtype, {3, 5, 19}), dim));
    }
  }
  ExpectEager(RunningSums(random.Addends(kF32, {3, 600}), 0));
  ExpectEager(RunningSums(Array(kF32, {2, 0}), 1));
  ExpectEager(
      {{"cumsum", {{"input", Array(kF32, {}, {3})}, {"dim", int64_t{0}}}},
       Array(kF32, {}, {3})});
}

TEST(Cumsum, DoesNotStall) {
  ExpectEager(RunningSums(Vector(kF32, {0x1p24, 1, 1, 1, 1}), 0));
}

TEST(Argmax, FindsTheFirstOfTheLargest) {
  Random random(2);
  for (const DType dtype : Sweep({kF32, kI64, kBF16})) {
    for (const int64_t dim : {0, 1}) {
      ExpectEager(FirstLargest(random.Anything(dtype, {5, 131}), dim));
      ExpectEager(FirstLargest(random.Integers(dtype, {5, 200}, -90, -1), dim));
    }
  }
  ExpectEager(FirstLargest(Vector(kF32, {-kInf, -0.0, 0}), 0));
}

TEST(Argmax, DropsTheDimOrCountsAllElements) {
  const Array input(kF32, {2, 3}, {1, 8, 2, 3, 4, 9});
  ExpectEager({{"argmax", {{"input", input}, {"dim", int64_t{0}}}},
               Vector(kI64, {1, 0, 1})});
  ExpectEager({{"argmax", {{"input", input}}}, Array(kI64, {}, {5})});
  ExpectEager({{"argmax", {{"input", input}, {"keepdim", true}}},
               Array(kI64, {1, 1}, {5})});
  ExpectRefused({"argmax", {{"input", Array(kF32, {2, 0})}}}, SJ_ERROR_SHAPE,
                {"empty"});
}

TEST(Argmax, RunsInPlans) {
  ExpectPlans({"[3,N]"}, [](int64_t n) {
    return FirstLargest(Random(n).Fractions(kF32, {3, n}), 0);
  });
}

TEST(Topk, SortsTheBestAndKeepsTheOrderOfEquals) {
  Random random(3);
  for (const bool largest : {true, false}) {
    const DType dtype = largest ? kF32 : kF16;
    for (const int64_t k : {0, 1, 7, 150}) {
      ExpectTopk(random.Anything(dtype, {3, 150}), k, 1, largest);
      ExpectTopk(random.Integers(dtype, {300, 2}, -20, 20), k, 0, largest);
    }
  }
}

TEST(Topk, RefusesMoreThanThereAre) {
  for (const int64_t k : {-1, 4}) {
    const Placed x(TestDevice(), Array(kF32, {3}), Layout::kContiguous,
                   kPoisons[0]);
    ExpectError(SJ_ERROR_SHAPE, {"k ("},
                [&] { TestDevice().CallMany("topk", {x.view(), k}, 2); });
  }
}

}  // namespace
}  // namespace shapejit::conformance
