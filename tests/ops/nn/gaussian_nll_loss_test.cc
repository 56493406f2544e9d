#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct LossOptions {
  std::string reduction = "mean";
  bool full = false;
  double eps = 1e-6;
};

Invocation CallLoss(const Array& input, const Array& target, const Operand& var,
                    const LossOptions& options = {}) {
  return {"gaussian_nll_loss",
          {{"input", input},
           {"target", target},
           {"var", var},
           {"full", options.full},
           {"eps", options.eps},
           {"reduction", options.reduction}}};
}

// The result has the dtype of `input`. It may be off by a few roundings of the
// dtype that it is computed in, on the scale of the terms, and by one of its
// own.
Case Loss(const Array& input, const Array& target, const Operand& var,
          const LossOptions& options = {}) {
  const DType dtype = input.dtype();
  const DType wide = dtype == kF64 ? kF64 : kF32;
  const Shape shape = BroadcastShape(input.shape(), target.shape());
  Array v = AsArray(var, wide);
  if (v.rank() + 1 == input.rank()) {
    Shape strides = RowMajorStrides(v.shape());
    strides.push_back(0);
    v = v.Gather(input.shape(), strides);
  }
  v = v.Expand(shape);
  const Array x = input.Expand(shape);
  const Array t = target.Expand(shape);
  const bool reduces = options.reduction != "none";
  const Number eps = Array(wide, {}, {options.eps})[0];
  Array result(dtype, reduces ? Shape() : shape);
  Number sum = 0;
  Number scale = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    const Number clamped = std::max(v[i], eps);
    const Number square = (x[i] - t[i]) * (x[i] - t[i]) / clamped;
    const Number loss =
        (std::log(clamped) + square +
         (options.full ? std::log(2 * std::numbers::pi_v<Number>) : 0)) /
        2;
    const Number size =
        std::isfinite(loss) ? std::abs(std::log(clamped)) + square + 1 : 0;
    scale = reduces ? scale + size : std::max(scale, size);
    sum += loss;
    if (!reduces) result.Set(i, loss);
  }
  if (options.reduction == "mean") {
    sum /= x.size();
    scale /= std::max<int64_t>(x.size(), 1);
  }
  if (reduces) result.Set(0, sum);
  const Number unit = dtype == kBF16  ? 0x1p-8
                      : dtype == kF16 ? 0x1p-11
                      : dtype == kF32 ? 0x1p-22
                                      : 0x1p-50;
  return {CallLoss(input, target, var, options),
          result,
          {.either_zero = true, .absolute = scale * unit}};
}

Array Variances(Random& random, DType dtype, const Shape& shape) {
  Array var = random.Fractions(dtype, shape);
  for (int64_t i = 0; i < var.size(); ++i) var.Set(i, 1.25 + var[i]);
  return var;
}

Case RandomLoss(Random& random, DType dtype, const Shape& shape,
                const Shape& var, const LossOptions& options = {}) {
  return Loss(random.Fractions(dtype, shape), random.Fractions(dtype, shape),
              Variances(random, dtype, var), options);
}

TEST(GaussianNllLoss, DoesNotOverflowInHalfPrecision) {
  for (const char* reduction : {"none", "mean"}) {
    // 452.3 rounds to this.
    Case test = Giving(Loss(Vector(kF16, {300}), Vector(kF16, {0}),
                            Vector(kF16, {100}), {reduction}),
                       {452.25});
    test.tolerance = {};
    ExpectEager(test);
  }
}

TEST(GaussianNllLoss, SumsInMoreThanItsOwnPrecision) {
  // Each loss is (log 1 + 4) / 2.
  const Array twos(kBF16, {512}, {2});
  Case test =
      Giving(Loss(twos, Array(kBF16, {512}), Array(kBF16, {512}, {1}), {"sum"}),
             {1'024});
  test.tolerance = {};
  ExpectEager(test);
}

TEST(GaussianNllLoss, TakesEveryDTypeAndReduction) {
  Random random(1);
  for (const DType dtype : Sweep({kF32, kF16, kBF16, kF64})) {
    for (const char* reduction : {"none", "mean", "sum"}) {
      ExpectEager(RandomLoss(random, dtype, {3, 301}, {3, 301},
                             {reduction, /*full=*/dtype == kF64}));
    }
  }
  ExpectEager(Loss(random.Fractions(kF32, {40}), random.Fractions(kF16, {40}),
                   Variances(random, kBF16, {40})));
}

TEST(GaussianNllLoss, TakesEveryFormOfVar) {
  Random random(2);
  for (const char* reduction : {"none", "mean"}) {
    for (const Shape& var :
         {Shape{}, Shape{4, 4}, Shape{4, 1, 4}, Shape{1, 1, 1}}) {
      ExpectEager(RandomLoss(random, kF32, {4, 4, 4}, var, {reduction}));
    }
    const Array input = random.Fractions(kF32, {5, 1});
    ExpectEager(
        Loss(input, random.Fractions(kF32, {2, 1, 9}), 0.5, {reduction}));
    ExpectEager(Loss(input, random.Fractions(kF32, {2, 1, 9}),
                     Variances(random, kF32, {5}), {reduction}));
  }
}

TEST(GaussianNllLoss, ClampsVarAndPropagatesSpecialValues) {
  const Array ones(kF32, {5}, {1});
  const Array var = Vector(kF32, {0, -0.0, 1e-3, kInf, kNan});
  ExpectEager(
      Loss(ones, Vector(kF32, {0.5}), var, {.reduction = "none", .eps = 0.25}));
  ExpectEager(Giving(Loss(ones, ones, var), {kNan}));
}

TEST(GaussianNllLoss, SumsTheLogsOfVariancesOfAnySize) {
  Random random(5);
  for (const DType dtype : {kF32, kF64}) {
    const Array zeros(dtype, {700}, {0});
    const int range = dtype == kF32 ? 120 : 1'000;
    // Their products would overflow, underflow, or neither.
    for (const auto& [least, most] :
         {std::pair(range, range), {-range, -range}, {-range, range}, {0, 0}}) {
      Array var = Variances(random, dtype, {700});
      for (int64_t i = 0; i < var.size(); ++i) {
        var.Set(i, std::ldexp(var[i],
                              static_cast<int>(random.Between(least, most))));
      }
      const LossOptions options = {.reduction = "sum", .eps = 0};
      ExpectEager(Loss(zeros, zeros, var, options), {Layout::kContiguous});
      const Number subnormal = std::ldexp(Number{3}, -range - 25);
      for (const Number unusual : {subnormal, kInf}) {
        var.Set(300, unusual);
        ExpectEager(Loss(zeros, zeros, var, options), {Layout::kContiguous});
      }
    }
  }
}

TEST(GaussianNllLoss, TakesEmptyLargeAndFarTensors) {
  Random random(3);
  ExpectEager(Giving(RandomLoss(random, kF32, {0, 3}, {0}), {kNan}));
  ExpectEager(Giving(RandomLoss(random, kF32, {0}, {0}, {"sum"}), {0}));
  ExpectEager(RandomLoss(random, kF32, {3, 0}, {3}, {"none"}));
  ExpectEager(RandomLoss(random, kF32, {}, {}));
  ExpectEager(RandomLoss(random, kF32, {3, 20'001}, {3, 20'001}),
              {Layout::kContiguous, Layout::kTransposed});
  ExpectFarOffsets(RandomLoss(random, kF32, {3, 48}, {3, 48}, {"none"}));
}

TEST(GaussianNllLoss, RunsThroughPlansAndInPlace) {
  Random random(4);
  ExpectPlans({"[N,8]", "[N,8]", "[N]"}, [&](int64_t n) {
    return RandomLoss(random, kF32, {n, 8}, {n}, {"sum"});
  });
  const Case test = RandomLoss(random, kF32, {3, 301}, {3, 301}, {"none"});
  ExpectInPlace(test, "var");
  ExpectOverlapRules(test);
}

TEST(GaussianNllLoss, RefusesWrongArguments) {
  const Array input(kF32, {2, 3}, {1});
  const Array negative(kF32, {2, 3}, {1, 1, 1, 1, -0.5, 1});
  ExpectRefusedInPlace(CallLoss(input, input, negative, {"none"}), "input",
                       SJ_ERROR_VALUE, {"var holds -0.5"});
  ExpectRefused(CallLoss(input, input, negative), SJ_ERROR_VALUE,
                {"gaussian_nll_loss", "var holds -0.5"});
  ExpectRefused(CallLoss(input, input, -1), SJ_ERROR_VALUE, {"var (-1)"});
  ExpectRefused(CallLoss(input, input, Array(kF32, {3})), SJ_ERROR_SHAPE,
                {"var dim 0 (3)", "input dim 0 (2)"});
  ExpectRefused(CallLoss(input, Array(kF32, {2}), 1), SJ_ERROR_SHAPE,
                {"target"});
  ExpectRefused(CallLoss(input.Cast(kI32), input, 1), SJ_ERROR_TYPE,
                {"input", "i32"});
}

}  // namespace
}  // namespace shapejit::conformance
