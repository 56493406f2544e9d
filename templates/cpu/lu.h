// Determinants: small matrices side by side in the lanes of vectors, and large
// ones blocked. common/lu_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_LU_H_
#define SHAPEJIT_TEMPLATES_CPU_LU_H_

#include "templates/common/lu.h"
#include "templates/cpu/blocked_lu.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

using LuCursor = Cursor<kLuOperands>;

// Up to this order, a vector of matrices fits in a task's scratch.
constexpr int kLuLanesOrder = kLuPanel;
static_assert(kLuLanesOrder * kLuLanesOrder * kVectorBytes / sizeof(float) <=
              (kLuPanel + kLuMargin) * (kLuPanel + kLuMargin));

template <typename T>
constexpr int kLuLanes = kVectorBytes / sizeof(T);

// Takes the next `count` matrices, one for each lane. `memory` has room for a
// matrix of vectors. kOrder is the order, or 0 to leave the loops rolled.
template <int kOrder, typename T>
SJ_INLINE void LuInLanes(const LuArgs& args, LuCursor& cursor, int count,
                         T* memory) {
  constexpr int kLanes = kLuLanes<T>;
  using Vector __attribute__((vector_size(kVectorBytes))) = T;
  const int n = kOrder > 0 ? kOrder : static_cast<int>(args.order);
  const int64_t row_stride = args.row_stride;
  const int64_t column_stride = args.column_stride;

  if (count < kLanes) Fill(memory, T{}, n * n * kLanes);
  int64_t log_offsets[kLanes];
  int64_t sign_offsets[kLanes];
  for (int lane = 0; lane < count; ++lane, cursor.Advance()) {
    const T* input = static_cast<const T*>(args.input) + cursor[kLuInput];
    for (int i = 0; i < n; ++i) {
#pragma clang loop vectorize(disable) unroll_count(kOrder > 0 ? kOrder : 4)
      for (int j = 0; j < n; ++j) {
        memory[(i * n + j) * kLanes + lane] =
            input[i * row_stride + j * column_stride];
      }
    }
    log_offsets[lane] = cursor[kLuLog];
    sign_offsets[lane] = cursor[kLuSign];
  }

  // More than this would only spill, and take longer to compile.
  Eliminate<kOrder, /*kUnrollRows=*/kOrder <= 4>(
      reinterpret_cast<Vector*>(memory), n);

  T mantissas[kLanes];
  int32_t exponents[kLanes] = {};
  Fill(mantissas, T{1}, kLanes);
  for (int k = 0; k < n; ++k) {
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes)
    for (int lane = 0; lane < kLanes; ++lane) {
      Determinant<T> determinant = {mantissas[lane], exponents[lane]};
      determinant.Multiply(memory[(k * n + k) * kLanes + lane]);
      mantissas[lane] = determinant.mantissa;
      exponents[lane] = determinant.exponent;
    }
  }
  T signs[kLanes];
  T logs[kLanes];
#pragma clang loop vectorize_width(kLanes)
  for (int lane = 0; lane < kLanes; ++lane) {
    const Determinant<T> determinant = {mantissas[lane], exponents[lane]};
    signs[lane] = determinant.Sign();
    logs[lane] = determinant.LogOfMagnitude();
  }
#pragma clang loop vectorize(disable)
  for (int lane = 0; lane < count; ++lane) {
    StoreDeterminant(args, log_offsets[lane], sign_offsets[lane], signs[lane],
                     logs[lane]);
  }
}

// Factors the panel at `first`. The first round reads the matrix, and the last
// writes the result.
template <typename T>
SJ_OUTLINE void StartRound(const LuArgs& args, const LuCursor& cursor,
                           const BlockedLu<T>& lu, int64_t first) {
  if (first == 0) {
    lu.Load(static_cast<const T*>(args.input) + cursor[kLuInput],
            args.row_stride, args.column_stride);
  }
  lu.FactorPanel(first);
  if (first + kLuPanel < args.order) return;
  StoreDeterminant(args, cursor[kLuLog], cursor[kLuSign],
                   lu.determinant().Sign(), lu.determinant().LogOfMagnitude());
}

// Each task takes whole matrices.
template <typename C>
void Lu(const LuArgs& args, Task task) {
  using T = typename C::Element;
  constexpr int kOrder = kUnrolled<typename C::Order>;
  const Interval share = task.Share(args.batch.count);
  LuCursor cursor(args.batch, args.batch.rank, 0, share.begin);
  for (int64_t left = share.size(); left > 0;) {
    const int count = Min<int64_t>(left, kLuLanes<T>);
    if constexpr (kOrder > 0) {
      alignas(kVectorBytes) T memory[kOrder * kOrder * kLuLanes<T>];
      LuInLanes<kOrder>(args, cursor, count, memory);
    } else if (args.order <= kLuLanesOrder) {
      LuInLanes<0>(
          args, cursor, count,
          static_cast<T*>(args.scratch) + task.index * args.side * args.side);
    } else {
      const BlockedLu<T> lu(args, task.index);
      for (int i = 0; i < count; ++i, cursor.Advance()) {
        for (int64_t first = 0; first < args.order; first += kLuPanel) {
          StartRound(args, cursor, lu, first);
          lu.Update(first, {0, 1});
        }
      }
    }
    left -= count;
  }
}

// For a few large matrices, the host launches these two for each round. This
// one has a task for each matrix.
template <typename C>
void LuPanel(const LuArgs& args, Task task) {
  if constexpr (kUnrolled<typename C::Order> == 0) {
    StartRound(args, LuCursor(args.batch, args.batch.rank, 0, task.index),
               BlockedLu<typename C::Element>(args, task.index), args.round);
  }
}

// This one has the same number of tasks for each.
template <typename C>
void LuUpdate(const LuArgs& args, Task task) {
  if constexpr (kUnrolled<typename C::Order> == 0) {
    const int64_t each = task.count / args.batch.count;
    BlockedLu<typename C::Element>(args, task.index / each)
        .Update(args.round, {task.index % each, each});
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_LU_H_
