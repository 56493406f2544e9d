// Determinants: a thread for each matrix of a small known order, which it holds
// in registers, and a block for each other one. Either runs on any grid.
// common/lu_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_LU_H_
#define SHAPEJIT_TEMPLATES_GPU_LU_H_

// Allows all the registers that a thread can have.
#define SJ_RESIDENT_BLOCKS 1

#include "templates/common/lu.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/reduce.h"

namespace sj::kernel {

template <int kOrder, typename T>
SJ_INLINE Determinant<T> LuInThread(const LuArgs& args, const T* input) {
  T a[kOrder * kOrder];
#pragma unroll
  for (int i = 0; i < kOrder * kOrder; ++i) {
    a[i] =
        input[i / kOrder * args.row_stride + i % kOrder * args.column_stride];
  }
  Determinant<T> determinant = {1, 0};
#pragma unroll
  for (int i = 0; i < kOrder; ++i) {
    RowScale<T> scale;
#pragma unroll
    for (int j = 0; j < kOrder; ++j) scale.Add(a[i * kOrder + j]);
#pragma unroll
    for (int j = 0; j < kOrder; ++j) a[i * kOrder + j] *= scale.factor();
    determinant.exponent -= static_cast<int32_t>(scale.exponent());
  }
  Eliminate<kOrder, /*kUnrollRows=*/true>(a, kOrder);
#pragma unroll
  for (int k = 0; k < kOrder; ++k) determinant.Multiply(a[k * kOrder + k]);
  return determinant;
}

// Calls visit(i, j) for this thread's share of [first, n) in both. A warp runs
// along a row.
template <typename Visit>
SJ_INLINE void ForEachInSquare(int first, int n, Visit visit) {
  const int warps = BlockThreads() / kWarpSize;
#pragma unroll 1
  for (int i = first + ThreadIndex() / kWarpSize; i < n; i += warps) {
#pragma unroll 1
    for (int j = first + ThreadIndex() % kWarpSize; j < n; j += kWarpSize) {
      visit(i, j);
    }
  }
}

// The first row in [k, n) whose element has the greatest magnitude. All of the
// first warp calls this.
template <typename T>
SJ_INLINE int PivotRow(const T* column, int64_t pitch, int k, int n) {
  int row = k;
  T largest = 0;
#pragma unroll 1
  for (int i = k + ThreadIndex(); i < n; i += kWarpSize) {
    const T magnitude = Abs(column[i * pitch]);
    if (magnitude > largest) {
      largest = magnitude;
      row = i;
    }
  }
  return ReduceWarp<Minimum>(largest == ReduceWarp<Maximum>(largest) ? row : n);
}

// Returns the sum of the exponents. All of the first warp calls this.
template <typename T>
SJ_INLINE int32_t ScaleRows(T* a, int64_t pitch, int n) {
  int32_t exponent = 0;
#pragma unroll 1
  for (int i = ThreadIndex(); i < n; i += kWarpSize) {
    T* row = a + i * pitch;
    RowScale<T> scale;
    for (int j = 0; j < n; ++j) scale.Add(row[j]);
    if (scale.exponent() == 0) continue;
#pragma unroll 1
    for (int j = 0; j < n; ++j) row[j] *= scale.factor();
    exponent += static_cast<int32_t>(scale.exponent());
  }
  return ReduceWarp<Sum>(exponent);
}

// Every thread of the block calls this, and the first gets the result.
template <typename T>
SJ_INLINE Determinant<T> LuInBlock(const LuArgs& args, int n, const T* input) {
  struct Memory {
    // An odd pitch spreads a column over the banks.
    T matrix[kLuSharedOrder * (kLuSharedOrder + 1)];
    T pivot;
    int pivot_row;
  };
  Memory& shared = Shared<Memory>();
  const bool fits = n <= kLuSharedOrder;
  const int64_t pitch = fits ? n | 1 : args.side;
  T* a = fits ? shared.matrix
              : static_cast<T*>(args.scratch) + BlockIndex() * pitch * pitch;
  ForEachInSquare(0, n, [&](int i, int j) {
    a[i * pitch + j] = input[i * args.row_stride + j * args.column_stride];
  });
  Barrier();
  Determinant<T> determinant = {1, 0};
  if (ThreadIndex() < kWarpSize) determinant.exponent = -ScaleRows(a, pitch, n);
  Barrier();

#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    if (ThreadIndex() < kWarpSize) {
      const int row = PivotRow(a + k, pitch, k, n);
      if (ThreadIndex() == 0) {
        const T pivot = a[row * pitch + k];
        shared.pivot = pivot;
        shared.pivot_row = row;
        determinant.Multiply(row == k ? pivot : -pivot);
      }
    }
    Barrier();
    // Exchanges the rows to the right of column k, and turns that column into
    // the multipliers of the rows as they will be.
    ForEachInBlock(n - k - 1, [&](int offset) {
      const int i = k + 1 + offset;
      const int row = shared.pivot_row;
      const T upper = a[k * pitch + i];
      a[k * pitch + i] = a[row * pitch + i];
      a[row * pitch + i] = upper;
      a[i * pitch + k] =
          Multiplier(a[(i == row ? k : i) * pitch + k], shared.pivot);
    });
    Barrier();
    ForEachInSquare(k + 1, n, [&](int i, int j) {
      a[i * pitch + j] =
          MultiplyAdd(a[i * pitch + k], a[k * pitch + j], a[i * pitch + j]);
    });
    Barrier();
  }
  return determinant;
}

template <int kOrder, typename T>
SJ_INLINE void LuOfMatrix(const LuArgs& args, int64_t matrix) {
  const auto at = Locate<kLuOperands>(args.batch, args.batch.rank,
                                      /*narrow=*/false, matrix);
  const T* input = static_cast<const T*>(args.input) + at.of[kLuInput];
  Determinant<T> determinant;
  if constexpr (kOrder > 0) {
    determinant = LuInThread<kOrder>(args, input);
  } else {
    determinant = LuInBlock(args, static_cast<int>(args.order), input);
  }
  if (kOrder == 0 && ThreadIndex() != 0) return;
  StoreDeterminant(args, at.of[kLuLog], at.of[kLuSign], determinant.Sign(),
                   determinant.LogOfMagnitude());
}

template <typename C>
SJ_INLINE void Lu(const LuArgs& args) {
  using T = typename C::Element;
  constexpr int kOrder = kUnrolled<typename C::Order>;
  if constexpr (kOrder > 0) {
    ForEachInGrid(args.batch.count,
                  [&](int64_t matrix) { LuOfMatrix<kOrder, T>(args, matrix); });
  } else {
#pragma unroll 1
    for (int64_t matrix = BlockIndex(); matrix < args.batch.count;
         matrix += BlockCount()) {
      LuOfMatrix<0, T>(args, matrix);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_LU_H_
