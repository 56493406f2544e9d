// The determinant of one large matrix. Each round factors a panel of columns,
// and then updates all that is to the right of it with a matrix product.

#ifndef SHAPEJIT_TEMPLATES_CPU_BLOCKED_LU_H_
#define SHAPEJIT_TEMPLATES_CPU_BLOCKED_LU_H_

#include "templates/common/lu.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename T>
using LaneExponents = decltype(Lanes<T>{} < 0);
template <typename T>
using LaneScales = RowScale<T, Lanes<T>, LaneExponents<T>>;

// All of its state is in a square of scratch memory, so that tasks can share a
// round. The square's rows hold the State, then the last two panels, transposed
// so that their columns are contiguous, and then the matrix. Zeros to the right
// and below let every loop run in whole tiles.
template <typename T>
class BlockedLu {
 public:
  SJ_INLINE BlockedLu(const LuArgs& args, int64_t square)
      : n_(args.order), pitch_(args.side) {
    T* memory = static_cast<T*>(args.scratch) + square * pitch_ * pitch_;
    state_ = reinterpret_cast<State*>(memory);
    panels_ = memory + pitch_;
    matrix_ = panels_ + 2 * kLuPanel * pitch_;
  }

  SJ_OUTLINE void Load(const T* input, int64_t row_stride,
                       int64_t column_stride) const {
    state_->determinant = {1, 0};
    for (int64_t i = 0; i < n_ + kTileRows; ++i) {
      T* row = matrix_ + i * pitch_;
      const int64_t count = i < n_ ? n_ : 0;
      if (i < n_ && i % kLuPanel == 0) {
        CopyMatrix<T>({row, pitch_, 1},
                      {input + i * row_stride, row_stride, column_stride},
                      Min<int64_t>(kLuPanel, n_ - i), n_);
      }
      Fill(row + count, T{}, n_ + kLuPanel - count);
      if (i < n_) Scale(row);
    }
  }

  // Leaves the multipliers of the columns from `first` on in the panel.
  SJ_OUTLINE void FactorPanel(int64_t first) const {
    const int64_t pitch = pitch_;
    const int64_t height = n_ - first;
    const int64_t width = Min<int64_t>(height, kLuPanel);
    T* panel = panels_ + Slot(first) * pitch;
    const T* corner = matrix_ + first * pitch + first;
    CopyMatrix<T>({panel, pitch, 1}, {corner, 1, pitch}, width, height);
    for (int64_t j = 0; j < width; ++j) {
      __builtin_memset(panel + j * pitch + height, 0, kLuPanel * sizeof(T));
    }
    Determinant<T> determinant = state_->determinant;
    for (int64_t k = 0; k < width; ++k) {
      T* column = panel + k * pitch;
      const int64_t chosen = k + IndexOfLargest(column + k, height - k);
      state_->pivot_rows[Slot(first) + k] = static_cast<int32_t>(chosen);
      Exchange(panel + k, panel + chosen, pitch, width);
      const T pivot = column[k];
      determinant.Multiply(chosen == k ? pivot : -pivot);
      for (int64_t i = k + 1; i < height; i += kWidth) {
        T multipliers[kWidth];
#pragma unroll
        for (int l = 0; l < kWidth; ++l) {
          column[i + l] = multipliers[l] = Multiplier(column[i + l], pivot);
        }
        for (int64_t j = k + 1; j < width; ++j) {
          RegisterTile<T, 1> tile(panel + j * pitch + i, pitch);
          tile.AddProduct(panel + j * pitch + k, 0, 0, multipliers, 0, 1);
          tile.Store(panel + j * pitch + i, pitch);
        }
      }
    }
    state_->determinant = determinant;
  }

  // Applies the panel at `first` to some columns after it. They start where a
  // panel does.
  SJ_OUTLINE void Update(int64_t first, Interval columns) const {
    if (columns.size() <= 0) return;
    const int64_t pitch = pitch_;
    const int64_t height = n_ - first;
    const T* panel = panels_ + Slot(first) * pitch;
    const int32_t* pivot_rows = state_->pivot_rows + Slot(first);
    T* top = matrix_ + first * pitch + columns.begin;
    for (int k = 0; k < kLuPanel; ++k) {
      Exchange(top + k * pitch, top + pivot_rows[k] * pitch, 1, columns.size());
    }
    // Each of the pivots' rows needs those above it. The rest need only those.
    for (int64_t i = 1; i < kLuPanel; ++i) {
      UpdateRows<1>(panel, top, pitch, i, i, columns.size());
    }
    for (int64_t i = kLuPanel; i < height; i += kTileRows) {
      UpdateRows<kTileRows>(panel, top, pitch, i, kLuPanel, columns.size());
    }
  }

  SJ_INLINE Determinant<T> determinant() const { return state_->determinant; }

 private:
  struct State {
    Determinant<T> determinant;
    int32_t pivot_rows[2 * kLuPanel];  // Counted from the panel's first.
  };

  static constexpr int kWidth = kTileColumns<T>;
  static_assert(kLuPanel % kWidth == 0);
  static_assert(sizeof(State) <= kLuMargin * sizeof(T));
  static_assert(1 + 2 * kLuPanel + kTileRows <= kLuMargin);

  // Where a panel's columns are kept. Panels take turns at two places.
  static SJ_INLINE int64_t Slot(int64_t first) {
    return first % (2 * kLuPanel);
  }

  SJ_INLINE void Scale(T* row) const {
    constexpr int kLanes = kVectorLanes<T>;
    LaneScales<T> lanes;
    for (int64_t j = 0; j < n_; j += kLanes) lanes.Add(LoadLanes<T>(row + j));
    // The lane with the largest element has the least exponent.
    const auto exponent = __builtin_reduce_min(lanes.exponent());
    if (exponent == 0) return;
    const T factor = __builtin_reduce_min(lanes.factor());
#pragma clang loop vectorize(disable)
    for (int64_t j = 0; j < n_; ++j) row[j] *= factor;
    state_->determinant.exponent -= static_cast<int32_t>(exponent);
  }

  // The first of the greatest magnitude. NaN is greater than all.
  static SJ_INLINE int64_t IndexOfLargest(const T* values, int64_t count) {
    using Bits = Unsigned<sizeof(T)>;
    Bits largest = 0;
#pragma clang loop interleave_count(1)
    for (int64_t i = 0; i < count; ++i) {
      largest = Max(largest, BitCast<Bits>(Abs(values[i])));
    }
    int64_t index = 0;
    while (BitCast<Bits>(Abs(values[index])) != largest) ++index;
    return index;
  }

  static SJ_INLINE void Exchange(T* a, T* b, int64_t step, int64_t count) {
#pragma clang loop interleave_count(1)
    for (int64_t i = 0; i < count; ++i) {
      const T kept = a[i * step];
      a[i * step] = b[i * step];
      b[i * step] = kept;
    }
  }

  // Adds multiples of the first `depth` rows at `top` to kRows rows from `row`.
  template <int kRows>
  static SJ_INLINE void UpdateRows(const T* panel, T* top, int64_t pitch,
                                   int64_t row, int64_t depth,
                                   int64_t columns) {
    for (int64_t j = 0; j < columns; j += kWidth) {
      RegisterTile<T, kRows> tile(top + row * pitch + j, pitch);
      tile.AddProduct(panel + row, 1, pitch, top + j, pitch, depth);
      tile.Store(top + row * pitch + j, pitch);
    }
  }

  int64_t n_;
  int64_t pitch_;
  State* state_;
  T* panels_;
  T* matrix_;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_BLOCKED_LU_H_
