#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

using Row = std::vector<Number>;

// Has `change` rewrite each row of `input`, seen as [outer, length, inner]. The
// tolerance is a few roundings of the largest result.
Case ByRows(const Invocation& call, const Array& input, int64_t length,
            int64_t inner, const std::function<void(Row&)>& change) {
  Array result = input;
  Number largest = 0;
  for (int64_t r = 0; length > 0 && r < input.size() / length; ++r) {
    const int64_t first = r / inner * length * inner + r % inner;
    Row row(length);
    for (int64_t i = 0; i < length; ++i) row[i] = input[first + i * inner];
    change(row);
    for (int64_t i = 0; i < length; ++i) {
      result.Set(first + i * inner, row[i]);
      largest = std::fmax(largest, std::fabs(row[i]));
    }
  }
  const std::string dtype = NameOf(input.dtype());
  const Number unit = dtype == "f64"   ? 0x1p-50
                      : dtype == "f32" ? 0x1p-21
                      : dtype == "f16" ? 0x1p-10
                                       : 0x1p-7;
  return {call, result, {.either_zero = true, .absolute = unit * largest}};
}

int64_t CountFrom(const Array& array, int64_t dim) {
  const Shape& shape = array.shape();
  return CountOf(
      Shape((dim < 0 ? shape.end() : shape.begin()) + dim, shape.end()));
}

Case Softmax(const Array& input, int64_t dim = -1) {
  const int64_t axis = dim < 0 ? dim + input.rank() : dim;
  return ByRows({"softmax", {{"input", input}, {"dim", dim}}}, input,
                input.shape()[axis], CountFrom(input, axis + 1), [](Row& row) {
                  const Number largest = std::ranges::max(row);
                  Number sum = 0;
                  for (Number& x : row) sum += x = std::exp(x - largest);
                  for (Number& x : row) x /= sum;
                });
}

// `affine` holds the weight and the bias, as far as they are given.
Invocation CallNorm(const std::string& op, const Array& input,
                    const std::vector<Array>& affine, int64_t dim = -1) {
  Invocation call = {op, {{"input", input}, {"dim", dim}}};
  if (!affine.empty()) call.arguments.emplace_back("weight", affine[0]);
  if (affine.size() > 1) call.arguments.emplace_back("bias", affine[1]);
  return call;
}

Case Norm(const std::string& op, const Array& input,
          const std::vector<Array>& affine = {}, int64_t dim = -1,
          std::optional<double> eps = std::nullopt) {
  const bool centers = op == "layer_norm";
  const auto change = [&](Row& row) {
    // Counted from the first element, so that no digit is lost.
    const Number origin = centers ? row[0] : 0;
    Number mean = 0;
    Number square = 0;
    for (Number& x : row) x -= origin;
    for (const Number x : row) mean += centers ? x / row.size() : 0;
    for (const Number x : row) square += (x - mean) * (x - mean) / row.size();
    const Number root = std::sqrt(square + eps.value_or(centers ? 1e-5 : 1e-6));
    for (int64_t i = 0; i < std::ssize(row); ++i) {
      row[i] = (row[i] - mean) / root * (affine.empty() ? 1 : affine[0][i]) +
               (affine.size() > 1 ? affine[1][i] : 0);
    }
  };
  Invocation call = CallNorm(op, input, affine, dim);
  if (eps.has_value()) call.arguments.emplace_back("eps", *eps);
  return ByRows(call, input, CountFrom(input, dim), 1, change);
}

// Rows of random digits, each times 2 to its exponent.
Array ScaledRows(Random& random, DType dtype, int64_t n,
                 const std::vector<int>& exponents) {
  Array rows = random.Fractions(dtype, {std::ssize(exponents), n});
  for (int64_t i = 0; i < rows.size(); ++i) {
    rows.Set(i, std::ldexp(rows[i], exponents[i / n]));
  }
  return rows;
}

const std::vector<Layout> kAlongAndAcross = {Layout::kContiguous,
                                             Layout::kTransposed};

Case RandomLayerNorm(Random& random, DType dtype, int64_t rows, int64_t n) {
  return Norm("layer_norm", random.Fractions(dtype, {rows, n}),
              {random.Fractions(dtype, {n}), random.Fractions(dtype, {n})});
}

TEST(Normalize, TakesEveryFloatDType) {
  Random random(1);
  for (const DType dtype : Sweep({kF32, kF16, kBF16, kF64})) {
    ExpectEager(Softmax(random.Fractions(dtype, {3, 19})));
    ExpectEager(RandomLayerNorm(random, dtype, 3, 19));
  }
  ExpectEager(Norm("rms_norm", random.Fractions(kBF16, {3, 19}),
                   {random.Fractions(kF32, {19})}));
}

TEST(Normalize, TakesAnyDim) {
  Random random(2);
  const Array input = random.Fractions(kF32, {3, 4, 5});
  ExpectEager(Softmax(input, 0));
  ExpectEager(Softmax(input, -2));
  ExpectEager(Norm("layer_norm", input, {random.Fractions(kF32, {4, 5})}, 1));
  ExpectEager(Norm("rms_norm", input, {}, -3));
}

TEST(Normalize, TakesRowsOfEveryLength) {
  Random random(3);
  for (const int64_t n : {1, 3, 7, 8, 9, 31, 48, 100, 384, 513, 1'025}) {
    const int64_t rows = std::min<int64_t>(2 + 1'100 / n, 270);
    ExpectEager(Softmax(random.Fractions(kF32, {rows, n})),
                {Layout::kContiguous});
    ExpectEager(RandomLayerNorm(random, kF32, rows, n), {Layout::kContiguous});
  }
}

TEST(Normalize, MergesTheSegmentsOfLongRows) {
  Random random(4);
  constexpr int64_t kLength = 8'192 + 300;
  Array input = random.Fractions(kF32, {2, kLength});
  for (int64_t i = 8'192; i < kLength; ++i) input.Set(i, input[i] + 3);
  const Array weight = random.Fractions(kF32, {kLength});
  ExpectEager(Norm("layer_norm", input, {weight}), {Layout::kContiguous});
  ExpectEager(Norm("rms_norm", input, {weight}), {Layout::kContiguous});
  for (int64_t i = 0; i < 8'192; ++i) input.Set(kLength + i, -kInf);
  ExpectEager(Softmax(input), {Layout::kContiguous});
  ExpectEager(Softmax(Array(kF32, {kLength}, {-kInf})), {Layout::kContiguous});
}

TEST(Softmax, TakesMasksAndSpecialValues) {
  ExpectEager(Giving(
      Softmax(Array(kF32, {7, 2},
                    {1'000, 1'000, -10'000, 0, -3.4e38L, -3.4e38L, 3e38L, -kInf,
                     -kInf, -kInf, kInf, 0, 0, kNan})),
      {0.5, 0.5, 0, 1, 0.5, 0.5, 1, 0, kNan, kNan, kNan, kNan, kNan, kNan}));
  // The difference of these overflows, also between segments.
  ExpectEager(Giving(Softmax(Array(kF32, {2}, {-3e38L, 3e38L})), {0, 1}));
  Array spread(kF32, {8'200, 2}, {-3e38L});
  spread.Set(0, 3e38L);
  spread.Set(spread.size() - 1, 3e38L);
  ExpectEager(Softmax(spread, 0), kAlongAndAcross);
}

TEST(LayerNorm, KeepsItsDigitsFarFromZero) {
  Random random(5);
  for (const int64_t n : {100, 9'000}) {
    ExpectEager(
        Norm("layer_norm", random.Integers(kF32, {n}, 1'000'000, 1'000'009)),
        {Layout::kContiguous});
  }
  ExpectEager(
      Giving(Norm("layer_norm", Array(kF32, {7}, {1'000.1L})), Row(7, 0)));
}

// Only one element is not the rounded mean, and by only its last place.
TEST(LayerNorm, FindsTheLeastVariance) {
  for (const int64_t n : {3, 1'000, 8'000, 8'400}) {
    Array input(kF32, {2, n}, {11'184'811});
    input.Set(1, input[1] + 1);
    input.Set(n + 2, input[2] - 1);
    ExpectEager(Norm("layer_norm", input), kAlongAndAcross);
  }
}

TEST(Normalize, TakesElementsWhoseSquaresOverflow) {
  for (const DType dtype : {kF32, kBF16, kF64}) {
    const Number scale = dtype == kF64 ? 1e270L : 1;
    const Array equal(dtype, {3}, {1e30L * scale});
    ExpectEager(Giving(Norm("layer_norm", equal), {0, 0, 0}));
    ExpectEager(Giving(Norm("rms_norm", equal), {1, 1, 1}));
    const Array opposite(
        dtype, {2, 2},
        {1e20L * scale, -1e20L * scale, -1.7e38L * scale, 1.7e38L * scale});
    ExpectEager(Giving(Norm("layer_norm", opposite), {1, -1, -1, 1}));
    ExpectEager(Giving(Norm("rms_norm", opposite), {1, -1, -1, 1}));
  }
  ExpectEager(
      Giving(Norm("layer_norm", Array(kF32, {8'400}, {3e38L})), Row(8'400, 0)),
      {Layout::kContiguous});
}

TEST(Normalize, TakesRowsOfEveryMagnitudeTogether) {
  Random random(7);
  for (const char* op : {"layer_norm", "rms_norm"}) {
    for (const int64_t n : {5, 37}) {
      const Array f32 = ScaledRows(random, kF32, n, {127, 0, -70, 64, -135});
      const Array f64 = ScaledRows(random, kF64, n, {1023, 0, -530, -1060});
      for (const double eps : {0.0, 1e-5, 1e-44, 1e76}) {
        ExpectEager(Norm(op, f32, {}, -1, eps), kAlongAndAcross);
        ExpectEager(Norm(op, f64, {}, -1, eps), kAlongAndAcross);
      }
    }
  }
}

TEST(Normalize, MergesSegmentsOfDifferentMagnitudes) {
  Random random(8);
  constexpr int64_t kLength = 8'192 + 100;
  Array input = ScaledRows(random, kF32, kLength, {0, -100, 0});
  for (int64_t i = 0; i < kLength; ++i) {
    const bool first = i < 8'192;
    if (!first) input.Set(i, std::ldexp(input[i], 120));
    if (first) input.Set(kLength + i, 0);
    input.Set(2 * kLength + i, first ? 0x1p100L : -0x1p100L);
  }
  ExpectEager(Norm("layer_norm", input, {}, -1, 0.0), kAlongAndAcross);
  ExpectEager(Norm("rms_norm", input, {}, -1, 0.0), kAlongAndAcross);
}

TEST(Normalize, KeepsSpecialValuesToTheirRows) {
  const Array input(kF32, {3, 2}, {kInf, 1, 2, -2, kNan, 1});
  ExpectEager(Norm("layer_norm", input));
  ExpectEager(Norm("rms_norm", input));
}

TEST(Normalize, TakesEmptyAndZeroDimTensors) {
  for (const Shape& shape : std::vector<Shape>{{0, 3}, {3, 0}}) {
    ExpectEager(Softmax(Array(kF32, shape)));
    ExpectEager(Norm("layer_norm", Array(kF32, shape)));
  }
  ExpectEager(
      {{"softmax", {{"input", Array(kF32, {}, {5})}}}, Array(kF32, {}, {1})});
}

TEST(Normalize, RunsInPlaceAndThroughPlans) {
  Random random(6);
  const Case test = RandomLayerNorm(random, kF32, 3, 9);
  ExpectInPlace(test, "input");
  ExpectInPlace(RandomLayerNorm(random, kF32, 2, 1'030), "input");
  ExpectOverlapRules(test);
  ExpectFarOffsets(Softmax(random.Fractions(kF32, {3, 12})));
  ExpectPlans({"[1,N]"}, [&](int64_t n) {
    return Softmax(random.Fractions(kF32, {1, n}));
  });
}

TEST(Normalize, RefusesWrongArguments) {
  const Array input(kF32, {2, 3});
  ExpectRefused(CallNorm("softmax", input, {}, 2), SJ_ERROR_INDEX, {"dim (2)"});
  ExpectRefused(CallNorm("softmax", input.Cast(kI32), {}), SJ_ERROR_TYPE,
                {"i32"});
  ExpectRefused(CallNorm("rms_norm", Array(kF32, {}), {}), SJ_ERROR_SHAPE,
                {"0-d"});
  ExpectRefused(CallNorm("rms_norm", input, {Array(kF32, {3})}, 0),
                SJ_ERROR_SHAPE, {"weight", "from dim 0"});
  ExpectRefused(
      CallNorm("layer_norm", input, {Array(kF32, {3}), Array(kF32, {1})}),
      SJ_ERROR_SHAPE, {"bias dim 0 (1)", "input dim 1 (3)"});
}

}  // namespace
}  // namespace shapejit::conformance
