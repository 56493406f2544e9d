#include <cmath>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// `dtype` is what the tensors promote to.
Case Addbmm(DType dtype, const Array& input, const Array& batch1,
            const Array& batch2, double beta = 1, double alpha = 1) {
  const int64_t depth = batch1.shape()[2];
  const int64_t length = batch1.shape()[0] * depth;
  const int64_t rows = batch1.shape()[1];
  const int64_t columns = batch2.shape()[2];
  const Array left = batch1.Cast(dtype);
  const Array right = batch2.Cast(dtype);
  Array result = input.Cast(dtype).Expand({rows, columns});
  // Sums in the type of `zero`, which for integers is unsigned so as to wrap.
  const auto fill = [&]<typename T, typename Signed>(T zero, Signed) {
    const auto convert = [](Number x) -> T { return static_cast<Signed>(x); };
    for (int64_t i = 0; i < result.size(); ++i) {
      T sum = zero;
      for (int64_t p = 0; p < length; ++p) {
        sum += convert(
                   left[(p / depth * rows + i / columns) * depth + p % depth]) *
               convert(right[p * columns + i % columns]);
      }
      if (length > 0) sum *= convert(alpha);
      if (beta != 0) sum += convert(beta) * convert(result[i]);
      result.Set(i, static_cast<Signed>(sum));
    }
  };
  if (IsFloat(dtype)) {
    fill(Number{0}, Number{0});
  } else {
    fill(uint64_t{0}, int64_t{0});
  }
  return {{"addbmm",
           {{"input", input},
            {"batch1", batch1},
            {"batch2", batch2},
            {"beta", beta},
            {"alpha", alpha}}},
          result,
          {.either_zero = true}};
}

struct ProductSizes {
  int64_t terms;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Its float sums are exact in f32, in any order, for up to 2^13 products.
Case RandomAddbmm(Random& random, DType dtype, ProductSizes n) {
  const Array input = random.Addends(dtype, {n.rows, n.columns});
  const Array batch1 = random.Addends(dtype, {n.terms, n.rows, n.depth});
  const Array batch2 = random.Addends(dtype, {n.terms, n.depth, n.columns});
  return Addbmm(dtype, input, batch1, batch2, 3, -2);
}

TEST(Addbmm, ScalesAndAdds) {
  ExpectEager(Giving(
      Addbmm(kF32, Vector(kF32, {10, 20}), Array(kF32, {2, 1, 2}, {1, 2, 3, 4}),
             Array(kF32, {2, 2, 2}, {1, 0, 0, 1, 1, 1, 1, 1}), 0.5, 2),
      {21, 28}));
}

TEST(Addbmm, IgnoresInputIfBetaIsZero) {
  const Array input(kF32, {2, 2}, {kNan, kInf});
  for (const auto& [terms, depth] : {std::pair{2, 3}, {0, 3}, {2, 0}}) {
    const Number sum = terms * depth;
    ExpectEager(Giving(Addbmm(kF32, input, Array(kF32, {terms, 2, depth}, {1}),
                              Array(kF32, {terms, depth, 2}, {1}), 0),
                       {sum, sum, sum, sum}));
  }
}

TEST(Addbmm, TakesEmptyTensors) {
  Random random(1);
  for (const ProductSizes sizes :
       {ProductSizes{0, 2, 3, 4}, {2, 0, 3, 4}, {2, 3, 0, 4}, {2, 3, 4, 0}}) {
    ExpectEager(RandomAddbmm(random, kF32, sizes));
  }
  ExpectEager(Giving(Addbmm(kF32, Array(kF32, {}, {3}), Array(kF32, {0, 1, 1}),
                            Array(kF32, {0, 1, 1}), 2, INFINITY),
                     {6}));
}

TEST(Addbmm, TakesAFactorWhoseRowsOverlap) {
  Random random(2);
  const Array memory = random.Addends(kF32, {1024});
  const Shape shape = {2, 5, 7};
  const Shape strides = {512, 1, 1};
  const Array input = random.Addends(kF32, {3, 7});
  const Array batch1 = random.Addends(kF32, {2, 3, 5});
  const Device& device = TestDevice();
  const auto place = [&](const Array& array) {
    return Placed(device, array, Layout::kContiguous, kPoisons[0]);
  };
  const Placed output(device, kF32, {3, 7}, Layout::kContiguous, kPoisons[0]);
  const std::array placed = {place(input), place(batch1), place(memory)};
  device.CallInto("addbmm",
                  {placed[0].view(), placed[1].view(),
                   TensorView(placed[2].view().data(), kF32, shape, strides,
                              device.location())},
                  {output.view()});
  const Case test = Addbmm(kF32, input, batch1, memory.Gather(shape, strides));
  EXPECT_EQ(Difference(output.Read().elements, test.expected, test.tolerance),
            "");
}

TEST(Addbmm, RoundsNarrowFloatsOnce) {
  ExpectEager(
      Giving(Addbmm(kBF16, Array(kBF16, {}), Array(kBF16, {512, 1, 1}, {1}),
                    Array(kBF16, {512, 1, 1}, {1})),
             {512}),
      {Layout::kContiguous});
  // The sum alone is too large for f16.
  ExpectEager(
      Giving(Addbmm(kF16, Array(kF16, {}, {1}), Array(kF16, {2, 1, 1}, {256}),
                    Array(kF16, {2, 1, 1}, {256}), 1, 0x1p-10),
             {129}),
      {Layout::kContiguous});
}

TEST(Addbmm, TakesEveryDType) {
  Random random(3);
  for (const DType dtype : Sweep(kNumbers)) {
    ExpectEager(RandomAddbmm(random, dtype, {2, 14, 35, 37}),
                {Layout::kContiguous, Layout::kTransposed});
  }
}

TEST(Addbmm, PromotesMixedDTypes) {
  Random random(4);
  const Array input = random.Addends(kF32, {3, 5});
  const Array batch1 = random.Integers(kI8, {2, 3, 4}, -128, 127);
  ExpectEager(Addbmm(kF32, input, batch1, random.Addends(kBF16, {2, 4, 5})));
}

TEST(Addbmm, BroadcastsInputAndPropagatesSpecials) {
  Random random(5);
  const auto draw = [&](const Shape& shape) {
    return random.WithSpecials(random.Addends(kF32, shape));
  };
  for (const Shape& shape : {Shape{}, {9}, {7, 1}, {1, 9}, {7, 9}}) {
    const Array input = draw(shape);
    const Array batch1 = draw({2, 7, 3});
    ExpectEager(Addbmm(kF32, input, batch1, draw({2, 3, 9})));
  }
}

TEST(Addbmm, CrossesTheEdgesOfBlocks) {
  Random random(6);
  for (const ProductSizes sizes : {ProductSizes{1, 541, 2, 3},
                                   {2, 2, 1, 530},
                                   {2, 541, 2, 3},
                                   {3, 37, 17, 2},
                                   {3, 5, 101, 18},
                                   {11, 7, 101, 70},
                                   {2, 131, 33, 259}}) {
    ExpectEager(RandomAddbmm(random, kF32, sizes), {Layout::kPadded});
  }
}

TEST(Addbmm, CutsALongContractionIntoParts) {
  Random random(7);
  ExpectEager(RandomAddbmm(random, kF32, {7, 47, 113, 57}), {Layout::kPadded});
  ExpectEager(RandomAddbmm(random, kF32, {3, 2, 1043, 19}),
              {Layout::kPadded, Layout::kTransposed});
  ExpectEager(RandomAddbmm(random, kF32, {2, 1, 3091, 1}), {Layout::kPadded});
}

TEST(Addbmm, StaysWithinTheErrorOfASumInF32) {
  Random random(8);
  const Array batch1 = random.Fractions(kF32, {3, 9, 20});
  Case test =
      Addbmm(kF32, Array(kF32, {}), batch1, random.Fractions(kF32, {3, 20, 9}));
  test.tolerance.absolute = 60 * 0x1p-23;
  ExpectEager(test, {Layout::kContiguous});
}

TEST(Addbmm, FollowsTheRulesForMemory) {
  Random random(9);
  const Case test = RandomAddbmm(random, kF32, {3, 4, 2, 5});
  ExpectInPlace(test, "input");
  ExpectInPlace(RandomAddbmm(random, kF32, {1, 4, 2, 5}), "input");
  ExpectInPlace(RandomAddbmm(random, kF32, {2, 5, 17, 2}), "input");
  ExpectOverlapRules(test);
  ExpectFarOffsets(RandomAddbmm(random, kI8, {3, 4, 2, 5}));
}

TEST(Addbmm, RunsInPlans) {
  Random random(10);
  ExpectPlans({"[2,3]", "[1,2,N]", "[1,N,3]"}, [&](int64_t n) {
    return RandomAddbmm(random, kF32, {1, 2, n, 3});
  });
}

TEST(Addbmm, RefusesWrongCalls) {
  const auto call = [](const Shape& input, const Shape& batch1,
                       const Shape& batch2, DType dtype = kI32,
                       double alpha = 1) {
    return Invocation{"addbmm",
                      {{"input", Array(dtype, input)},
                       {"batch1", Array(dtype, batch1)},
                       {"batch2", Array(dtype, batch2)},
                       {"alpha", alpha}}};
  };
  ExpectRefused(call({}, {3, 4}, {2, 4, 5}), SJ_ERROR_SHAPE, {"3 dims"});
  ExpectRefused(call({1, 3, 5}, {2, 3, 4}, {2, 4, 5}), SJ_ERROR_SHAPE,
                {"at most 2 dims"});
  ExpectRefused(call({}, {1, 3, 4}, {2, 4, 5}), SJ_ERROR_SHAPE,
                {"batch1 dim 0 (1)", "batch2 dim 0 (2)"});
  ExpectRefused(call({}, {2, 3, 4}, {2, 6, 5}), SJ_ERROR_SHAPE,
                {"batch1 dim 2 (4)", "batch2 dim 1 (6)"});
  ExpectRefused(call({3}, {2, 3, 4}, {2, 4, 5}), SJ_ERROR_SHAPE,
                {"input dim 0 (3)", "(5)"});
  ExpectRefused(call({}, {2, 3, 4}, {2, 4, 5}, kI32, 0.5), SJ_ERROR_VALUE,
                {"alpha", "0.5"});
  ExpectRefused(call({}, {2, 3, 4}, {2, 4, 5}, kBool), SJ_ERROR_TYPE, {"bool"});
}

}  // namespace
}  // namespace shapejit::conformance
