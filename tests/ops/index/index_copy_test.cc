#include <utility>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Invocation CallIndexCopy(const Array& input, int64_t dim, const Array& index,
                         const Array& source) {
  return {
      "index_copy",
      {{"input", input}, {"dim", dim}, {"index", index}, {"source", source}}};
}

Case IndexCopy(const Array& input, int64_t dim, const Array& index,
               const Array& source) {
  const Shape shape = input.rank() == 0 ? Shape{1} : input.shape();
  const int64_t axis = dim < 0 ? dim + std::ssize(shape) : dim;
  const int64_t inner = CountOf(Shape(shape.begin() + axis + 1, shape.end()));
  Array result = input;
  for (int64_t i = 0; i < source.size(); ++i) {
    const auto slice = static_cast<int64_t>(index[i / inner % index.size()]);
    const int64_t outer = i / inner / index.size();
    result.Set(
        (outer * shape[axis] + (slice + shape[axis]) % shape[axis]) * inner +
            i % inner,
        source[i]);
  }
  return {CallIndexCopy(input, dim, index, source), result};
}

Case RandomIndexCopy(Random& random, DType dtype, Shape shape, int64_t dim,
                     int64_t slices, DType index = kI64) {
  const Array input = random.Anything(dtype, shape);
  const int64_t size = std::exchange(shape[dim], slices);
  return IndexCopy(input, dim,
                   random.Integers(index, {slices}, -size, size - 1),
                   random.Anything(dtype, shape));
}

TEST(IndexCopy, KeepsTheLastOfRepeatedSlices) {
  ExpectEager(Giving(IndexCopy(Array(kF32, {3}), 0, Vector(kI64, {1, 1}),
                               Vector(kF32, {5, 7})),
                     {0, 7, 0}));
  Random random(1);
  for (const int64_t width : {2'048, 2'051}) {
    ExpectEager(RandomIndexCopy(random, kF32, {3, width}, 0, 300),
                {Layout::kContiguous, Layout::kPadded});
  }
}

TEST(IndexCopy, TakesEveryDTypeAndDim) {
  Random random(2);
  for (const DType dtype : Sweep(kAllDTypes)) {
    for (int64_t dim = 0; dim < 3; ++dim)
      ExpectEager(RandomIndexCopy(random, dtype, {3, 5, 32}, dim, 4));
  }
  ExpectEager(RandomIndexCopy(random, kF32, {9, 7}, 1, 12, kI32));
}

TEST(IndexCopy, TakesEmptyAndZeroDimTensors) {
  const Array zero(kI64, {});
  ExpectEager(Giving(
      IndexCopy(Array(kF32, {}, {1}), -1, zero, Array(kF32, {}, {2})), {2}));
  ExpectEager(Giving(
      IndexCopy(Array(kF32, {2, 2}), -1, zero, Array(kF32, {2, 1}, {3, 4})),
      {3, 0, 4, 0}));
  ExpectEager(IndexCopy(Array(kF32, {2, 3}, {1, 2}), 0, Array(kI64, {0}),
                        Array(kF32, {0, 3})));
  ExpectEager(IndexCopy(Array(kF32, {2, 0}), 0, Vector(kI64, {1}),
                        Array(kF32, {1, 0})));
}

TEST(IndexCopy, WritesAKeyValueCacheInPlace) {
  Random random(3);
  Case test = IndexCopy(random.Anything(kBF16, {2, 2, 40, 64}), 2,
                        Vector(kI64, {7, -1, 8}),
                        random.Anything(kBF16, {2, 2, 3, 64}));
  ExpectInPlace(test, "input");
  ExpectOverlapRules(test);
  test.call.arguments.emplace_back("unique_indices", true);
  ExpectInPlace(test, "input");
}

TEST(IndexCopy, RunsThroughPlansAndReachesFarOffsets) {
  Random random(4);
  ExpectPlans({"[5,8]", "[N]", "[N,8]"}, [&](int64_t n) {
    return RandomIndexCopy(random, kF32, {5, 8}, 0, n);
  });
  ExpectFarOffsets(RandomIndexCopy(random, kI8, {3, 48}, 0, 5));
}

TEST(IndexCopy, RefusesWrongArguments) {
  const Array input(kF32, {3, 2}, {1, 2, 3});
  const Array source(kF32, {2, 2});
  const Array index = Vector(kI64, {0, 1});
  ExpectRefusedInPlace(CallIndexCopy(input, 0, Vector(kI64, {0, 3}), source),
                       "input", SJ_ERROR_INDEX,
                       {"index_copy", "holds 3", "size 3"});
  ExpectRefused(CallIndexCopy(input, 0, Vector(kI64, {0}), source),
                SJ_ERROR_SHAPE, {"source dim 0 (2)", "(1)"});
  ExpectRefused(CallIndexCopy(input, 1, index, source), SJ_ERROR_SHAPE,
                {"source dim 0 (2)", "(3)"});
  ExpectRefused(CallIndexCopy(input, 0, Array(kI64, {2, 1}), source),
                SJ_ERROR_SHAPE, {"index"});
  ExpectRefused(CallIndexCopy(input, 0, index, source.Cast(kF64)),
                SJ_ERROR_TYPE, {"source", "f64"});
  ExpectRefused(CallIndexCopy(input, 2, index, source), SJ_ERROR_INDEX,
                {"dim (2)"});
}

}  // namespace
}  // namespace shapejit::conformance
