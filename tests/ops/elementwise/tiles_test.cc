// Elementwise work on tensors that span several tiles each way.

#include <algorithm>
#include <numeric>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

// Square, narrow, flat, and batches of tiny matrices.
const std::vector<Shape> kShapes = {{131, 150},  {2'803, 3},  {3, 2'803},
                                    {3, 67, 70}, {700, 2, 3}, {9, 849}};

TEST(Tiles, CoverEveryMixtureOfLayouts) {
  Random random(1);
  for (const DType dtype : Sweep({kF32, kU8})) {
    for (const Shape& shape : kShapes) {
      // In turn nothing is broadcast, and each dim.
      for (int dim = -1; dim < std::ssize(shape); ++dim) {
        Shape other_shape = shape;
        if (dim >= 0) other_shape[dim] = 1;
        const Array input = random.Integers(dtype, shape, 0, 99);
        const Array other = random.Integers(dtype, other_shape, 0, 99);
        Array sum = other.Expand(shape);
        for (int64_t i = 0; i < sum.size(); ++i) sum.Set(i, sum[i] + input[i]);
        const Case test = {{"add", {{"input", input}, {"other", other}}}, sum};
        ExpectEager(test, {Layout::kContiguous, Layout::kTransposed});
        if (dim < 0 && TestDeviceName().starts_with("cpu")) ExpectEager(test);
      }
    }
  }
}

// Past 32 MiB a result is written past the caches.
TEST(Tiles, StreamLargeResults) {
  if (!TestDeviceName().starts_with("cpu")) GTEST_SKIP();
  const Device& device = TestDevice();
  for (const int64_t width : {3, 1'001}) {
    const int64_t height = 4'300'000 / width;
    std::vector<int64_t> numbers(height);
    std::iota(numbers.begin(), numbers.end(), 0);
    const TensorView column(numbers.data(), {height, 1});
    const Tensor wide = device.Call("expand", {column, Arg::List({-1, width})});
    const std::vector<int64_t> sums = device.Read<int64_t>(device.Call(
        "add", {device.Call("slice", {wide, 0, {"step", -1}}), wide}));
    EXPECT_EQ(std::ranges::count(sums, height - 1), height * width);
  }
}

TEST(Tiles, TransposeEverySizeOfElement) {
  Random random(2);
  for (const DType dtype : Sweep({kU8, kF16, kF32, kI64})) {
    for (const Shape& shape : kShapes) {
      const Array input = random.Integers(dtype, shape, 0, 255);
      const Shape strides = RowMajorStrides(shape);
      ExpectEager({{"transpose", {{"input", input}}},
                   input.Gather({shape.rbegin(), shape.rend()},
                                {strides.rbegin(), strides.rend()})},
                  {Layout::kContiguous, Layout::kPadded});
    }
  }
}

}  // namespace
}  // namespace shapejit::conformance
