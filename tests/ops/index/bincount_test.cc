#include <algorithm>
#include <optional>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct BincountOptions {
  std::optional<Array> weights;
  int64_t minlength = 0;
  std::optional<int64_t> length;
};

Case Bincount(const Array& x, const BincountOptions& options = {}) {
  const auto& [weights, minlength, length] = options;
  Invocation call = {"bincount", {{"x", x}, {"minlength", minlength}}};
  if (weights) call.arguments.emplace_back("weights", *weights);
  if (length) call.arguments.emplace_back("length", *length);

  int64_t bins = length.value_or(minlength);
  for (int64_t i = 0; !length && i < x.size(); ++i) {
    bins = std::max(bins, static_cast<int64_t>(x[i]) + 1);
  }
  Shape shape = x.shape();
  const int64_t width = std::exchange(shape.back(), bins);
  std::vector<Number> sums(CountOf(shape));
  for (int64_t i = 0; i < x.size(); ++i) {
    const auto id = static_cast<int64_t>(x[i]);
    if (id < 0 || id >= bins) continue;
    sums[i / width * bins + id] += weights ? (*weights)[i] : 1;
  }
  const DType dtype = !weights ? kI64 : weights->dtype() == kF32 ? kF32 : kF64;
  return {call, Array(dtype, shape, sums)};
}

TEST(Bincount, CountsAHundredEqualIds) {
  std::vector<Number> counts(100);
  counts[1] = 100;
  ExpectEager(
      Giving(Bincount(Array(kI64, {100}, {1}), {.minlength = 100}), counts));
}

TEST(Bincount, Counts520Zeros) {
  ExpectEager(Giving(Bincount(Array(kI64, {520})), {520}));
}

TEST(Bincount, Sums512Bf16Ones) {
  ExpectEager(Giving(
      Bincount(Array(kI64, {512}), {.weights = Array(kBF16, {512}, {1})}),
      {512}));
}

TEST(Bincount, TakesEmptyTensors) {
  const Array none(kI64, {0});
  ExpectEager(Giving(Bincount(none, {.minlength = 2}), {0, 0}));
  ExpectEager(Bincount(none));
  ExpectEager(Bincount(none, {.weights = Array(kF32, {0}), .minlength = 2}));
  ExpectEager(Bincount(none, {.weights = Array(kBF16, {0}), .minlength = 2}));
  ExpectEager(Bincount(none, {.length = 3}));
  ExpectEager(Bincount(Array(kI64, {0, 4}), {.length = 3}));
  ExpectEager(Bincount(Array(kI64, {4, 0}), {.length = 3}));
  ExpectEager(Bincount(Array(kI64, {4}), {.length = 0}));
}

TEST(Bincount, TakesEveryIdDType) {
  Random random(1);
  for (const DType dtype : Sweep(kIntegers)) {
    const int64_t largest = dtype == kI8 ? 127 : 255;
    ExpectEager(Bincount(random.Integers(dtype, {700}, 0, largest)));
    ExpectEager(Bincount(random.Anything(dtype, {700}), {.length = 300}));
    ExpectEager(Bincount(random.Anything(dtype, {3, 2, 41}), {.length = 50}));
  }
}

TEST(Bincount, TakesEveryWeightDType) {
  Random random(2);
  for (const DType dtype : Sweep(kAllDTypes, 2)) {
    // Sums of larger i64 weights would round in f64.
    const Array weights = dtype == kI64
                              ? random.Addends(kI32, {301}).Cast(dtype)
                              : random.Addends(dtype, {301});
    ExpectEager(Bincount(random.Integers(kI64, {301}, 0, 60),
                         {.weights = random.WithSpecials(weights)}));
  }
}

TEST(Bincount, SkipsPaddingAndItsWeights) {
  constexpr Number kZeroAs32Bits = 0x1p32;
  const Array x(kI64, {2, 4}, {0, -1, 2, 3, kZeroAs32Bits, 1, 1, -0x1p63});
  const Array weights(kF32, {2, 4}, {1, kNan, 2, kInf, 9, 3, 4, 9});
  ExpectEager(Giving(Bincount(x, {.weights = weights, .length = 3}),
                     {1, 0, 2, 0, 7, 0}));
}

TEST(Bincount, RoundsSumsNoWorseThanAnyOrderWould) {
  Random random(3);
  constexpr int64_t kCount = 64;
  for (const auto& [dtype, unit] :
       {std::pair(kF32, 0x1p-24), {kF64, 0x1p-53}}) {
    Case test = Bincount(random.Integers(kI64, {kCount}, 0, 3),
                         {.weights = random.Fractions(dtype, {kCount})});
    // Each addition errs by at most `unit` times a sum of at most kCount.
    test.tolerance.absolute = kCount * kCount * unit;
    ExpectEager(test);
  }
}

TEST(Bincount, IsRightForFewAndForManyBins) {
  Random random(4);
  // From histograms that fit any thread's private memory to ones that fit none.
  const std::vector<std::pair<int64_t, int64_t>> counts_and_bins = {
      {100'003, 1}, {100'003, 257}, {100'003, 20'000}, {100'003, 300'000},
      {50, 4'096},  {50, 5'000},    {50, 200'000}};
  for (const auto& [count, bins] : counts_and_bins) {
    const Array x = random.Integers(kI64, {count}, 0, bins - 1);
    const Array weights = random.Addends(kF32, {count});
    ExpectEager(Bincount(x), {Layout::kContiguous});
    ExpectEager(Bincount(x, {.weights = weights}), {Layout::kMisaligned});
    ExpectEager(Bincount(x, {.length = bins / 2 + 1}), {Layout::kMisaligned});
    ExpectEager(Bincount(x, {.weights = weights, .length = bins}),
                {Layout::kContiguous});
  }
}

TEST(Bincount, FindsOneLargeIdAmongSmallOnes) {
  const Array small = Random(5).Integers(kI64, {80'001}, 0, 9);
  for (const int64_t position : {0, 40'000, 80'000}) {
    Array x = small;
    x.Set(position, 300'000);
    ExpectEager(Bincount(x), {Layout::kContiguous});
  }
  ExpectEager(Bincount(small, {.minlength = 300'000}), {Layout::kContiguous});
}

TEST(Bincount, CountsLargeBatches) {
  Random random(6);
  for (const Shape& shape : {Shape{3, 40'001}, Shape{2'001, 33}}) {
    ExpectEager(Bincount(random.Integers(kI64, shape, -2, 66), {.length = 64}),
                {Layout::kContiguous, Layout::kTransposed});
  }
}

TEST(Bincount, MatchesTheReferenceOnRandomCalls) {
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool fixed = random.OneIn(2);
    Shape shape = random.ShapeOfRank(fixed ? random.Between(0, 2) : 0, 4);
    shape.push_back(random.Between(0, 600));
    const int64_t bins = random.Between(1, 90);
    BincountOptions options = {.minlength = random.Between(0, 100)};
    if (fixed) options.length = bins;
    if (random.OneIn(2)) options.weights = random.Addends(kF32, shape);
    ExpectEager(
        Bincount(random.Integers(kI64, shape, fixed ? -3 : 0, bins), options));
  }
}

TEST(Bincount, RunsThroughPlans) {
  Random random(7);
  ExpectPlans({"[N]"}, [&](int64_t n) {
    return Bincount(random.Integers(kI32, {n}, 0, 3 * n), {.minlength = 4});
  });
  ExpectPlans({"[2,N]", "[2,N]"}, [&](int64_t n) {
    return Bincount(random.Integers(kI16, {2, n}, -1, 9),
                    {.weights = random.Addends(kF32, {2, n}), .length = 8});
  });
}

TEST(Bincount, ReachesFarOffsets) {
  const Array x = Random(8).Integers(kU8, {3, 40}, 0, 9);
  ExpectFarOffsets(Bincount(x, {.length = 8}));
  ExpectFarOffsets(
      Bincount(Vector(kU8, {2, 0, 2}), {.weights = Vector(kI8, {1, 2, 3})}));
}

TEST(Bincount, FollowsTheOverlapRules) {
  Random random(9);
  const Array x = random.Integers(kI64, {300}, 0, 200);
  ExpectOverlapRules(Bincount(x));
  ExpectOverlapRules(
      Bincount(x, {.weights = random.Addends(kF32, {300}), .length = 250}));
}

TEST(Bincount, RefusesANegativeIdAndCarriesOn) {
  for (const int64_t count : {1, 300, 80'001}) {
    Array x(kI64, {count}, {2});
    x.Set(count - 1, -7);
    ExpectRefused({"bincount", {{"x", x}}}, SJ_ERROR_VALUE, {"bincount", "-7"});
  }
  ExpectRefused({"bincount", {{"x", Vector(kI64, {300'000, -7})}}},
                SJ_ERROR_VALUE, {"-7"});
  ExpectEager(Giving(Bincount(Vector(kI64, {2, 0, 2})), {1, 0, 2}));
}

TEST(Bincount, RefusesAHugeIdBeforeAllocating) {
  // An attempt to allocate the result would end in SJ_ERROR_MEMORY instead.
  ExpectRefused({"bincount", {{"x", Vector(kI64, {INT64_MAX})}}},
                SJ_ERROR_SHAPE, {"bincount", "9223372036854775807"});
  ExpectRefused({"bincount", {{"x", Vector(kI64, {0x1p62})}}}, SJ_ERROR_SHAPE,
                {"bincount"});
}

TEST(Bincount, RefusesWrongArguments) {
  const Array x(kI64, {3});
  ExpectRefused({"bincount", {{"x", x.Cast(kF32)}}}, SJ_ERROR_TYPE, {"f32"});
  ExpectRefused({"bincount", {{"x", Array(kI64, {})}}}, SJ_ERROR_SHAPE, {"x"});
  ExpectRefused({"bincount", {{"x", Array(kI64, {2, 2})}}}, SJ_ERROR_SHAPE,
                {"2 dims"});
  ExpectRefused({"bincount", {{"x", x}, {"minlength", -1}}}, SJ_ERROR_VALUE,
                {"minlength", "-1"});
  ExpectRefused({"bincount", {{"x", x}, {"weights", Array(kF32, {4})}}},
                SJ_ERROR_SHAPE, {"weights", "4", "3"});
}

}  // namespace
}  // namespace shapejit::conformance
