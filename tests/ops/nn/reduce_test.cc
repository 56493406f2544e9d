#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// With no `dims`, all are reduced.
Invocation CallReduce(const std::string& op, const Array& input,
                      const Shape& dims, bool keepdim = false) {
  Invocation call = {op, {{"input", input}, {"keepdim", keepdim}}};
  if (!dims.empty()) call.arguments.emplace_back("dim", dims);
  return call;
}

Number WrappingSum(Number a, Number b) {
  const auto bits = [](Number x) -> uint64_t {
    return static_cast<int64_t>(x);
  };
  return static_cast<int64_t>(bits(a) + bits(b));
}

Case Reduce(const std::string& op, const Array& input, const Shape& dims,
            bool keepdim = false) {
  Shape kept = input.shape();
  Shape shape;
  for (int d = 0; d < input.rank(); ++d) {
    const bool reduced = dims.empty() || std::ranges::count(dims, d) != 0 ||
                         std::ranges::count(dims, d - input.rank()) != 0;
    if (reduced) kept[d] = 1;
    if (!reduced || keepdim) shape.push_back(kept[d]);
  }
  Shape strides = RowMajorStrides(kept);
  for (int d = 0; d < input.rank(); ++d) strides[d] *= kept[d] == 1 ? 0 : 1;

  const bool wraps = op == "sum" && !IsFloat(input.dtype());
  Array result(wraps ? kI64 : input.dtype(), shape);
  std::vector<Number> totals(result.size(), op == "max" ? -kInf : 0);
  int64_t i = 0;
  for (const int64_t row : Offsets(input.shape(), strides)) {
    const Number x = input[i++];
    Number& total = totals[row];
    if (op != "max") {
      total = wraps ? WrappingSum(total, x) : total + x;
    } else if (std::isnan(x) || x > total) {
      total = x;
    }
  }
  for (i = 0; i < result.size(); ++i) {
    const int64_t divisor = op == "mean" ? input.size() / result.size() : 1;
    result.Set(i, totals[i] / divisor);
  }
  return {CallReduce(op, input, dims, keepdim),
          result,
          {.either_zero = op == "max"}};
}

TEST(Reduce, TakesEveryDType) {
  Random random(1);
  for (const DType dtype : Sweep(kAllDTypes)) {
    ExpectEager(Reduce("sum", random.Addends(dtype, {3, 37}), {1}));
    ExpectEager(Reduce("max", random.Anything(dtype, {9, 3}), {1}));
    if (!IsFloat(dtype)) continue;
    ExpectEager(Reduce("mean", random.Addends(dtype, {16, 5}), {0}));
  }
}

TEST(Reduce, TakesAnyDims) {
  Random random(2);
  const Array input = random.WithSpecials(random.Addends(kF32, {3, 2, 5, 4}));
  for (const Shape& dims :
       std::vector<Shape>{{}, {0}, {-2}, {3}, {2, 0}, {1, -1}, {0, 1, 2}}) {
    ExpectEager(Reduce("sum", input, dims, /*keepdim=*/dims.size() == 2));
    ExpectEager(Reduce("max", input, dims), {Layout::kContiguous});
  }
}

TEST(Reduce, TakesRowsAndColumnsOfEveryLength) {
  Random random(3);
  for (const int64_t n : {1, 2, 7, 8, 9, 33, 64, 100, 513, 1'025}) {
    const Array input = random.Addends(kF32, {3, n, 3});
    for (const Shape& dims : std::vector<Shape>{{0}, {1}, {1, 2}}) {
      ExpectEager(Reduce("sum", input, dims), {Layout::kContiguous});
    }
  }
}

TEST(Reduce, MergesThePartsOfLongRows) {
  Random random(4);
  ExpectEager(Reduce("sum", random.Addends(kF32, {2, 70'001}), {1}),
              {Layout::kContiguous});
  ExpectEager(Reduce("max", random.Fractions(kF32, {130, 520}), {0}),
              {Layout::kContiguous});
}

// Some of these take a launch for one dim, and another for the rest.
TEST(Reduce, TakesAnyDimsOfLargerTensorsInEveryOrder) {
  Random random(6);
  const std::vector<Layout> layouts = {Layout::kContiguous, Layout::kTransposed,
                                       Layout::kChannelsLast};
  const Shape shape = {2, 37, 3, 9};
  for (const Shape& dims : std::vector<Shape>{
           {}, {0}, {1}, {2}, {3}, {0, 2}, {1, 2, 3}, {0, 2, 3}}) {
    ExpectEager(Reduce("sum", random.Anything(kI32, shape), dims), layouts);
    ExpectEager(Reduce("max", random.Anything(kI8, shape), dims), layouts);
    ExpectEager(Reduce("sum", random.Addends(kBF16, shape), dims), layouts);
  }
  ExpectEager(Reduce("sum", random.Addends(kF32, {3, 2'051}), {}), layouts);
  ExpectEager(Reduce("sum", random.Addends(kF32, {2, 3, 2, 2, 3, 2, 2, 2}), {}),
              layouts);
}

// In each case the sum of some row overflows, and that of another does not.
TEST(Mean, IsFiniteIfItsElementsAre) {
  for (const DType dtype : {kF32, kBF16, kF64}) {
    const Number huge = dtype == kF64 ? 0x1.8p1023L : 0x1.8p127L;
    const Number tiny = dtype == kF64 ? 0x1p-1074L : 0x1p-133L;
    const Array input(dtype, {4, 4},
                      {huge, huge, huge, huge, huge, -huge, huge, -huge, tiny,
                       tiny, tiny, tiny, -kInf, huge, huge, huge});
    ExpectEager(Giving(Reduce("mean", input, {1}), {huge, 0, tiny, -kInf}));
  }
  const Array pairs(kF32, {4'200, 2}, {-0x1p127L, 3});
  const std::vector<Layout> layouts = {Layout::kContiguous,
                                       Layout::kTransposed};
  ExpectEager(Giving(Reduce("mean", pairs, {0}), {-0x1p127L, 3}), layouts);
  ExpectEager(
      Giving(Reduce("mean", Array(kF32, {30, 40}, {0x1p127L}), {}), {0x1p127L}),
      layouts);
}

// One f32 that adds these in turn is off by 1e-3 of the sum.
TEST(Reduce, DoesNotDriftAlongAnyDim) {
  constexpr int64_t kLength = 100'000;
  const Array input(kF32, {kLength, 2}, {0.7L});
  for (const Shape& dims : std::vector<Shape>{{0}, {}}) {
    Case test = Reduce("sum", input, dims);
    test.tolerance.absolute = 2e-6 * test.expected[0];
    ExpectEager(test, {Layout::kContiguous, Layout::kTransposed});
  }
}

TEST(Reduce, KeepsItsDigits) {
  ExpectEager(Giving(Reduce("sum", Array(kBF16, {512}, {1}), {}), {512}));
  ExpectEager(Giving(Reduce("mean", Array(kF16, {4}, {60'000}), {}), {60'000}));
  // One f32 that adds these in turn is off by 1e-4.
  Case test = Reduce("mean", Array(kF32, {100'000}, {0.7L}), {});
  test.tolerance.absolute = 1e-6;
  ExpectEager(test, {Layout::kContiguous});
}

TEST(Reduce, FollowsIeeeForSpecialValues) {
  const Array input(kF32, {4, 2},
                    {kInf, -kInf, -kInf, -kInf, kNan, 1, -0.0L, -0.0L});
  ExpectEager(Giving(Reduce("sum", input, {1}), {kNan, -kInf, kNan, 0}));
  ExpectEager(Giving(Reduce("max", input, {1}), {kInf, -kInf, kNan, 0}));
}

TEST(Reduce, TakesEmptyAndZeroDimTensors) {
  const Array empty(kF32, {2, 0});
  ExpectEager(Giving(Reduce("sum", empty, {1}), {0, 0}));
  ExpectEager(Giving(Reduce("mean", empty.Cast(kF16), {}), {kNan}));
  ExpectEager(Reduce("max", empty, {0}));
  ExpectEager(Giving(Reduce("sum", Array(kF32, {}, {3}), {-1}), {3}));
}

TEST(Reduce, RunsThroughPlansAndReachesFarOffsets) {
  Random random(5);
  ExpectPlans({"[N,2]"}, [&](int64_t n) {
    return Reduce("sum", random.Addends(kF32, {n, 2}), {0});
  });
  // The workspace must hold what the first launch leaves of these.
  for (const Shape& dims : std::vector<Shape>{{}, {0, 2}}) {
    ExpectPlans({"[2,N,3]"}, [&](int64_t n) {
      return Reduce("sum", random.Addends(kF32, {2, n, 3}), dims);
    });
  }
  ExpectFarOffsets(Reduce("max", random.Anything(kI8, {3, 4, 12}), {1}));
  ExpectOverlapRules(Reduce("sum", random.Addends(kF32, {6, 4}), {1}));
}

TEST(Reduce, RefusesWrongArguments) {
  const Array input(kF32, {2, 0});
  ExpectRefused(CallReduce("sum", input, {0, 2}), SJ_ERROR_INDEX, {"dim (2)"});
  ExpectRefused(CallReduce("sum", input, {1, -1}), SJ_ERROR_VALUE,
                {"dim 1 twice"});
  ExpectRefused(CallReduce("max", input, {}), SJ_ERROR_SHAPE,
                {"max", "dim 1", "empty"});
  ExpectRefused(CallReduce("mean", input.Cast(kI32), {}), SJ_ERROR_TYPE,
                {"i32"});
}

}  // namespace
}  // namespace shapejit::conformance
