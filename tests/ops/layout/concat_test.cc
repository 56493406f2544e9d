#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Invocation CallConcat(const std::vector<Array>& tensors, int64_t dim) {
  return {"concat", {{"tensors", tensors}, {"dim", dim}}};
}

Case Concat(const std::vector<Array>& tensors, int64_t dim, DType dtype) {
  Shape shape = tensors[0].shape();
  const int64_t axis = dim < 0 ? dim + std::ssize(shape) : dim;
  shape[axis] = 0;
  for (const Array& tensor : tensors) shape[axis] += tensor.shape()[axis];
  const int64_t outer = CountOf(Shape(shape.begin(), shape.begin() + axis));
  Array result(dtype, shape);
  int64_t next = 0;
  for (int64_t row = 0; row < outer; ++row) {
    for (const Array& tensor : tensors) {
      const int64_t width = tensor.size() / outer;
      for (int64_t i = 0; i < width; ++i) {
        result.Set(next++, tensor[row * width + i]);
      }
    }
  }
  return {CallConcat(tensors, dim), result};
}

Case RandomConcat(Random& random, DType dtype, Shape shape, int64_t dim,
                  const Shape& lengths) {
  std::vector<Array> tensors;
  for (const int64_t length : lengths) {
    shape[dim] = length;
    tensors.push_back(random.Anything(dtype, shape));
  }
  return Concat(tensors, dim, dtype);
}

TEST(Concat, TakesEveryDTypeAndDim) {
  Random random(1);
  for (const DType dtype : Sweep(kAllDTypes)) {
    for (int64_t dim = 0; dim < 3; ++dim) {
      ExpectEager(RandomConcat(random, dtype, {2, 3, 16}, dim, {1, 0, 16, 3}));
    }
  }
}

TEST(Concat, PromotesMixedDTypes) {
  ExpectEager(Giving(Concat({Array(kF32, {2, 1}, {0.5, 1.5}),
                             Array(kI8, {2, 2}, {-1, 2, -3, 4})},
                            -1, kF32),
                     {0.5, -1, 2, 1.5, -3, 4}));
}

TEST(Concat, TakesEmptyTensorsAndLongLists) {
  Random random(2);
  ExpectEager(RandomConcat(random, kF32, {0, 1}, 1, {2, 3}));
  ExpectEager(RandomConcat(random, kF32, {1, 2}, 0, {0}));
  ExpectEager(RandomConcat(random, kF32, {2, 1}, 1, Shape(150, 2)),
              {Layout::kContiguous});
}

TEST(Concat, SharesNarrowSlicesAmongTasks) {
  Random random(4);
  ExpectEager(RandomConcat(random, kF64, {7'001, 1}, 1, {3, 0, 1, 2}),
              {Layout::kContiguous, Layout::kPadded});
  ExpectEager(RandomConcat(random, kF32, {1'501, 1}, 1, {16, 41}),
              {Layout::kContiguous, Layout::kPadded});
}

TEST(Concat, RunsThroughPlansAndReachesFarOffsets) {
  Random random(3);
  ExpectPlans({"[2,N]", "[2,3]"}, [&](int64_t n) {
    return RandomConcat(random, kF32, {2, 1}, 1, {n, 3});
  });
  ExpectFarOffsets(RandomConcat(random, kI8, {1, 48}, 0, {3, 3}));
  ExpectOverlapRules(RandomConcat(random, kF32, {2, 1}, 1, {5, 4}));
}

TEST(Concat, RefusesWrongArguments) {
  const Array matrix(kF32, {2, 3});
  ExpectRefused(CallConcat({matrix, Array(kF32, {2, 4})}, 0), SJ_ERROR_SHAPE,
                {"tensors[1] dim 1 (4)", "(3)"});
  ExpectRefused(CallConcat({matrix, Array(kF32, {0})}, 0), SJ_ERROR_SHAPE,
                {"tensors[1]", "rank"});
  ExpectRefused(CallConcat({Array(kF32, {})}, 0), SJ_ERROR_SHAPE, {"0-d"});
  ExpectRefused(CallConcat({matrix}, -3), SJ_ERROR_INDEX, {"dim (-3)"});
  ExpectRefused(CallConcat({}, 0), SJ_ERROR_VALUE, {"tensors"});
}

}  // namespace
}  // namespace shapejit::conformance
