#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

struct ByteFactor {
  // The distances from the zero point, broadcast to a batch.
  std::vector<int64_t> Distances(Shape batch) const {
    batch.insert(batch.end(), elements.shape().end() - MatrixRank(),
                 elements.shape().end());
    const Array all = elements.Expand(batch);
    std::vector<int64_t> distances(all.size());
    for (int64_t i = 0; i < all.size(); ++i) {
      distances[i] =
          static_cast<int64_t>(all[i] - (zero ? (*zero)[i % zero->size()] : 0));
    }
    return distances;
  }
  int MatrixRank() const { return std::min(elements.rank(), 2); }
  Shape Batch() const {
    return {elements.shape().begin(), elements.shape().end() - MatrixRank()};
  }

  Array elements;
  std::optional<Array> zero;
};

Case IntMatmul(const ByteFactor& input, const ByteFactor& other) {
  const Shape batch = BroadcastShape(input.Batch(), other.Batch());
  const std::vector<int64_t> left = input.Distances(batch);
  const std::vector<int64_t> right = other.Distances(batch);
  const Shape& own = input.elements.shape();
  const int64_t depth = own.back();
  Shape shape = batch;
  const int64_t rows =
      own.size() > 1 ? shape.emplace_back(own[own.size() - 2]) : 1;
  const int64_t columns =
      other.MatrixRank() > 1 ? shape.emplace_back(other.elements.shape().back())
                             : 1;
  Array result(kI32, shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t* x = left.data() + i / columns * depth;
    const int64_t* y = right.data() + i / columns / rows * depth * columns;
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += x[k] * y[k * columns + i % columns];
    result.Set(i, sum);
  }
  Invocation call = {"int_matmul",
                     {{"input", input.elements}, {"other", other.elements}}};
  if (input.zero) call.arguments.emplace_back("input_zero_point", *input.zero);
  if (other.zero) call.arguments.emplace_back("other_zero_point", *other.zero);
  return {call, result};
}

Array AnyBytes(Random& random, DType dtype, const Shape& shape) {
  const int64_t least = dtype == kI8 ? -128 : 0;
  return random.Integers(dtype, shape, least, least + 255);
}

// As quantised activations are: near the zero point, but for a few.
ByteFactor Activations(Random& random, const Shape& shape) {
  Array elements = random.Integers(kU8, shape, 90, 130);
  for (int64_t i = 0; i < elements.size(); ++i) {
    if (random.OneIn(150)) elements.Set(i, random.Between(0, 255));
  }
  return {elements, Array(kU8, {}, {110})};
}

Case RandomIntMatmul(Random& random, const Shape& input, const Shape& other) {
  const ByteFactor left = Activations(random, input);
  const Shape zero = other.size() > 1 ? Shape{other.back()} : Shape{};
  return IntMatmul(left,
                   {AnyBytes(random, kI8, other), AnyBytes(random, kI8, zero)});
}

TEST(IntMatmul, SubtractsZeroPoints) {
  const Array input(kU8, {2, 2}, {255, 0, 130, 128});
  const Array other(kI8, {2, 2}, {-128, 3, 127, 4});
  ExpectEager(Giving(IntMatmul({input}, {other}), {-32640, 765, -384, 902}));
  ExpectEager(Giving(
      IntMatmul({input, Array(kU8, {}, {128})}, {other, Vector(kI8, {0, 3})}),
      {-32512, -128, -256, 0}));
}

TEST(IntMatmul, TakesEitherSignInEachFactor) {
  Random random(1);
  for (const DType left : {kU8, kI8}) {
    for (const DType right : Sweep({kU8, kI8})) {
      const Array input = AnyBytes(random, left, {13, 50});
      const Array other = AnyBytes(random, right, {50, 37});
      ExpectEager(IntMatmul({input, AnyBytes(random, left, {})},
                            {other, AnyBytes(random, right, {})}),
                  {Layout::kContiguous});
    }
  }
}

// Each call has one distance from the zero point, at the first few positions of
// each sixteen, so the sums pass every limit that a narrow one could have.
TEST(IntMatmul, NeverSaturates) {
  const Array other(kI8, {32, 3}, {-128, 127, 0});
  for (const int distance : {15, 16, 17, 63, 64, 65, 127, 128, 129, 255}) {
    for (const int count : {1, 2, 16}) {
      for (const int zero : {0, 255}) {
        std::vector<Number> some(16, zero);
        std::fill_n(some.begin(), count, zero == 0 ? distance : 255 - distance);
        const Array zero_point(kU8, {}, {static_cast<Number>(zero)});
        ExpectEager(IntMatmul({Array(kU8, {1, 32}, some), zero_point}, {other}),
                    {Layout::kContiguous});
      }
    }
  }
}

TEST(IntMatmul, WrapsOnlyWhatAnI32CannotHold) {
  const Array all(kU8, {40000}, {255});
  ExpectEager(
      Giving(IntMatmul({all}, {all}), {40000LL * 255 * 255 - (1LL << 32)}),
      {Layout::kContiguous});
}

TEST(IntMatmul, TakesVectorsBatchesAndEmptyTensors) {
  Random random(2);
  for (const auto& [input, other] :
       std::vector<std::pair<Shape, Shape>>{{{5}, {5}},
                                            {{19}, {2, 19, 3}},
                                            {{2, 3, 17}, {17}},
                                            {{2, 1, 7, 33}, {3, 33, 18}},
                                            {{0, 3}, {3, 4}},
                                            {{2, 7, 0}, {0, 40}},
                                            {{2, 3}, {3, 0}}}) {
    ExpectEager(RandomIntMatmul(random, input, other));
  }
}

TEST(IntMatmul, ServesPlansOfAnySize) {
  ExpectPlans({"[N,24]", "[24,20]", "[]", "[20]"}, [](int64_t n) {
    Random random(n);
    return RandomIntMatmul(random, {n, 24}, {24, 20});
  });
}

TEST(IntMatmul, ReachesFarElements) {
  Random random(3);
  ExpectFarOffsets(RandomIntMatmul(random, {3, 20}, {20, 3}));
}

TEST(IntMatmul, ScalesAProductWithConstantWeights) {
  constexpr int64_t kDepth = 70;
  constexpr int64_t kColumns = 147;
  Random random(4);
  ByteFactor other = {AnyBytes(random, kI8, {kDepth, kColumns}),
                      AnyBytes(random, kI8, {kColumns})};
  Program program;
  const Value input = program.Input("u8[n,70]");
  const Value sums = program.Call(
      "int_matmul",
      {input,
       program.Constant({other.elements.data(), kI8, {kDepth, kColumns}}),
       program.Input("u8[]"),
       program.Constant({other.zero->data(), kI8, {kColumns}})});
  program.Output(
      program.Call("mul", {program.Call("cast", {sums, "f32"}), 0.25}));
  const Plan plan(TestDevice(), program);
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 151}) {
    const ByteFactor left = Activations(random, {rows, kDepth});
    Array expected = IntMatmul(left, other).expected.Cast(kF32);
    for (int64_t i = 0; i < expected.size(); ++i)
      expected.Set(i, expected[i] / 4);
    ExpectElements(plan.Run({OnDevice(left.elements).view(),
                             OnDevice(*left.zero).view()})[0],
                   expected);
  }
}

TEST(IntMatmul, RefusesZeroPointsThatDoNotFit) {
  const auto with = [](const std::string& name, const Array& zero) {
    return Invocation{"int_matmul",
                      {{"input", Array(kU8, {2, 3})},
                       {"other", Array(kI8, {3, 4})},
                       {name, zero}}};
  };
  ExpectRefused(with("input_zero_point", Array(kI8, {})), SJ_ERROR_TYPE,
                {"input_zero_point", "u8"});
  ExpectRefused(with("input_zero_point", Array(kU8, {2})), SJ_ERROR_SHAPE,
                {"input_zero_point", "no dims"});
  ExpectRefused(with("other_zero_point", Array(kI8, {3})), SJ_ERROR_SHAPE,
                {"other_zero_point", "(3)", "(4)"});
}

}  // namespace
}  // namespace shapejit::conformance
