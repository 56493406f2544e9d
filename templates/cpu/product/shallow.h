// The matrix product for one term of a small depth, where there is little to do
// for each sum. A block has many rows, many columns, or many small matrices,
// and its sums lie with no gaps so that the epilogue runs over all as one row.
//
// Each sum is made in the order of its positions.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_SHALLOW_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_SHALLOW_H_

#include "templates/cpu/lanes.h"
#include "templates/cpu/product/any_factor.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
class ShallowMultiplier {
 public:
  SJ_INLINE void Run(const ProductJob& job) {
    const MatmulArgs& args = *job.args;
    const Sizes sizes = {job.items, job.rows, job.columns};
    const bool is_long_row = sizes.rows == 1 && sizes.columns >= kLongRow;
    const Stack left =
        Fetch(Factor::LeftOf(job), args.tensors[kMatmulLeft],
              {sizes.items, sizes.rows, job.length}, Reading::kElements, left_);
    const Stack right =
        Fetch(Factor::RightOf(job), args.tensors[kMatmulRight],
              {sizes.items, job.length, sizes.columns},
              is_long_row ? Reading::kRows : Reading::kPastRows, right_);
    const Factors factors = {left, right, sizes, job.length};
    auto* const sums = static_cast<Total*>(job.sums);
    if (is_long_row) {
      MultiplyLongRows(factors, sums);
    } else if (sizes.rows == 1) {
      Multiply<1>(factors, sums);
    } else {
      Multiply<4>(factors, sums);
    }
  }

 private:
  using Total = MatmulTotal<C>;
  using Factor =
      AnyFactor<typename C::Product, typename C::Left, typename C::Right>;
  static constexpr int kLanes = kVectorLanes<Total>;
  // A vector may start at the last element.
  static constexpr int kRoom = kShallowBytes / sizeof(Total) + kLanes;

  static constexpr int kLongRow = 4 * kLanes;

  // One at a time, in vectors, or in vectors that may pass the end of a row.
  enum class Reading : uint8_t { kElements, kRows, kPastRows };

  struct Sizes {
    int64_t items;
    int64_t rows;
    int64_t columns;
  };

  // Matrices, and their strides.
  struct Stack {
    const Total* data;
    int64_t item;
    int64_t row;
    int64_t column;
  };

  struct Factors {
    Stack left;
    Stack right;
    Sizes sizes;
    int64_t depth;
  };

  // A factor where it lies if it can be read there, or else copied to `room`.
  static SJ_OUTLINE Stack Fetch(Factor factor, const Matrices& strides, Sizes n,
                                Reading reading, Total* room) {
    const bool in_vectors = reading != Reading::kElements;
    const int64_t item = n.items == 1 ? 0 : strides.batch[0];
    const int64_t row = n.rows == 1 ? n.columns : strides.row;
    const int64_t column = n.columns == 1 ? 1 : strides.column;
    if (factor.template LiesAs<Total>() && (!in_vectors || column == 1) &&
        (reading != Reading::kPastRows || n.columns % kLanes == 0)) {
      return {factor.template As<Total>(), item, row, column};
    }
    const int64_t size = n.rows * n.columns;
    const int64_t items = item == 0 ? 1 : n.items;
    const int64_t pitch = item == 0 ? 0 : size;
    const bool is_dense = (column == 1 && row == n.columns) ||
                          (!in_vectors && row == 1 && column == n.rows);
    if (is_dense && item == pitch) {
      factor.Copy({0, 1}, 1, items * size, room, 0);
      return {room, item, row, column};
    }
    if (items <= n.rows) {
      for (int64_t i = 0; i < items; ++i) {
        (factor + i * item)
            .Copy({row, column}, n.rows, n.columns, room + i * size, n.columns);
      }
    } else {
      for (int64_t i = 0; i < n.rows; ++i) {
        (factor + i * row)
            .Copy({item, column}, items, n.columns, room + i * n.columns, size);
      }
    }
    return {room, pitch, n.columns, 1};
  }

  // For one row of each item. The last tile overlaps the one before it.
  static SJ_OUTLINE void MultiplyLongRows(const Factors& factors, Total* sums) {
    const auto [left, right, n, depth] = factors;  // No store can alias a copy.
    for (int64_t item = 0; item < n.items; ++item, sums += n.columns) {
      for (int64_t j = 0; j < n.columns; j += kLongRow) {
        const int64_t side = Min(j, n.columns - kLongRow);
        RegisterTile<Total, 1, kLongRow / kLanes> tile;
        const Total* x = left.data + item * left.item;
        const Total* y = right.data + item * right.item + side;
        for (int64_t k = 0; k < depth; ++k, x += left.column, y += right.row) {
          tile.AddStep(x, 0, y);
        }
        tile.Store(sums + side, 0);
      }
    }
  }

  // The last vector of a row runs over into the next rows, so it comes before
  // the others, and the rows come in order. The last tile overlaps the one
  // before it or, if there is none, repeats its last row.
  template <int kRows>
  static SJ_OUTLINE void Multiply(const Factors& factors, Total* sums) {
    auto [left, right, n, depth] = factors;  // No store can alias a copy.
    const int64_t last_side = (n.columns - 1) / kLanes * kLanes;
    const int64_t last_top = Max<int64_t>(n.rows - kRows, 0);
    const auto row = [last = n.rows - 1](int i) {
      return i == 0 ? 0 : Min<int64_t>(i, last);
    };
    for (int64_t top = 0; n.items > 0;) {
      int64_t j = last_side;
      do {
        Lanes<Total> tile[kRows] = {};
        const Total* x = left.data + top * left.row;
        const Total* y = right.data + j;
        __builtin_assume(depth > 0);
        for (int64_t k = 0; k < depth; ++k, x += left.column, y += right.row) {
#pragma unroll
          for (int i = 0; i < kRows; ++i) {
            // Subtracting +0 only broadcasts.
            tile[i] = MultiplyAdd(x[row(i) * left.row] - Lanes<Total>{},
                                  LoadLanes<Total>(y), tile[i]);
          }
        }
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          StoreLanes(sums + (top + row(i)) * n.columns + j, tile[i]);
        }
        j -= kLanes;
      } while (j >= 0);
      if (kRows > 1 && top < last_top) {
        top = Min(top + kRows, last_top);
        continue;
      }
      top = 0;
      --n.items;
      left.data += left.item;
      right.data += right.item;
      sums += n.rows * n.columns;
    }
  }

  alignas(kLineBytes) Total left_[kRoom];
  alignas(kLineBytes) Total right_[kRoom];
};

template <typename C>
SJ_OUTLINE void MatrixShallow(const ProductJob& job, Task /*task*/) {
  static_assert(kVectorBytes <= kShallowOverrun);
  ShallowMultiplier<C> multiplier;
  multiplier.Run(job);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_SHALLOW_H_
