// Elementwise work on tensors that span several tiles each way.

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
