#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct SignedLogs {
  Array signs;
  Array logs;
};

// Gaussian elimination with partial pivoting, in Numbers.
std::pair<Number, Number> SignAndLog(std::vector<Number> a, int64_t n) {
  if (std::ranges::any_of(a, [](Number x) { return std::isnan(x); })) {
    return {kNan, kNan};
  }
  Number sign = 1;
  Number log = 0;
  Number* const m = a.data();
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k; i < n; ++i) {
      if (std::abs(m[i * n + k]) > std::abs(m[best * n + k])) best = i;
    }
    if (best != k) std::swap_ranges(m + k * n, m + k * n + n, m + best * n);
    const Number pivot = m[k * n + k];
    if (pivot == 0) return {0, -kInf};
    if ((pivot < 0) != (best != k)) sign = -sign;
    log += std::log(std::abs(pivot));
    for (int64_t i = k + 1; i < n; ++i) {
      const Number factor = m[i * n + k] / pivot;
      for (int64_t j = k + 1; j < n; ++j) m[i * n + j] -= factor * m[k * n + j];
    }
  }
  return {sign, log};
}

SignedLogs SlogdetOf(const Array& input) {
  const int64_t n = input.shape().back();
  const Shape batch(input.shape().begin(), input.shape().end() - 2);
  SignedLogs result = {{input.dtype(), batch}, {input.dtype(), batch}};
  for (int64_t i = 0; i < result.logs.size(); ++i) {
    std::vector<Number> matrix(n * n);
    for (int64_t j = 0; j < n * n; ++j) matrix[j] = input[i * n * n + j];
    const auto [sign, log] = SignAndLog(matrix, n);
    result.signs.Set(i, sign);
    result.logs.Set(i, log);
  }
  return result;
}

// A few roundings for each pivot, and of the logarithm itself. That is enough
// for matrices that are well conditioned.
Tolerance LogTolerance(const Array& input, const Array& logs) {
  Number scale = input.shape().back();
  for (int64_t i = 0; i < logs.size(); ++i) {
    if (std::isfinite(logs[i])) scale = std::max(scale, std::abs(logs[i]));
  }
  return {.either_zero = true,
          .absolute = scale * (input.dtype() == kF32 ? 0x1p-21 : 0x1p-50)};
}

Case Logdet(const Array& input) {
  auto [signs, logs] = SlogdetOf(input);
  const Tolerance tolerance = LogTolerance(input, logs);
  for (int64_t i = 0; i < logs.size(); ++i) {
    if (signs[i] < 0) logs.Set(i, kNan);
  }
  return {{"logdet", {{"input", input}}}, logs, tolerance};
}

// The signs have a layout of their own.
void ExpectSlogdet(const Array& input, Layout layout = Layout::kContiguous) {
  SCOPED_TRACE(input.Type());
  const auto [signs, logs] = SlogdetOf(input);
  const Device& device = TestDevice();
  for (const uint8_t poison : kPoisons) {
    const Placed placed(device, input, layout, poison);
    const Placed sign(device, input.dtype(), logs.shape(), Layout::kSpaced,
                      poison);
    const Placed log(device, input.dtype(), logs.shape(), layout, poison);
    device.CallInto("slogdet", {placed.view()}, {sign.view(), log.view()});
    EXPECT_EQ(Difference(sign.Read().elements, signs), "");
    EXPECT_EQ(Difference(log.Read().elements, logs, LogTolerance(input, logs)),
              "");
    EXPECT_TRUE(sign.Read().poison_intact && log.Read().poison_intact);
  }
}

// Dense and well conditioned, but only with pivoting: each row has one large
// element of either sign, in a random place, and the diagonal may be tiny.
Array ShuffledMatrices(Random& random, DType dtype, Shape shape, int64_t n) {
  shape.insert(shape.end(), {n, n});
  Array matrices = random.Fractions(dtype, shape);
  std::vector<int64_t> places(n);
  for (int64_t first = 0; first < matrices.size(); first += n * n) {
    for (int64_t i = 0; i < n; ++i) {
      places[i] = i;
      std::swap(places[i], places[random.Between(0, i)]);
    }
    for (int64_t i = 0; i < n; ++i) {
      if (random.OneIn(2)) matrices.Set(first + i * n + i, 1e-20);
      matrices.Set(first + i * n + places[i],
                   (random.OneIn(2) ? 2 : -2) * std::sqrt(Number{1} + n));
    }
  }
  return matrices;
}

Array ScaledIdentity(DType dtype, int64_t n, Number scale) {
  std::vector<Number> period(n + 1);
  period[0] = scale;
  return {dtype, {n, n}, period};
}

TEST(Logdet, HasNoThresholdForSmallPivots) {
  ExpectEager(Giving(Logdet(ScaledIdentity(kF32, 1, 1e-7)), {-16.1180957}));
  ExpectEager(Giving(Logdet(ScaledIdentity(kF32, 100, 1e-4)), {-921.034037}),
              {Layout::kContiguous});
}

TEST(Logdet, TakesTheExtremesOfEachDType) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Number value : EdgeValues(dtype)) {
      ExpectSlogdet(ScaledIdentity(dtype, 1, value));
      ExpectSlogdet(ScaledIdentity(dtype, 3, value));
      ExpectSlogdet(ScaledIdentity(dtype, 9, value));
    }
  }
}

TEST(Logdet, NeitherOverflowsNorUnderflowsOnTheWay) {
  for (const DType dtype : {kF32, kF64}) {
    const int top = dtype == kF32 ? 127 : 1023;
    const Number huge = std::ldexp(Number{1}, top);
    const Number large = std::ldexp(Number{1}, top - 30);
    const Number tiny = std::ldexp(Number{3}, -top - 19);
    // A sum that is too large, a multiplier that is too small, subnormal
    // products, and columns that are far apart in size.
    for (const std::vector<Number>& corner :
         {std::vector{huge, huge, -huge, huge},
          {large, large, 1 / large, 2 / large},
          {7 * tiny, tiny, 2 * tiny, tiny},
          {large, 1 / large, large, 2 / large}}) {
      for (const int64_t n : {3, 9, 34}) {
        Array input = ScaledIdentity(dtype, n, 1);
        for (int64_t i = 0; i < 4; ++i) input.Set(i / 2 * n + i % 2, corner[i]);
        ExpectSlogdet(input);
      }
    }
  }
}

TEST(Logdet, GivesNanForNegativeAndMinusInfinityForZero) {
  ExpectEager(Giving(
      Logdet(Array(kF32, {3, 2, 2}, {0, 1, 1, 0, 3, 7, 3, 7, 0, 2, -2, 0})),
      {kNan, -kInf, 1.38629436}));
}

TEST(Logdet, FindsEqualRowsZeroColumnsAndNans) {
  Random random(1);
  for (const int64_t n : {3, 11, 50}) {
    Array input = ShuffledMatrices(random, kF32, {4}, n);
    const auto at = [n](int64_t matrix, int64_t row, int64_t column) {
      return (matrix * n + row) * n + column;
    };
    for (int64_t i = 0; i < n; ++i) {
      input.Set(at(0, n - 1, i), input[at(0, 1, i)]);
      input.Set(at(1, i, 1), 0);
      input.Set(at(2, i, 0), 0);
    }
    input.Set(at(2, 0, n - 1), kNan);
    input.Set(at(3, n - 1, 0), kNan);
    ExpectSlogdet(input);
    ExpectEager(Giving(Logdet(input), {-kInf, -kInf, kNan, kNan}),
                {Layout::kContiguous});
  }
}

TEST(Logdet, TakesEmptyMatricesAndBatches) {
  ExpectEager(Giving(Logdet(Array(kF32, {0, 0})), {0}));
  ExpectEager(Giving(Logdet(Array(kF32, {2, 0, 0})), {0, 0}));
  ExpectEager(Logdet(Array(kF32, {0, 3, 3})));
  ExpectSlogdet(Array(kF64, {2, 0, 0}));
}

TEST(Logdet, TakesRowsThatAreFarApart) {
  Random random(2);
  const Array matrix = ShuffledMatrices(random, kF32, {}, 8);
  Array memory(kF32, {8, 512}, {kNan});
  for (int64_t i = 0; i < 64; ++i) memory.Set(i / 8 * 512 + i % 8, matrix[i]);
  const Device& device = TestDevice();
  const Placed placed(device, memory, Layout::kContiguous, kPoisons[0]);
  const Placed sign(device, kF32, {}, Layout::kContiguous, kPoisons[0]);
  const Placed log(device, kF32, {}, Layout::kContiguous, kPoisons[0]);
  device.CallInto("slogdet",
                  {TensorView(placed.view().data(), kF32, matrix.shape(),
                              Shape{512, 1}, device.location())},
                  {sign.view(), log.view()});
  const auto [signs, logs] = SlogdetOf(matrix);
  EXPECT_EQ(Difference(sign.Read().elements, signs), "");
  EXPECT_EQ(Difference(log.Read().elements, logs, LogTolerance(matrix, logs)),
            "");
}

TEST(Logdet, TakesEveryKindOfOrder) {
  Random random(3);
  for (const int64_t n : {1, 2, 3, 4, 5, 6, 7, 8, 9, 19}) {
    ExpectSlogdet(ShuffledMatrices(random, kF32, {19}, n));
  }
  // Too few to fill a vector.
  ExpectSlogdet(ShuffledMatrices(random, kF32, {}, 19), Layout::kTransposed);
  for (const DType dtype : {kF32, kF64}) {
    for (const int64_t n : {8, 32, 33, 48, 49, 71}) {
      ExpectSlogdet(ShuffledMatrices(random, dtype, {2}, n),
                    n % 2 == 0 ? Layout::kPadded : Layout::kTransposed);
    }
  }
}

TEST(Logdet, SharesOutLargeBatchesAndLargeMatrices) {
  Random random(4);
  ExpectSlogdet(ShuffledMatrices(random, kF32, {3001}, 3));
  // Only a CPU has a separate way for these, and the simulator would be slow.
  if (TestDeviceName().starts_with("sim")) return;
  ExpectSlogdet(ShuffledMatrices(random, kF32, {37}, 40));
  ExpectSlogdet(ShuffledMatrices(random, kF32, {}, 301));
  ExpectSlogdet(ShuffledMatrices(random, kF64, {}, 256));
}

TEST(Logdet, FollowsTheRulesForMemory) {
  Random random(5);
  ExpectEager(Logdet(ShuffledMatrices(random, kF64, {2, 1, 3}, 3)));
  ExpectEager(Logdet(ShuffledMatrices(random, kF32, {2, 2}, 9)));
  const Case test = Logdet(ShuffledMatrices(random, kF32, {5}, 3));
  ExpectOverlapRules(test);
  ExpectFarOffsets(test);
}

TEST(Logdet, RunsInPlans) {
  Random random(6);
  ExpectPlans({"[N,2,2]"}, [&](int64_t n) {
    return Logdet(ShuffledMatrices(random, kF32, {n}, 2));
  });

  Program program;
  program.Output(program.Call("logdet", {program.Input("f32[b,n,n]")}));
  const Plan any_order(TestDevice(), program);
  for (const int64_t n : {0, 1, 2, 8, 34}) {
    ExpectRun(any_order, Logdet(ShuffledMatrices(random, kF32, {3}, n)));
  }
}

TEST(Logdet, CompilesNothingMoreForLargerOrders) {
  ExpectSlogdet(ScaledIdentity(kF32, 9, 2));
  const int64_t loaded = KernelsLoaded();
  for (int64_t n = 10; n < 20; ++n) ExpectSlogdet(ScaledIdentity(kF32, n, 2));
  EXPECT_EQ(KernelsLoaded(), loaded);
}

TEST(Logdet, RefusesWrongCalls) {
  const auto call = [](DType dtype, const Shape& shape) {
    return Invocation{"logdet", {{"input", Array(dtype, shape)}}};
  };
  ExpectRefused(call(kF32, {3}), SJ_ERROR_SHAPE, {"at least 2 dims"});
  ExpectRefused(call(kF32, {2, 3}), SJ_ERROR_SHAPE,
                {"rows (2)", "columns (3)"});
  ExpectRefused(call(kF16, {2, 2}), SJ_ERROR_TYPE, {"f16", "f32 f64"});
}

}  // namespace
}  // namespace shapejit::conformance
