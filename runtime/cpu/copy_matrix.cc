// The sj_copy_matrix that CPU kernels call. Memory bounds it, so it needs only
// the 16-byte vectors that every processor has.

#include "templates/cpu/copy_matrix.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace sj::kernel {
namespace {

constexpr int kShuffleBytes = 16;
constexpr int kCacheLine = 64;

// Each row is from kPiece to 2 * kPiece bytes, and moves as two pieces.
template <int kPiece>
void CopyShortRows(Strided<std::byte> to, Strided<const std::byte> from,
                   Extents size) {
  const int64_t last = size.columns - kPiece;
  for (int64_t i = 0; i < size.rows; ++i) {
    std::byte* const row = to.data + i * to.row_stride;
    const std::byte* const source = from.data + i * from.row_stride;
    std::memcpy(row, source, kPiece);
    if (last != 0) std::memcpy(row + last, source + last, kPiece);
  }
}

// A processor finds no pattern in short runs that are far apart. It is harmless
// to ask for bytes that do not exist.
void Prefetch(uintptr_t first, uintptr_t bytes) {
  for (uintptr_t i = 0; i < bytes; i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + i));
  }
}

void PrefetchNextRun(const std::byte* run, int64_t bytes) {
  Prefetch(reinterpret_cast<uintptr_t>(run) + bytes, bytes);
}

// The C library's copy would use a string instruction, which is slower on AMD's
// processors, and kernels write large outputs past the cache themselves.
void CopyLongRows(Strided<std::byte> to, Strided<const std::byte> from,
                  Extents size) {
  // Rows this short that lie apart are a tile, whose neighbour comes next.
  constexpr int64_t kTileRowBytes = 1024;
  const int64_t last = size.columns - kCacheLine;
  for (int64_t i = 0; i < size.rows; ++i) {
    std::byte* const row = to.data + i * to.row_stride;
    const std::byte* const source = from.data + i * from.row_stride;
    if (size.columns <= kTileRowBytes) {
      if (to.row_stride != size.columns) PrefetchNextRun(row, size.columns);
      if (from.row_stride != size.columns)
        PrefetchNextRun(source, size.columns);
    }
    for (int64_t j = 0; j < last; j += kCacheLine) {
      std::memcpy(row + j, source + j, kCacheLine);
    }
    std::memcpy(row + last, source + last, kCacheLine);
  }
}

// The rows are contiguous, and have at least 2 bytes.
void CopyRowsOfBytes(Strided<std::byte> to, Strided<const std::byte> from,
                     Extents size) {
  switch (std::bit_floor<uint64_t>(size.columns)) {
    case 2:
      return CopyShortRows<2>(to, from, size);
    case 4:
      return CopyShortRows<4>(to, from, size);
    case 8:
      return CopyShortRows<8>(to, from, size);
    case 16:
      return CopyShortRows<16>(to, from, size);
    case 32:
      return CopyShortRows<32>(to, from, size);
    default:
      return CopyLongRows(to, from, size);
  }
}

// T is an unsigned integer.
template <typename T>
class MatrixMover {
 public:
  explicit MatrixMover(const MatrixCopy& copy)
      : to_{static_cast<T*>(copy.to.data), copy.to.row_stride, copy.to.stride},
        from_{static_cast<const T*>(copy.from.data), copy.from.row_stride,
              copy.from.stride},
        size_(copy.size) {}

  void Run() {
    if (size_.columns == 1 || (to_.row_stride == 1 && size_.rows > 1)) Turn();
    if (to_.stride == 1 && size_.columns > 1) {
      if (from_.stride == 1) return CopyRows();
      if (from_.stride == 0) {
        FillRows();
      } else if (from_.row_stride == 1 && size_.rows > 1) {
        Transpose();
      }
    }
    CopyElements();
  }

 private:
  using Vector [[gnu::vector_size(kShuffleBytes)]] = T;
  static constexpr int64_t kLanes = kShuffleBytes / sizeof(T);

  static void Store(T* to, Vector vector) {
    std::memcpy(to, &vector, sizeof(vector));
  }

  // Takes lanes from `a` and `b` in turn, starting at kFirst.
  template <int kFirst, size_t... kLane>
  static Vector Interleave(Vector a, Vector b,
                           std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(
        a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
  }

  // Swaps the parts of rows and columns, which copies the same elements.
  void Turn() {
    to_ = to_.Transposed();
    from_ = from_.Transposed();
    size_ = {size_.columns, size_.rows};
  }

  // Leaves what comes after these rows and columns.
  void Skip(Extents done) {
    to_.data = to_.At(done.rows, done.columns);
    from_.data = from_.At(done.rows, done.columns);
    size_ = {size_.rows - done.rows, size_.columns - done.columns};
  }

  void CopyRows() {
    constexpr int64_t kBytes = sizeof(T);
    CopyRowsOfBytes(
        {reinterpret_cast<std::byte*>(to_.data), to_.row_stride * kBytes, 1},
        {reinterpret_cast<const std::byte*>(from_.data),
         from_.row_stride * kBytes, 1},
        {size_.rows, size_.columns * kBytes});
  }

  void FillRows() {
    const auto [rows, columns] = size_;
    const Strided<T> to = to_;
    const Strided<const T> from = from_;
    const auto repeated = [&](int64_t row) {
      return Vector{} + from.data[row * from.row_stride];
    };
    if (columns >= kLanes) {
      for (int64_t i = 0; i < rows; ++i) {
        const Vector vector = repeated(i);
        T* const row = to.data + i * to.row_stride;
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns - kLanes; j += kLanes) {
          Store(row + j, vector);
        }
        Store(row + columns - kLanes, vector);
      }
      size_.rows = 0;
    } else if (to.row_stride == columns && rows >= kLanes) {
      // A vector runs on into the next rows, so the last few are left.
      const int64_t done = rows - kLanes / 2;
#pragma GCC unroll 4
      for (int64_t i = 0; i < done; ++i) {
        Store(to.data + i * columns, repeated(i));
      }
      Skip({done, 0});
    }
  }

  // Transposes a square of vectors. With fewer `columns` than lanes, the stores
  // run on into the next rows of `to`; with fewer `rows`, the loads run on into
  // the next columns of `from`.
  [[gnu::always_inline]] static void TransposeSquare(T* to, int64_t to_stride,
                                                     const T* from,
                                                     int64_t from_stride,
                                                     Extents size) {
    Vector lines[2][kLanes];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      std::memcpy(&lines[0][i],
                  from + std::min(i, size.columns - 1) * from_stride,
                  sizeof(Vector));
    }
    // Each round rotates the bits of an element's place by one.
    constexpr int kRounds = std::countr_zero<uint64_t>(kLanes);
    constexpr std::make_index_sequence<kLanes> kEachLane;
#pragma GCC unroll 4
    for (int round = 0; round < kRounds; ++round) {
      const Vector* const in = lines[round % 2];
      Vector* const out = lines[1 - round % 2];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes / 2; ++i) {
        const Vector other = in[i + kLanes / 2];
        out[2 * i] = Interleave<0>(in[i], other, kEachLane);
        out[2 * i + 1] = Interleave<kLanes / 2>(in[i], other, kEachLane);
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) {
      if (i < size.rows) Store(to + i * to_stride, lines[kRounds % 2][i]);
    }
  }

  // Those of a later square, which may be in the caller's next matrix.
  static void PrefetchColumns(const T* from, int64_t stride, int64_t rows) {
    constexpr int64_t kAhead = 16;
    const uintptr_t bytes = std::min<int64_t>(rows * sizeof(T), 256);
    for (int64_t i = kAhead; i < kAhead + kLanes; ++i) {
      Prefetch(reinterpret_cast<uintptr_t>(from) + i * (stride * sizeof(T)),
               bytes + kCacheLine - 1);
    }
  }

  // The last square of each way goes over some elements again.
  [[gnu::always_inline]] void TransposeSquares(Extents whole, Extents square) {
    const Strided<T> to = to_;
    const Strided<const T> from = from_;
    for (int64_t j = 0; j < whole.columns; j += kLanes) {
      const int64_t column = std::min(j, whole.columns - square.columns);
      if (square.rows == square.columns) {
        PrefetchColumns(from.At(0, column), from.stride, whole.rows);
      }
      for (int64_t i = 0; i < whole.rows; i += kLanes) {
        const int64_t row = std::min(i, whole.rows - square.rows);
        TransposeSquare(to.data + row * to.row_stride + column, to.row_stride,
                        from.data + column * from.stride + row, from.stride,
                        square);
      }
    }
  }

  // What runs on must land in the matrix itself, so the last few are left.
  void Transpose() {
    const auto [rows, columns] = size_;
    if (rows >= kLanes && columns >= kLanes) {
      TransposeSquares(size_, {kLanes, kLanes});
      size_.rows = 0;
    } else if (rows >= 2 * kLanes && to_.row_stride == columns) {
      TransposeSquares({rows - kLanes / 2, columns}, {kLanes, columns});
      Skip({rows - kLanes / 2, 0});
    } else if (columns >= 2 * kLanes && from_.stride == rows) {
      TransposeSquares({rows, columns - kLanes / 2}, {rows, kLanes});
      Skip({0, columns - kLanes / 2});
    }
  }

  void CopyElements() {
    // Short rows are within a cache line or two, so either order will do.
    if (size_.columns < 8 && size_.rows > size_.columns) Turn();
    const auto [rows, columns] = size_;
    const Strided<T> to = to_;
    const Strided<const T> from = from_;
    for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < columns; ++j) {
        *to.At(i, j) = *from.At(i, j);
      }
    }
  }

  // What is left to copy.
  Strided<T> to_;
  Strided<const T> from_;
  Extents size_;
};

}  // namespace

void sj_copy_matrix(const MatrixCopy& copy) {
  switch (copy.element_bytes) {
    case 1:
      return MatrixMover<uint8_t>(copy).Run();
    case 2:
      return MatrixMover<uint16_t>(copy).Run();
    case 4:
      return MatrixMover<uint32_t>(copy).Run();
    default:
      return MatrixMover<uint64_t>(copy).Run();
  }
}

}  // namespace sj::kernel
