#include <algorithm>
#include <cmath>
#include <functional>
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
          const std::vector<Array>& affine = {}, int64_t dim = -1) {
  const bool centers = op == "layer_norm";
  const auto change = [&](Row& row) {
    // Counted from the first element, so that no digit is lost.
    const Number origin = centers ? row[0] : 0;
    Number mean = 0;
    Number square = 0;
    for (Number& x : row) x -= origin;
    for (const Number x : row) mean += centers ? x / row.size() : 0;
    for (const Number x : row) square += (x - mean) * (x - mean) / row.size();
    const Number root = std::sqrt(square + (centers ? 1e-5 : 1e-6));
    for (int64_t i = 0; i < std::ssize(row); ++i) {
      row[i] = (row[i] - mean) / root * (affine.empty() ? 1 : affine[0][i]) +
               (affine.size() > 1 ? affine[1][i] : 0);
    }
  };
  return ByRows(CallNorm(op, input, affine, dim), input, CountFrom(input, dim),
                1, change);
}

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
