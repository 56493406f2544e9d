#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

using Scales = std::vector<double>;

// `ratios` has an entry for each spatial dim.
Array Sample(const Array& input, const Shape& shape,
             const std::vector<float>& ratios, bool exact) {
  const Shape strides = RowMajorStrides(input.shape());
  Array result(input.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t source = 0;
    int64_t rest = i;
    for (int d = input.rank(); d-- > 0; rest /= shape[d]) {
      int64_t index = rest % shape[d];
      if (d >= 2) {
        const float position =
            (static_cast<float>(index) + (exact ? 0.5F : 0)) * ratios[d - 2];
        index = std::min(static_cast<int64_t>(position), input.shape()[d] - 1);
      }
      source += index * strides[d];
    }
    result.Set(i, input[source]);
  }
  return result;
}

Case ToSize(const Array& input, const Shape& sizes, bool exact = false) {
  Shape shape = input.shape();
  std::vector<float> ratios;
  for (int d = 2; d < input.rank(); ++d) {
    ratios.push_back(static_cast<float>(shape[d]) /
                     static_cast<float>(sizes[d - 2]));
    shape[d] = sizes[d - 2];
  }
  return {{"upsample_nearest",
           {{"input", input}, {"size", sizes}, {"exact", exact}}},
          Sample(input, shape, ratios, exact)};
}

Case ByScale(const Array& input, const Scales& scales, bool exact = false) {
  Shape shape = input.shape();
  std::vector<float> ratios;
  for (int d = 2; d < input.rank(); ++d) {
    ratios.push_back(static_cast<float>(1 / scales[d - 2]));
    shape[d] = std::floor(static_cast<double>(shape[d]) * scales[d - 2]);
  }
  return {{"upsample_nearest",
           {{"input", input}, {"scale_factor", scales}, {"exact", exact}}},
          Sample(input, shape, ratios, exact)};
}

Case AsInterpolate(Case test) {
  auto& last = test.call.arguments.back();
  const std::string mode =
      std::get<bool>(last.second) ? "nearest-exact" : "nearest";
  test.call.op = "interpolate";
  last = {"mode", mode};
  return test;
}

// Each element is its own index.
Array Positions(int64_t count) {
  std::vector<Number> values(count);
  std::iota(values.begin(), values.end(), 0);
  return {kI32, {1, 1, count}, values};
}

TEST(Upsample, PicksTheKnownSources) {
  ExpectEager(Giving(ToSize(Positions(3), {5}), {0, 0, 1, 1, 2}));
  ExpectEager(Giving(ToSize(Positions(3), {5}, true), {0, 0, 1, 2, 2}));
  const Case shrinking = ToSize(Positions(26), {22});
  EXPECT_EQ(shrinking.expected[11], 12);
  ExpectEager(shrinking);
  const Case twentyfold = AsInterpolate(ByScale(Positions(10), {20}));
  EXPECT_EQ(twentyfold.expected.shape(), (Shape{1, 1, 200}));
  ExpectEager(twentyfold);
}

TEST(Upsample, FollowsTheScaleWhereTheSizesSuggestAWholeFactor) {
  ExpectEager(Giving(ByScale(Positions(3), {1.3}), {0, 0, 1}));
  ExpectEager(Giving(ByScale(Positions(3), {2.3}), {0, 0, 0, 1, 1, 2}));
  ExpectEager(ByScale(Positions(20), {2.04}));
  // In f32, 41 times 1/41 is below 1.
  const Case rounding = ByScale(Positions(2), {41});
  EXPECT_EQ(rounding.expected[41], 0);
  ExpectEager(rounding);
}

TEST(Upsample, RepeatsEveryDTypeByWholeFactors) {
  Random random(1);
  for (const DType dtype : Sweep(kAllDTypes)) {
    for (const double factor : {1, 2, 3, 4, 5}) {
      ExpectEager(ByScale(random.Anything(dtype, {1, 2, 2, 37}), {2, factor},
                          random.OneIn(2)),
                  {Layout::kContiguous, Layout::kMisaligned,
                   Layout::kChannelsLast, Layout::kReversed});
    }
  }
}

TEST(Upsample, TakesOneNumberForAllDims) {
  const Array input = Random(2).Anything(kF32, {2, 2, 3, 2, 4});
  Case test = ToSize(input, {3, 3, 3});
  test.call.arguments[1].second = 3;
  ExpectEager(test);
  test = AsInterpolate(ByScale(input, {1.5, 1.5, 1.5}, true));
  test.call.arguments[1].second = 1.5;
  ExpectEager(test);
}

TEST(Upsample, AllocatesAChannelsLastResultForSuchAnInput) {
  const Device& device = TestDevice();
  const auto strides_of_result = [&](const Shape& shape, Layout layout) {
    const Placed input(device, Array(kF16, shape), layout, kPoisons[0]);
    const Tensor result =
        device.Call("interpolate", {input.view(), {"scale_factor", 2}});
    device.Synchronize();
    return result.strides().empty()
               ? RowMajorStrides({result.shape().begin(), result.shape().end()})
               : Shape(result.strides().begin(), result.strides().end());
  };
  const Layout last = Layout::kChannelsLast;
  EXPECT_EQ(strides_of_result({2, 3, 4}, last), (Shape{24, 1, 3}));
  EXPECT_EQ(strides_of_result({1, 3, 4, 5}, last), (Shape{240, 1, 30, 3}));
  EXPECT_EQ(strides_of_result({2, 3, 1, 2, 2}, last),
            (Shape{96, 1, 48, 12, 3}));
  for (const Layout other : {Layout::kContiguous, Layout::kSpaced}) {
    EXPECT_EQ(strides_of_result({2, 3, 4, 5}, other), (Shape{240, 80, 10, 1}));
  }
}

TEST(Upsample, FillsTheChannelsLastResultThatItAllocates) {
  const Device& device = TestDevice();
  const Array input(kI32, {1, 2, 2}, {1, 2, 3, 4});
  const Placed placed(device, input, Layout::kChannelsLast, kPoisons[0]);
  const Tensor result =
      device.Call("upsample_nearest", {placed.view(), {"size", 3}});
  std::vector<int32_t> memory(6);
  device.Copy(memory.data(), result.data(), memory.size() * sizeof(int32_t));
  device.Synchronize();
  EXPECT_EQ(memory, (std::vector{1, 3, 1, 3, 2, 4}));
}

TEST(Upsample, TakesEmptyTensors) {
  ExpectEager(ToSize(Array(kF32, {0, 2, 3}), {5}));
  ExpectEager(ByScale(Array(kF32, {2, 0, 3, 3}), {2, 0.5}));
  ExpectEager(ByScale(Array(kF32, {2, 2, 0, 0}), {2, 0.5}));
  ExpectEager(Giving(ToSize(Positions(9), {1}, true), {4}));
}

TEST(Upsample, SharesLargeOutputsAmongTasks) {
  Random random(3);
  ExpectEager(ByScale(random.Anything(kI64, {1, 1, 30'011}), {3}),
              {Layout::kContiguous, Layout::kSpaced});
  ExpectEager(ToSize(random.Anything(kI64, {2, 3, 7, 1'000}), {5, 2'503}),
              {Layout::kContiguous, Layout::kChannelsLast});
  ExpectEager(ByScale(random.Anything(kI64, {1, 19, 3, 1'001}), {2, 2}),
              {Layout::kMisaligned, Layout::kChannelsLast});
}

TEST(Upsample, StretchesManyRowsOfEachElementSize) {
  Random random(6);
  for (const DType dtype : {kU8, kF16, kF32, kI64}) {
    // Sources that are close together, too far apart, and too few.
    for (const auto& [from, to] :
         {std::pair(37, 61), {37, 36}, {61, 19}, {3, 50}}) {
      ExpectEager(ToSize(random.Anything(dtype, {1, 9, from}), {to}),
                  {Layout::kContiguous, Layout::kSpaced, Layout::kReversed});
    }
    ExpectEager(ByScale(random.Anything(dtype, {1, 3, 5, 11}), {2, 3}),
                {Layout::kChannelsLast});
  }
}

TEST(Upsample, MatchesTheReferenceOnRandomCalls) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t spatial = 1 + seed % 3;
    Shape shape = {random.Between(1, 2), random.Between(1, 20)};
    Shape sizes;
    Scales scales;
    for (int64_t d = 0; d < spatial; ++d) {
      shape.push_back(random.Between(2, 24 / (spatial * spatial) + 1));
      sizes.push_back(random.Between(1, 2 * shape.back()));
      scales.push_back(0.1 * static_cast<double>(random.Between(5, 25)));
    }
    const Array input = random.Anything(random.OneIn(2) ? kU8 : kF32, shape);
    const bool exact = random.OneIn(2);
    Case test = random.OneIn(2) ? ToSize(input, sizes, exact)
                                : ByScale(input, scales, exact);
    if (random.OneIn(2)) test = AsInterpolate(test);
    ExpectEager(test);
    ExpectEager(test, {Layout::kChannelsLast});
  }
}

TEST(Upsample, RunsThroughPlans) {
  Random random(4);
  ExpectPlans({"[1,2,N]"}, [&](int64_t n) {
    return ByScale(random.Anything(kF16, {1, 2, n}), {1.7});
  });
}

TEST(Upsample, ReachesFarOffsets) {
  ExpectFarOffsets(ToSize(Random(5).Anything(kU8, {3, 2, 20}), {40}));
}

TEST(Upsample, FollowsTheOverlapRules) {
  ExpectOverlapRules(ByScale(Random(6).Anything(kI32, {2, 3, 50}), {2}));
}

TEST(Upsample, RefusesWrongArguments) {
  const Array image(kF32, {1, 1, 4, 4});
  const auto with = [](const Array& input, const std::string& name,
                       const Operand& value) {
    return Invocation{"interpolate", {{"input", input}, {name, value}}};
  };
  Invocation both = with(image, "size", 2);
  both.arguments.emplace_back("scale_factor", 2);
  ExpectRefused(both, SJ_ERROR_VALUE, {"exactly one"});
  ExpectRefused({"interpolate", {{"input", image}}}, SJ_ERROR_VALUE,
                {"exactly one"});
  ExpectRefused(with(image, "mode", std::string("bicubic")), SJ_ERROR_VALUE,
                {"bicubic"});
  ExpectRefused(with(image, "size", Shape{2}), SJ_ERROR_VALUE,
                {"each spatial"});
  ExpectRefused(with(image, "size", Shape{2, 0}), SJ_ERROR_VALUE, {"positive"});
  ExpectRefused(with(image, "size", 2.5), SJ_ERROR_TYPE, {"size", "2.5"});
  ExpectRefused(with(image, "size", INT64_MAX), SJ_ERROR_SHAPE, {"2^63"});
  ExpectRefused(with(image, "scale_factor", -1), SJ_ERROR_VALUE, {"positive"});
  ExpectRefused(with(image, "scale_factor", std::nan("")), SJ_ERROR_VALUE,
                {"finite"});
  ExpectRefused(with(image, "scale_factor", 1e300), SJ_ERROR_SHAPE, {"2^63"});
  ExpectRefused(with(image, "scale_factor", 0.2), SJ_ERROR_SHAPE,
                {"dim 2 (4)", "0.2"});
  ExpectRefused(with(Array(kF32, {1, 1, 0}), "size", 2), SJ_ERROR_SHAPE,
                {"empty"});
  for (const size_t rank : {0, 2, 6}) {
    ExpectRefused(with(Array(kF32, Shape(rank, 1)), "size", 2), SJ_ERROR_SHAPE,
                  {"3, 4 or 5"});
  }
}

}  // namespace
}  // namespace shapejit::conformance
