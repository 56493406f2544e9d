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
    // Blocked, thin along each dim and for pairs of vectors, and shallow.
    for (const auto& [input, other] : FactorShapes{{{2, 14, 35}, {2, 35, 37}},
                                                   {{2, 35}, {35, 37}},
                                                   {{5, 35}, {35}},
                                                   {{5, 1, 35}, {5, 35, 1}},
                                                   {{5, 2, 3}, {5, 3, 3}}}) {
      ExpectEager(RandomMatmul(random, dtype, input, other),
                  {Layout::kContiguous, Layout::kTransposed});
    }
  }
}

TEST(Matmul, PromotesMixedDTypes) {
  Random random(4);
  const Array input = random.Integers(kI8, {2, 5, 34}, -128, 127);
  ExpectEager(Matmul(kBF16, input, random.Addends(kBF16, {34, 35})));
  // A CPU computes these as their transposes, so the dtypes change places.
  const Array tall = random.Integers(kI8, {37, 34}, -128, 127);
  ExpectEager(Matmul(kBF16, tall, random.Addends(kBF16, {34, 2})));
  const Array narrow = random.Integers(kI8, {37, 3}, -128, 127);
  ExpectEager(Matmul(kBF16, narrow, random.Addends(kBF16, {3})));
}

TEST(Matmul, PropagatesSpecials) {
  Random random(5);
  const Array input = random.WithSpecials(random.Addends(kF32, {2, 7, 3}));
  ExpectEager(
      Matmul(kF32, input, random.WithSpecials(random.Addends(kF32, {3, 9}))));
  // An infinity in each place, some of which a thin product reads twice.
  Array infinities(kF32, {19, 19}, {1});
  for (int64_t i = 0; i < 19; ++i) infinities.Set(i * 20, kInf);
  ExpectEager(Matmul(kF32, infinities, Array(kF32, {19}, {1})),
              {Layout::kContiguous, Layout::kTransposed});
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
    ExpectEager(RandomMatmul(random, kF32, {9 + n % 9, depth}, {depth, 32 + n}),
                {Layout::kPadded, Layout::kTransposed});
  }
}

TEST(Matmul, TakesAFewRowsOrColumns) {
  Random random(14);
  for (int64_t few = 1; few <= 8; ++few) {
    const int64_t depth = 63 + few;
    const int64_t many = 31 + few;
    for (const auto& [input, other] : FactorShapes{
             {{few, depth}, {depth, many}}, {{many, depth}, {depth, few}}}) {
      ExpectEager(RandomMatmul(random, kF32, input, other),
                  {Layout::kPadded, Layout::kTransposed, Layout::kSpaced});
    }
  }
}

TEST(Matmul, TakesBatchesOfVectorsAndSmallMatrices) {
  Random random(15);
  for (const auto& [input, other] : FactorShapes{{{2, 19, 1, 17}, {19, 17, 1}},
                                                 {{3, 5, 33}, {3, 33, 2}},
                                                 {{3, 1, 17}, {3, 17, 33}},
                                                 {{18, 17}, {11, 17, 1}},
                                                 {{2, 9, 3, 3}, {9, 3, 3}},
                                                 {{3, 3}, {7, 3, 1}},
                                                 {{3, 5, 1}, {3, 1, 16}}}) {
    ExpectEager(RandomMatmul(random, kF32, input, other));
  }
}

TEST(Matmul, CrossesTheEdgesOfBlocks) {
  Random random(7);
  for (const auto& [input, other] :
       FactorShapes{{{3, 181, 2}, {2, 3}},
                    {{2, 2, 1}, {2, 1, 270}},
                    {{7, 1031}, {1031, 67}},
                    {{13, 1031}, {1031, 96}},
                    {{3, 67, 33}, {3, 33, 131}},
                    {{541, 2}, {2, 33}},
                    {{701, 3}, {3, 3}},
                    {{3, 3}, {3, 701}},
                    {{241, 3, 3}, {241, 3, 3}},
                    {{17}, {17, 1031}},
                    {{263, 17}, {17}},
                    {{2, 2071}, {2071, 19}},
                    {{5139}, {5139}},
                    {{11, 1, 1031}, {11, 1031, 1}}}) {
    ExpectEager(RandomMatmul(random, kF32, input, other),
                {Layout::kContiguous});
  }
}

TEST(Matmul, CutsALongContractionIntoParts) {
  Random random(8);
  ExpectEager(RandomMatmul(random, kF32, {3, 5, 1201}, {3, 1201, 19}),
              {Layout::kPadded});
  ExpectEager(RandomMatmul(random, kF32, {2, 11, 2401}, {2, 2401, 19}),
              {Layout::kPadded});
}

// Tensor cores take these, in aligned runs where the layout has them.
TEST(Matmul, CrossesTheEdgesOfNarrowFloatsBlocks) {
  Random random(17);
  for (const DType dtype : Sweep({kF16, kBF16})) {
    for (const auto& [input, other] : FactorShapes{{{136, 40}, {40, 136}},
                                                   {{2, 19, 77}, {2, 77, 35}},
                                                   {{17, 1000}, {1000, 24}},
                                                   {{1, 1000}, {1000, 72}}}) {
      ExpectEager(RandomMatmul(random, dtype, input, other),
                  {Layout::kContiguous, Layout::kTransposed});
    }
  }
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
  // The first three are too small to be packed, and the last has several
  // stretches.
  for (const Shape& shape :
       {Shape{5, 3}, {0, 40}, {9, 75}, {16, 17}, {19, 75}, {1043, 33}}) {
    const Array weights = random.Addends(kF32, shape);
    const Plan plan = PlanWithWeights(kF32, weights);
    for (const int64_t rows : {0, 1, 3, 7, 38}) {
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
  ExpectFusedAsEager(kF32, "add", {2, 9, 2100}, {9, 17}, 17);
  // One row, a few columns, and short rows that the epilogue takes together.
  ExpectFusedAsEager(kF32, "add", {1, 1, 275}, {1, 70}, 70);
  ExpectFusedAsEager(kF32, "add", {3, 7, 75}, {3, 1, 2}, 2);
  ExpectFusedAsEager(kF32, "add", {2, 190, 3}, {2, 190, 1}, 3);
  // The product is rounded first, and the last step has a slow lane.
  ExpectFusedAsEager(kF16, "fmod", {2, 5, 40}, {2, 5, 35}, 35);
}

// Sums that are not exact, each factor by rows and by columns.
TEST(Matmul, GivesTheSameBitsForAnyLayoutAndDeterministicThreads) {
  const Device one(Runtime({.num_threads = 1, .deterministic = 1}),
                   TestDeviceName());
  const Device five(Runtime({.num_threads = 5, .deterministic = 1}),
                    TestDeviceName());
  Random random(16);
  for (const auto& [input, other] : FactorShapes{{{1, 2107}, {2107, 67}},
                                                 {{35, 77}, {77, 5}},
                                                 {{3, 1, 5139}, {3, 5139, 1}},
                                                 {{37, 7}, {7, 1}},
                                                 {{11, 1301}, {1301, 37}}}) {
    const Array left = random.Fractions(kF32, input);
    const Array right = random.Fractions(kF32, other);
    const auto multiply = [&](const Device& device, Layout a, Layout b) {
      return device.Read<float>(device.Call(
          "matmul", {Placed(device, left, a, kPoisons[0]).view(),
                     Placed(device, right, b, kPoisons[0]).view()}));
    };
    constexpr Layout kRows = Layout::kContiguous;
    constexpr Layout kColumns = Layout::kTransposed;
    const std::vector<float> first = multiply(one, kRows, kRows);
    EXPECT_EQ(multiply(five, kRows, kColumns), first) << left.Type();
    EXPECT_EQ(multiply(five, kColumns, kRows), first) << left.Type();
  }
}

// Each sum is of one term so large that a stretch of the others, which are 1,
// adds nothing to it in f32.
void ExpectNoStall(int64_t rows, int64_t depth, int64_t columns, float large) {
  const Device& device = TestDevice();
  std::vector<float> numbers(1 + depth + columns, 1);
  numbers[0] = large;
  const Placed memory(device, kF32, {std::ssize(numbers)}, Layout::kContiguous,
                      kPoisons[0]);
  auto* const data = static_cast<float*>(memory.view().data());
  device.Copy(data, numbers.data(), numbers.size() * sizeof(float));
  const auto sums = device.Read<float>(
      device.Call("matmul", {TensorView(data, kF32, Shape{rows, depth},
                                        Shape{0, 1}, device.location()),
                             TensorView(data + 1, kF32, Shape{depth, columns},
                                        Shape{1, 1}, device.location())}));
  const double exact = double{large} + static_cast<double>(depth - 1);
  ASSERT_EQ(std::ssize(sums), rows * columns);
  for (const float sum : sums) ASSERT_NEAR(sum, exact, exact * 0x1p-14);
}

TEST(Matmul, DoesNotStallInALongSum) {
  ExpectNoStall(1, 40'000, 1, 0x1p24F);
  // The simulator would be slow.
  if (TestDeviceName().starts_with("sim")) return;
  ExpectNoStall(1, 4'000'000, 1, 0x1p34F);
  ExpectNoStall(2, 4'000'000, 33, 0x1p34F);
  ExpectNoStall(9, 1'200'000, 65, 0x1p33F);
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
