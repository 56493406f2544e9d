#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// `dtype` is what the tensors promote to.
Array MatmulResult(DType dtype, const Array& input, const Array& other) {
  const auto batch_of = [](const Array& factor) {
    return Shape(factor.shape().begin(),
                 factor.shape().end() - std::min(factor.rank(), 2));
  };
  const Shape batch = BroadcastShape(batch_of(input), batch_of(other));
  const auto batched = [&](const Array& factor) {
    Shape shape = batch;
    shape.insert(shape.end(), factor.shape().end() - std::min(factor.rank(), 2),
                 factor.shape().end());
    const Array all = factor.Cast(dtype).Expand(shape);
    std::vector<Number> numbers(all.size());
    for (int64_t i = 0; i < all.size(); ++i) numbers[i] = all[i];
    return numbers;
  };
  const std::vector<Number> left = batched(input);
  const std::vector<Number> right = batched(other);
  const int64_t depth = input.shape().back();
  const int64_t rows = input.rank() > 1 ? input.shape()[input.rank() - 2] : 1;
  const int64_t columns = other.rank() > 1 ? other.shape().back() : 1;
  Shape shape = batch;
  if (input.rank() > 1) shape.push_back(rows);
  if (other.rank() > 1) shape.push_back(columns);

  Array result(dtype, shape);
  // Sums in the type of `zero`, which for integers is unsigned so as to wrap.
  const auto fill = [&]<typename T, typename Signed>(T zero, Signed) {
    for (int64_t i = 0; i < result.size(); ++i) {
      const Number* x = left.data() + i / columns * depth;
      const Number* y = right.data() + i / columns / rows * depth * columns;
      T sum = zero;
      for (int64_t k = 0; k < depth; ++k) {
        sum += static_cast<T>(static_cast<Signed>(x[k])) *
               static_cast<Signed>(y[k * columns + i % columns]);
      }
      result.Set(i, static_cast<Signed>(sum));
    }
  };
  if (IsFloat(dtype)) {
    fill(Number{0}, Number{0});
  } else {
    fill(uint64_t{0}, int64_t{0});
  }
  return result;
}

Case Matmul(DType dtype, const Array& input, const Array& other) {
  return {{"matmul", {{"input", input}, {"other", other}}},
          MatmulResult(dtype, input, other),
          {.either_zero = true}};
}

// Its float sums are exact in f32, in any order, for up to 2^13 products.
Case RandomMatmul(Random& random, DType dtype, const Shape& input,
                  const Shape& other) {
  const Array left = random.Addends(dtype, input);
  return Matmul(dtype, left, random.Addends(dtype, other));
}

using FactorShapes = std::vector<std::pair<Shape, Shape>>;

TEST(Matmul, MultipliesMatrices) {
  ExpectEager(Giving(Matmul(kF32, Array(kF32, {2, 2}, {1, 2, 3, 4}),
                            Array(kF32, {2, 3}, {1, 0, 10, 0, 1, 1})),
                     {1, 2, 12, 3, 4, 34}));
}

TEST(Matmul, TakesVectorsAndBroadcastsBatches) {
  Random random(1);
  for (const auto& [input, other] :
       FactorShapes{{{5}, {5}},
                    {{5}, {5, 3}},
                    {{3, 5}, {5}},
                    {{5}, {2, 3, 5, 4}},
                    {{2, 3, 4, 5}, {5}},
                    {{2, 3, 4, 5}, {5, 6}},
                    {{2, 3, 1, 5}, {2, 1, 5, 6}},
                    {{2, 1, 4, 5}, {3, 5, 6}},
                    {{2, 1, 2, 1, 2, 1, 2, 3}, {2, 1, 2, 1, 2, 3, 2}}}) {
    ExpectEager(RandomMatmul(random, kF32, input, other));
  }
}

TEST(Matmul, TakesEmptyTensors) {
  Random random(2);
  for (const auto& [input, other] : FactorShapes{{{0}, {0}},
                                                 {{0, 2, 3}, {3, 4}},
                                                 {{2, 0, 3}, {2, 3, 4}},
                                                 {{2, 7, 0}, {2, 0, 40}},
                                                 {{2, 3}, {3, 0}}}) {
    ExpectEager(RandomMatmul(random, kF32, input, other));
  }
}

TEST(Matmul, TakesEveryDType) {
  Random random(3);
  for (const DType dtype : Sweep(kNumbers, 1)) {
    ExpectEager(RandomMatmul(random, dtype, {2, 14, 35}, {2, 35, 37}),
                {Layout::kContiguous, Layout::kTransposed});
  }
}

TEST(Matmul, PromotesMixedDTypes) {
  Random random(4);
  const Array input = random.Integers(kI8, {2, 5, 34}, -128, 127);
  ExpectEager(Matmul(kBF16, input, random.Addends(kBF16, {34, 35})));
}

TEST(Matmul, PropagatesSpecials) {
  Random random(5);
  const Array input = random.WithSpecials(random.Addends(kF32, {2, 7, 3}));
  ExpectEager(
      Matmul(kF32, input, random.WithSpecials(random.Addends(kF32, {3, 9}))));
}

TEST(Matmul, RoundsNarrowFloatsOnce) {
  ExpectEager(
      Giving(Matmul(kBF16, Array(kBF16, {600}, {1}), Array(kBF16, {600}, {1})),
             {600}),
      {Layout::kContiguous});
}

// Each size by itself passes every remainder of a tile's rows, steps and
// columns, and of the vectors that pack them.
TEST(Matmul, TakesEveryRemainderOfATile) {
  Random random(6);
  for (int64_t n = 1; n <= 36; ++n) {
    const int64_t depth = 37 - n;
    ExpectEager(RandomMatmul(random, kF32, {1 + n % 18, depth}, {depth, n}),
                {Layout::kPadded, Layout::kTransposed});
  }
}

TEST(Matmul, CrossesTheEdgesOfBlocks) {
  Random random(7);
  for (const auto& [input, other] : FactorShapes{{{3, 181, 2}, {2, 3}},
                                                 {{2, 2, 1}, {2, 1, 270}},
                                                 {{7, 1031}, {1031, 67}},
                                                 {{13, 1031}, {1031, 96}},
                                                 {{3, 67, 33}, {3, 33, 131}}}) {
    ExpectEager(RandomMatmul(random, kF32, input, other),
                {Layout::kContiguous});
  }
}

TEST(Matmul, CutsALongContractionIntoParts) {
  Random random(8);
  ExpectEager(RandomMatmul(random, kF32, {3, 5, 1201}, {3, 1201, 19}),
              {Layout::kPadded});
}

TEST(Matmul, FollowsTheRulesForMemory) {
  Random random(9);
  ExpectOverlapRules(RandomMatmul(random, kF32, {3, 4, 2}, {3, 2, 5}));
  ExpectFarOffsets(RandomMatmul(random, kI8, {3, 4, 2}, {3, 2, 5}));
}

TEST(Matmul, RunsInPlans) {
  Random random(10);
  ExpectPlans({"[2,2,N]", "[N,3]"}, [&](int64_t n) {
    return RandomMatmul(random, kF32, {2, 2, n}, {n, 3});
  });
}

Array CopyToHost(const TensorView& view) {
  Array array(view.dtype(), {view.shape().begin(), view.shape().end()});
  TestDevice().Copy(array.data(), view.data(), array.bytes().size());
  TestDevice().Synchronize();
  return array;
}

// Of x @ weights, where the weights are a constant.
Plan PlanWithWeights(DType dtype, Array weights, bool transposed = false) {
  Program program;
  const Value x = program.Input(NameOf(dtype) + "[b,m,k]");
  Value other =
      program.Constant({weights.data(), weights.dtype(), weights.shape()});
  if (transposed) other = program.Call("transpose", {other});
  program.Output(program.Call("matmul", {x, other}));
  return {TestDevice(), program};
}

void ExpectRunWithWeights(const Plan& plan, const Array& input,
                          const Array& weights) {
  Case test = Matmul(input.dtype(), input, weights);
  test.call.arguments.pop_back();
  ExpectRun(plan, test);
}

TEST(Matmul, TakesConstantWeightsOfAnySize) {
  Random random(11);
  // The first is too narrow to be packed, and the last has several stretches.
  for (const Shape& shape :
       {Shape{5, 3}, {0, 40}, {7, 16}, {9, 75}, {1031, 33}}) {
    const Array weights = random.Addends(kF32, shape);
    const Plan plan = PlanWithWeights(kF32, weights);
    for (const int64_t rows : {0, 1, 7, 38}) {
      ExpectRunWithWeights(plan, random.Addends(kF32, {2, rows, shape[0]}),
                           weights);
    }
  }
}

TEST(Matmul, TakesConstantWeightsOfEveryDTypeTransposed) {
  Random random(12);
  for (const DType dtype : Sweep(kNumbers, 1)) {
    const Array stored = random.Addends(dtype, {37, 261});
    ExpectRunWithWeights(PlanWithWeights(dtype, stored, /*transposed=*/true),
                         random.Addends(dtype, {1, 3, 261}),
                         stored.Gather({261, 37}, {1, 261}));
  }
}

// Runs last(gelu(x @ weights + bias), other) as one kernel with packed weights,
// and expects the bits of eager calls. The sums are not exact.
void ExpectFusedAsEager(DType dtype, const std::string& last,
                        const Shape& x_shape, const Shape& other_shape,
                        int64_t columns) {
  Random random(13);
  Array weights = random.Fractions(dtype, {x_shape.back(), columns});
  Array bias = random.Fractions(dtype, {columns});
  const Array x = random.Fractions(dtype, x_shape);
  const Array other = random.Fractions(dtype, other_shape);
  const auto compute = [&](auto& caller, const auto& input, const auto& w,
                           const auto& b, const auto& y) {
    const auto product = caller.Call("matmul", {input, w});
    const auto biased = caller.Call("add", {product, b});
    const auto activated = caller.Call("gelu", {biased});
    return caller.Call(last, {activated, y});
  };

  Program program;
  const auto constant = [&](Array& array) {
    return program.Constant({array.data(), dtype, array.shape()});
  };
  const Value x_value = program.Input(x.Type());
  program.Output(compute(program, x_value, constant(weights), constant(bias),
                         program.Input(other.Type())));
  const Plan plan(TestDevice(), program, {.strided = 1});
  EXPECT_EQ(plan.Describe().find("map.h"), std::string::npos)
      << plan.Describe();

  const auto place = [](const Array& array) {
    return Placed(TestDevice(), array, Layout::kContiguous, kPoisons[0]);
  };
  const Tensor eager =
      compute(TestDevice(), place(x).view(), place(weights).view(),
              place(bias).view(), place(other).view());
  ExpectRun(plan,
            {{"matmul", {{"input", x}, {"other", other}}}, CopyToHost(eager)},
            /*strided=*/true);
}

TEST(Matmul, GivesTheSameBitsWhenFusedAndPacked) {
  ExpectFusedAsEager(kF32, "add", {2, 5, 530}, {2, 5, 70}, 70);
  // What is added differs along the batch or the rows alone, so neither folds.
  ExpectFusedAsEager(kF32, "add", {3, 7, 9}, {3, 1, 37}, 37);
  ExpectFusedAsEager(kF32, "add", {3, 7, 9}, {7, 1}, 37);
  // The contraction is cut into parts.
  ExpectFusedAsEager(kF32, "add", {2, 3, 2100}, {3, 17}, 17);
  // The product is rounded first, and the last step has a slow lane.
  ExpectFusedAsEager(kF16, "fmod", {2, 5, 40}, {2, 5, 35}, 35);
}

TEST(Matmul, RefusesWrongCalls) {
  const auto call = [](const Shape& input, const Shape& other,
                       DType dtype = kF32) {
    return Invocation{
        "matmul",
        {{"input", Array(dtype, input)}, {"other", Array(dtype, other)}}};
  };
  ExpectRefused(call({}, {3}), SJ_ERROR_SHAPE, {"at least 1 dim"});
  ExpectRefused(call({2, 3}, {4}), SJ_ERROR_SHAPE,
                {"input dim 1 (3)", "other dim 0 (4)"});
  ExpectRefused(call({2, 3, 4}, {5, 4, 3}), SJ_ERROR_SHAPE,
                {"input dim 0 (2)", "other dim 0 (5)"});
  ExpectRefused(call({2}, {2}, kBool), SJ_ERROR_TYPE, {"bool"});
}

}  // namespace
}  // namespace shapejit::conformance
