#include <algorithm>
#include <cmath>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// `dtype` is what the operands are expected to promote to.
// An integer 0, which is no divisor and has division_test.cc, becomes 1.
Case Fmod(const Operand& input, Operand other, DType dtype) {
  if (Array* divisors = std::get_if<Array>(&other);
      divisors && !IsFloat(dtype)) {
    for (int64_t i = 0; i < divisors->size(); ++i) {
      if ((*divisors)[i] == 0) divisors->Set(i, 1);
    }
  }
  Array a = AsArray(input, dtype).Cast(dtype);
  Array b = AsArray(other, dtype).Cast(dtype);
  const Shape shape = BroadcastShape(a.shape(), b.shape());
  a = a.Expand(shape);
  b = b.Expand(shape);
  Array result(dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    result.Set(i, std::fmod(a[i], b[i]));
  }
  return {{"fmod", {{"input", input}, {"other", other}}}, result};
}

Case Fmod(const Array& input, const Operand& other) {
  return Fmod(input, other, input.dtype());
}

TEST(Fmod, HasTheSignOfTheDividend) {
  ExpectEager(Giving(
      Fmod(Vector(kF32, {5.5, -5.5, 5.5, -6}), Vector(kF32, {2, 2, -2, 2})),
      {1.5, -1.5, 1.5, -0.0}));
  ExpectEager(Giving(Fmod(Vector(kI32, {7, -7, 7}), Vector(kI32, {3, 3, -3})),
                     {1, -1, 1}));
}

TEST(Fmod, NeverTrapsOnADivisor) {
  ExpectEager(Giving(Fmod(Vector(kF32, {3, 0}), 0), {kNan, kNan}));
  ExpectEager(Giving(Fmod(Vector(kI32, {INT32_MIN}), -1), {0}));
  ExpectEager(Giving(Fmod(Vector(kI64, {INT64_MIN}), -1), {0}));
}

TEST(Fmod, IsExactForAHugeQuotientAtEveryLength) {
  for (int64_t n = 1; n <= 70; ++n) {
    ExpectEager(Giving(Fmod(Array(kF64, {n}, {1e308}), Array(kF64, {n}, {0.5})),
                       std::vector<Number>(n)),
                {Layout::kContiguous});
  }
}

TEST(Fmod, TakesAllPairsOfEdgeValuesInEveryDType) {
  for (const DType dtype : Sweep(kNumbers)) {
    const std::vector<Number> edges = EdgeValues(dtype);
    ExpectEager(Fmod(Array(dtype, {std::ssize(edges), 1}, edges),
                     Vector(dtype, edges)));
    Random random(1);
    ExpectEager(
        Fmod(random.Anything(dtype, {1'301}), random.Anything(dtype, {1'301})));
  }
}

// A kernel may divide in floats while the quotient is small enough. No special
// value here makes it give that up, and the dividends lie at and beside exact
// multiples, where a rounded quotient is off by one.
TEST(Fmod, IsExactBesideMultiplesOfTheDivisor) {
  Random random(2);
  for (const auto& [dtype, digits] :
       {std::pair(kF32, 24), {kF64, 53}, {kI32, 24}, {kI64, 53}}) {
    for (const int bits : {3, digits / 2, digits - 9, digits - 1, digits + 1}) {
      const Array b = IsFloat(dtype) ? random.Fractions(dtype, {600})
                                     : random.Integers(dtype, {600}, 1, 63);
      Array a = b;
      for (int64_t i = 0; i < a.size(); ++i) {
        const Number multiple = b[i] * random.Between(1, int64_t{1} << bits);
        const Number step = IsFloat(dtype) ? std::ldexp(multiple, -digits) : 1;
        a.Set(i, (multiple + random.Between(-1, 1) * step) * (i % 2 * 2 - 1));
      }
      ExpectEager(Fmod(a, b), {Layout::kContiguous});
    }
  }
}

TEST(Fmod, TakesEverySixteenBitFloat) {
  for (const DType dtype : {kF16, kBF16}) {
    Array all(dtype, {1 << 16});
    for (int64_t i = 0; i < all.size(); ++i) all.SetBits(i, i);
    const Array others = Random(3).Anything(dtype, all.shape());
    // By infinity, each finite value must come back as it went in.
    for (const Case& test : {Fmod(all, Vector(dtype, {kInf})), Fmod(all, 0.3),
                             Fmod(all, others), Fmod(others, all)}) {
      ExpectEager(test, {Layout::kContiguous});
    }
  }
}

TEST(Fmod, PromotesAsPyTorchDoes) {
  Random random(4);
  const std::vector<std::array<DType, 3>> promotions = {
      {kU8, kI8, kI16},   {kBool, kI32, kI32},  {kI16, kI64, kI64},
      {kI64, kF16, kF16}, {kBF16, kI32, kBF16}, {kF16, kBF16, kF32},
      {kF32, kI64, kF32}, {kF64, kF32, kF64}};
  for (const auto& [a, b, result] : promotions) {
    ExpectEager(
        Fmod(random.Anything(a, {301}), random.Anything(b, {301}), result));
  }
}

TEST(Fmod, TakesAScalarOnEitherSide) {
  Random random(5);
  ExpectEager(Fmod(random.Anything(kI8, {70}), -7, kI8));
  ExpectEager(Fmod(100, random.Anything(kU8, {70}), kU8));
  ExpectEager(Fmod(random.Anything(kF16, {70}), 0.1, kF16));
  ExpectEager(Fmod(1e300, random.Anything(kF64, {70}), kF64));
  ExpectEager(Fmod(random.Anything(kF32, {70}), 3, kF32));
  ExpectEager(Fmod(random.Anything(kI32, {70}), 2.5, kF32));
  ExpectEager(Fmod(random.Anything(kI64, {70}), (int64_t{1} << 53) + 1, kI64));
  ExpectEager(Giving(Fmod(7, 4, kI64), {3}));
  ExpectEager(Giving(Fmod(1e308, 0.5, kF64), {0}));
}

TEST(Fmod, RoundsOnceIntoAnOutputOfAnotherDType) {
  Random random(6);
  for (const auto& [dtype, out] :
       {std::pair(kF64, kBF16), {kF32, kF16}, {kI32, kF64}}) {
    Case test =
        Fmod(random.Anything(dtype, {301}), random.Anything(dtype, {301}));
    test.expected = test.expected.Cast(out);
    ExpectEager(test, {Layout::kContiguous, Layout::kSpaced});
  }
}

TEST(Fmod, TakesEmptyAndZeroDimTensors) {
  const Array seven(kF32, {}, {7});
  ExpectEager(Giving(Fmod(seven, Array(kF32, {}, {4})), {3}));
  ExpectEager(Giving(Fmod(seven, Vector(kF32, {4, 5})), {3, 2}));
  ExpectEager(Fmod(Array(kF32, {0}), seven));
  ExpectEager(Fmod(Array(kF32, {3, 1}), Array(kF32, {0})));
}

TEST(Fmod, BroadcastsAtRandom) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype = std::array{kI8, kF16, kF32, kI64}[seed % 4];
    const int64_t rank = random.Between(1, 8);
    Shape full = random.ShapeOfRank(rank, rank < 4 ? 5 : 2);
    full.back() = random.Between(1, 70);
    const auto operand = [&] {
      Shape shape(full.begin() + random.Between(0, rank) / 2, full.end());
      for (int64_t& size : shape) size = random.OneIn(4) ? 1 : size;
      return random.Anything(dtype, shape);
    };
    const Array input = operand();
    ExpectEager(
        Fmod(input, seed % 3 == 0 ? operand().Expand(full) : operand()));
  }
}

TEST(Fmod, SharesLargeOutputsAmongTasks) {
  Random random(7);
  ExpectEager(
      Fmod(random.Anything(kF32, {7, 9'001}), random.Anything(kF32, {7, 1})),
      {Layout::kContiguous, Layout::kTransposed, Layout::kReversed});
  const Array input = random.Integers(kI64, {131, 1'021}, -99'999, 99'999);
  ExpectEager(Fmod(input, 97), {Layout::kContiguous, Layout::kMisaligned});
  ExpectEager(Fmod(input, random.Integers(kI64, {1'021}, -99, 99)),
              {Layout::kMisaligned});
}

TEST(Fmod, RunsThroughPlans) {
  Random random(8);
  ExpectPlans({"[N]", "[N]"}, [&](int64_t n) {
    return Fmod(random.Anything(kBF16, {n}), random.Anything(kBF16, {n}));
  });
  ExpectPlans({"[3,N]", "[3,1]"}, [&](int64_t n) {
    return Fmod(random.Anything(kF32, {3, n}), random.Anything(kF32, {3, 1}));
  });
  ExpectPlans({"[N,8]", "[8]"}, [&](int64_t n) {
    return Fmod(random.Anything(kI16, {n, 8}), random.Anything(kI16, {8}));
  });
}

TEST(Fmod, ReachesFarOffsets) {
  Random random(9);
  for (const DType dtype : {kI8, kF32}) {
    ExpectFarOffsets(
        Fmod(random.Anything(dtype, {3, 48}), random.Anything(dtype, {3, 48})));
    ExpectFarOffsets(Fmod(Vector(dtype, {7, 8, 9}), Vector(dtype, {4, 3, 5})));
  }
}

TEST(Fmod, FollowsTheOverlapRules) {
  Random random(10);
  const Case test =
      Fmod(random.Anything(kF32, {3, 301}), random.Anything(kF32, {3, 301}));
  ExpectInPlace(test, "input");
  ExpectInPlace(test, "other");
  ExpectOverlapRules(test);
}

TEST(Fmod, ReadsAllOfAnInputThatTheOutputInterleavesOrReverses) {
  const Device& device = TestDevice();
  const Array before = Vector(kI32, {11, 12, 13, 14, 15, 16, 17});
  const auto after = [&](int64_t start, int64_t stride) {
    const Placed buffer(device, before, Layout::kContiguous, kPoisons[0]);
    auto* const data = static_cast<int32_t*>(buffer.view().data());
    device.CallInto(
        "fmod", {TensorView(data, kI32, {3}, {2}, device.location()), 10},
        {TensorView(data + start, kI32, {3}, {stride}, device.location())});
    return buffer.Read().elements;
  };
  EXPECT_EQ(Difference(after(2, 2), Vector(kI32, {11, 12, 1, 14, 3, 16, 5})),
            "");
  EXPECT_EQ(Difference(after(1, 2), Vector(kI32, {11, 1, 13, 3, 15, 5, 17})),
            "");
  EXPECT_EQ(Difference(after(4, -2), Vector(kI32, {5, 12, 3, 14, 1, 16, 17})),
            "");
}

TEST(Fmod, RefusesWrongArguments) {
  const auto call = [](const Operand& input, const Operand& other) {
    return Invocation{"fmod", {{"input", input}, {"other", other}}};
  };
  ExpectRefused(call(Array(kF32, {3}), Array(kF32, {4})), SJ_ERROR_SHAPE,
                {"fmod", "3", "4"});
  ExpectRefused(call(Array(kBool, {3}), Array(kBool, {3})), SJ_ERROR_TYPE,
                {"bool"});
  ExpectRefused(call(Array(kI8, {3}), 300), SJ_ERROR_VALUE, {"300", "i8"});
}

}  // namespace
}  // namespace shapejit::conformance
