#include "templates/cpu/copy_matrix.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/random.h"

namespace sj {
namespace {

// A matrix that ends where its memory does, so a sanitizer sees any overrun.
template <typename T>
struct RandomMatrix {
  RandomMatrix(Random& random, int64_t rows, int64_t columns, bool may_repeat) {
    const int64_t step = random.OneIn(6) ? 2 : 1;
    const int64_t gap = random.OneIn(3) ? random.Between(1, 5) : 0;
    matrix = random.OneIn(2)
                 ? kernel::Strided<T>{nullptr, columns * step + gap, step}
                 : kernel::Strided<T>{nullptr, step, rows * step + gap};
    if (may_repeat && random.OneIn(4)) matrix.stride = 0;
    if (may_repeat && random.OneIn(8)) matrix.row_stride = 0;
    const int64_t last_row = (rows - 1) * matrix.row_stride;
    memory.resize(last_row + (columns - 1) * matrix.stride + 1);
    for (T& element : memory) element = static_cast<T>(random.Bits());
    matrix.data = memory.data();
    if (random.OneIn(8)) {
      matrix = {memory.data() + last_row, -matrix.row_stride, matrix.stride};
    }
  }

  std::vector<T> memory;
  kernel::Strided<T> matrix;
};

template <typename T>
class CopyMatrixOf : public testing::Test {};
using ElementSizes = testing::Types<uint8_t, uint16_t, uint32_t, uint64_t>;
TYPED_TEST_SUITE(CopyMatrixOf, ElementSizes);

TYPED_TEST(CopyMatrixOf, WritesTheElementsAndNothingElse) {
  using T = TypeParam;
  Random random(1);
  const auto side = [&] { return random.Between(1, random.OneIn(2) ? 5 : 70); };
  for (int i = 0; i < 1500; ++i) {
    const int64_t rows = side();
    const int64_t columns = side();
    RandomMatrix<T> to(random, rows, columns, /*may_repeat=*/false);
    const RandomMatrix<T> from(random, rows, columns, /*may_repeat=*/true);
    std::vector<T> expected = to.memory;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        expected[to.matrix.At(row, column) - to.memory.data()] =
            *from.matrix.At(row, column);
      }
    }
    kernel::CopyMatrix<T>(
        to.matrix,
        {from.matrix.data, from.matrix.row_stride, from.matrix.stride}, rows,
        columns);
    ASSERT_EQ(to.memory, expected) << "example " << i;
  }
}

}  // namespace
}  // namespace sj
