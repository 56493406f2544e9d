// Turns the finished sums of a CPU's product into its output. The epilogue's
// kernel takes only rows of neighbouring elements, so tensors with other
// strides pass through a buffer, a piece at a time.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "ops/engines/product/cpu_block.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/product/job.h"

namespace sj {
namespace {

// Stores one rectangle of sums.
class RectangleStore {
 public:
  // The rectangle starts `top` rows down in item `item` of the block.
  RectangleStore(const ProductRun& run, const ProductBlock& block, int64_t item,
                 int64_t top, int64_t rows, const std::byte* sums,
                 int64_t pitch)
      : run_(run),
        size_{rows, block.columns.size()},
        sums_{const_cast<std::byte*>(sums), pitch, 1, SizeOf(run.total)},
        joins_rows_(size_.columns == pitch &&
                    pitch < kernel::kMatmulColumnGranule),
        count_(run.args.tensors.size() - kernel::kMatmulOutput) {
    for (int i = 0; i < count_; ++i) {
      const int t = kernel::kMatmulOutput + i;
      const kernel::Matrices& strides = run.args.tensors[t];
      const int bytes = run.element_bytes[t];
      results_[i] = {block.corners[t] +
                         (item * strides.batch[0] + top * strides.row) * bytes,
                     strides.row, strides.column, bytes};
    }
  }

  void Run() const {
    if (!run_.finish) return CopySums();
    const int64_t buffered =
        std::count_if(results_.begin(), results_.begin() + count_,
                      [this](const Grid& each) { return !IsReadable(each); });
    if (buffered == 0) return Finish(0, 0, size_, {});

    alignas(kAlignment) std::byte buffer[kBufferBytes];
    const int64_t room =
        std::min(kPieceElements, kBufferBytes / kElementBytes / buffered /
                                     kernel::kMatmulColumnGranule *
                                     kernel::kMatmulColumnGranule);
    const int64_t width = std::min(size_.columns, room);
    // Joined rows are to fill whole vectors.
    const int64_t fit = room / width;
    const int64_t height = joins_rows_ && fit >= 16 ? fit / 16 * 16 : fit;
    for (int64_t side = 0; side < size_.columns; side += width) {
      for (int64_t top = 0; top < size_.rows; top += height) {
        Finish(top, side,
               {std::min(height, size_.rows - top),
                std::min(width, size_.columns - side)},
               {buffer, room * kElementBytes});
      }
    }
  }

 private:
  static constexpr int kMaxResults =
      kernel::kMatmulMaxTensors - kernel::kMatmulOutput;
  static constexpr int64_t kPieceElements = 512;
  static constexpr int64_t kElementBytes = sizeof(double);  // At most.
  static constexpr int64_t kBufferBytes = 16384;
  static_assert(kBufferBytes >=
                kMaxResults * kernel::kMatmulColumnGranule * kElementBytes);

  // Elements of any type, with strides.
  struct Grid {
    Grid From(int64_t top, int64_t side) const {
      return {data + (top * row + side * column) * bytes, row, column, bytes};
    }

    std::byte* data;
    int64_t row;
    int64_t column;
    int bytes;
  };

  // A slot for each tensor that needs one.
  struct Slots {
    std::byte* next;
    int64_t bytes;
  };

  static void Copy(const Grid& to, const Grid& from, kernel::Extents size) {
    kernel::sj_copy_matrix({{to.data, to.row, to.column},
                            {from.data, from.row, from.column},
                            size,
                            to.bytes});
  }

  // For sums that are the output's elements as they are.
  void CopySums() const {
    const Grid& output = results_[0];
    if (!IsReadable(output)) return Copy(output, sums_, size_);
    const int64_t runs = joins_rows_ ? 1 : size_.rows;
    const int64_t bytes =
        (joins_rows_ ? size_.rows : 1) * size_.columns * output.bytes;
    for (int64_t i = 0; i < runs; ++i) {
      std::memcpy(output.From(i, 0).data, sums_.From(i, 0).data, bytes);
    }
  }

  // Whether the kernel can use it where it lies.
  bool IsReadable(const Grid& grid) const {
    return (size_.columns == 1 || grid.column == 1) &&
           (!joins_rows_ || size_.rows == 1 || grid.row == size_.columns);
  }

  // Pieces come from the top down, and none is higher than the top one.
  void Finish(int64_t top, int64_t side, kernel::Extents size,
              Slots slots) const {
    kernel::FinishJob job;
    job.rows = joins_rows_ ? 1 : size.rows;
    job.columns = joins_rows_ ? size.rows * size.columns : size.columns;
    job.alpha = run_.args.alpha;
    job.beta = run_.args.beta;
    job.sums = {sums_.From(top, side).data, sums_.row};
    for (int i = 0; i < count_; ++i) {
      const Grid piece = results_[i].From(top, side);
      job.results[i] = {piece.data, piece.row};
      if (IsReadable(piece)) continue;
      job.results[i] = {slots.next, size.columns};
      if (i > 0 && (top == 0 || piece.row != 0)) {
        Copy({slots.next, size.columns, 1, piece.bytes}, piece, size);
      }
      slots.next += slots.bytes;
    }
    run_.RunHere(*run_.finish, job);
    const Grid& output = results_[0];
    if (IsReadable(output)) return;
    Copy(output.From(top, side),
         {static_cast<std::byte*>(job.results[0].data), size.columns, 1,
          output.bytes},
         size);
  }

  const ProductRun& run_;
  const kernel::Extents size_;
  const Grid sums_;
  // Whether rows are so short that the kernel is to take them as one.
  const bool joins_rows_;
  const int count_;
  std::array<Grid, kMaxResults> results_;  // The output comes first.
};

}  // namespace

void StoreSums(const ProductRun& run, const ProductBlock& block,
               kernel::Interval rows, const std::byte* sums, int64_t pitch) {
  const int64_t joined = run.args.items_adjoin ? block.items : 1;
  for (int64_t item = 0; item < block.items; item += joined) {
    RectangleStore(run, block, item, rows.begin, joined * rows.size(),
                   sums + item * rows.size() * pitch * SizeOf(run.total), pitch)
        .Run();
  }
}

}  // namespace sj
