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
constexpr int kLuSpareRows = 3;
static_assert((kLuLanesOrder + kLuSpareRows) * kLuLanesOrder * kVectorBytes /
                  sizeof(float) <=
              (kLuPanel + kLuMargin) * (kLuPanel + kLuMargin));

// Eliminate for larger orders. It finds each lane's pivot first, and then
// exchanges two rows in that lane alone.
template <typename T, typename Vector>
SJ_INLINE void EliminateRolled(Vector* a, int64_t n) {
  constexpr int kLanes = kVectorLanes<T>;
  // So many rows share each load of the pivot's row.
  constexpr int kRows = kLuSpareRows + 1;
  for (int64_t k = 0; k < n; ++k) {
    Vector* const top = a + k * n;
    Vector largest = __builtin_elementwise_abs(top[k]);
    decltype(largest > 0) distance = {};  // To the pivot's row.
    for (int i = 1; i < n - k; ++i) {
      const Vector magnitude = __builtin_elementwise_abs(top[i * n + k]);
      distance = magnitude > largest ? i : distance;
      largest = magnitude > largest ? magnitude : largest;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (distance[lane] == 0) continue;
      T* const upper = reinterpret_cast<T*>(top) + lane;
      T* const lower = upper + distance[lane] * n * kLanes;
#pragma clang loop vectorize(disable)
      for (int64_t j = k * kLanes; j < n * kLanes; j += kLanes) {
        // Negating one of two rows that change places keeps the determinant.
        const T kept = upper[j];
        upper[j] = lower[j];
        lower[j] = -kept;
      }
    }
    // Rows past the last are computed too, in the spare ones.
    for (Vector* row = top + n; row < a + n * n; row += kRows * n) {
      Vector multipliers[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i)
        multipliers[i] = Multiplier(row[i * n + k], top[k]);
      for (int64_t j = k + 1; j < n; ++j) {
        const Vector upper = top[j];
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
          row[i * n + j] = MultiplyAdd(multipliers[i], upper, row[i * n + j]);
        }
      }
    }
  }
}

// The matrices whose pivots are multiplied out together. That is a long chain
// of steps, and those of several vectors overlap.
constexpr int kLuGroup = 64;

// Gives each lane a matrix; there are `count`, `stride` apart. Written as a
// loop, this would become gathers, which are slow where AVX-512 has them.
template <typename T>
SJ_OUTLINE void LoadInLanes(const LuArgs& args, const T* input, int64_t stride,
                            int64_t count, T* lanes) {
  constexpr int kLanes = kVectorLanes<T>;
  const int64_t n = args.order;
  if (count < kLanes) __builtin_memset(lanes, 0, n * n * kVectorBytes);
  const int64_t used = Min<int64_t>(count, kLanes);
  if (args.row_stride == n * args.column_stride) {
    return CopyMatrix<T>({lanes, kLanes, 1},
                         {input, args.column_stride, stride}, n * n, used);
  }
  // Runs go along whichever dim is contiguous.
  const bool by_columns = args.row_stride == 1;
  for (int64_t i = 0; i < n; ++i) {
    if (by_columns) {
      CopyMatrix<T>({lanes + i * kLanes, n * kLanes, 1},
                    {input + i * args.column_stride, 1, stride}, n, used);
    } else {
      CopyMatrix<T>({lanes + i * n * kLanes, kLanes, 1},
                    {input + i * args.row_stride, args.column_stride, stride},
                    n, used);
    }
  }
}

// The same for matrices so small that they stay in registers. Loads that are
// volatile cannot be joined.
template <int kOrder, typename T, typename Vector>
SJ_INLINE void LoadInRegisters(const LuArgs& args, const T* input,
                               int64_t stride, int64_t count, Vector* matrix) {
#pragma unroll
  for (int i = 0; i < kOrder * kOrder; ++i) {
    const volatile T* first =
        input + i / kOrder * args.row_stride + i % kOrder * args.column_stride;
    Vector element;
#pragma unroll
    for (int lane = 0; lane < kVectorLanes<T>; ++lane) {
      element[lane] = first[Min<int64_t>(lane, count - 1) * stride];
    }
    matrix[i] = element;
  }
}

// Eliminates a matrix in each lane; there are `count`, `stride` apart. `matrix`
// is memory to work in. kOrder is the order, or 0 to leave the loops rolled.
// Returns the sum of the exponents that the rows were scaled by.
template <int kOrder, typename T, typename Vector>
SJ_INLINE LaneExponents<T> EliminateInLanes(const LuArgs& args, const T* input,
                                            int64_t stride, int64_t count,
                                            Vector* matrix) {
  // More than this would only spill, and take longer to compile.
  constexpr bool kUnrollRows = kOrder <= 4;
  const int n = kOrder > 0 ? kOrder : static_cast<int>(args.order);
  if constexpr (kOrder > 0 && kUnrollRows) {
    LoadInRegisters<kOrder>(args, input, stride, count, matrix);
  } else {
    LoadInLanes(args, input, stride, count, reinterpret_cast<T*>(matrix));
  }
  LaneExponents<T> exponents = {};
  ForEachFrom<kUnrollRows ? kOrder : 0>(0, n, [&](int i) {
    LaneScales<T> scale;
    ForEachFrom<kOrder>(0, n, [&](int j) { scale.Add(matrix[i * n + j]); });
    if (__builtin_expect(__builtin_reduce_or(scale.exponent() != 0) == 0, 1))
      return;
    ForEachFrom<kOrder>(0, n,
                        [&](int j) { matrix[i * n + j] *= scale.factor(); });
    exponents += scale.exponent();
  });
  if constexpr (kOrder > 0) {
    Eliminate<kOrder, kUnrollRows>(matrix, n);
  } else {
    __builtin_memset(matrix + n * n, 0, kLuSpareRows * n * sizeof(Vector));
    EliminateRolled<T>(matrix, n);
  }
  return exponents;
}

// Up to kLuGroup matrices of a row of the batch.
template <int kOrder, typename T>
SJ_INLINE void LuInLanes(const LuArgs& args, const LuCursor& row,
                         Interval group, T* memory) {
  constexpr int kLanes = kVectorLanes<T>;
  using Vector = Lanes<T>;
  const int n = kOrder > 0 ? kOrder : static_cast<int>(args.order);
  const auto offset = [&](LuOperand operand, int64_t i) {
    return row[operand] + (group.begin + i) * args.batch.strides[0][operand];
  };
  const int64_t vectors = CeilDiv<int64_t>(group.size(), kLanes);

  auto* const matrix = reinterpret_cast<Vector*>(memory);
  Vector pivots[kOrder > 0 ? kOrder : kLuLanesOrder][kLuGroup / kLanes];
  int32_t exponents[kLuGroup];
  for (int64_t v = 0; v < vectors; ++v) {
    const auto scaled_by = EliminateInLanes<kOrder>(
        args, static_cast<const T*>(args.input) + offset(kLuInput, v * kLanes),
        args.batch.strides[0][kLuInput], group.size() - v * kLanes, matrix);
    StoreLanes(exponents + v * kLanes,
               __builtin_convertvector(-scaled_by, Lanes<int32_t, kLanes>));
    ForEachFrom<kOrder>(0, n, [&](int k) { pivots[k][v] = matrix[k * n + k]; });
  }

  T mantissas[kLuGroup];

  Fill(mantissas, T{1}, kLuGroup);
  for (int k = 0; k < n; ++k) {
#pragma clang loop vectorize_width(kLanes) interleave_count(1)
    for (int64_t i = 0; i < vectors * kLanes; ++i) {
      Determinant<T> determinant = {mantissas[i], exponents[i]};
      determinant.Multiply(reinterpret_cast<const T*>(pivots[k])[i]);
      mantissas[i] = determinant.mantissa;
      exponents[i] = determinant.exponent;
    }
  }
  T signs[kLuGroup];
  T logs[kLuGroup];
#pragma clang loop vectorize_width(kLanes) interleave_count(1)
  for (int64_t i = 0; i < vectors * kLanes; ++i) {
    const Determinant<T> determinant = {mantissas[i], exponents[i]};
    signs[i] = determinant.Sign();
    logs[i] = determinant.LogOfMagnitude();
  }
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < group.size(); ++i) {
    StoreDeterminant(args, offset(kLuLog, i), offset(kLuSign, i), signs[i],
                     logs[i]);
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
void Lu(const LuArgs& shared_args, Task task) {
  using T = typename C::Element;
  constexpr int kOrder = kUnrolled<typename C::Order>;
  const LuArgs args = shared_args;  // No store can alias a copy.
  const Nest& batch = args.batch;
  const Interval share = task.Share(batch.count);
  // A vector costs the same however few of its lanes are used.
  const bool are_few =
      args.order > kLuLanesOrder / 2 && 4 * share.size() <= kVectorLanes<T>;
  if (kOrder == 0 && (args.order > kLuLanesOrder || are_few)) {
    const BlockedLu<T> lu(args, task.index);
    LuCursor cursor(batch, batch.rank, 0, share.begin);
    for (int64_t left = share.size(); left > 0; --left, cursor.Advance()) {
      for (int64_t first = 0; first < args.order; first += kLuPanel) {
        StartRound(shared_args, cursor, lu, first);
        lu.Update(first, {first + kLuPanel, args.order});
      }
    }
    return;
  }
  alignas(kVectorBytes) T unrolled[Max(kOrder * kOrder, 1) * kVectorLanes<T>];
  T* const memory = kOrder > 0 ? unrolled
                               : static_cast<T*>(args.scratch) +
                                     task.index * args.side * args.side;
  ForEachRow<kLuOperands>(
      batch, batch.rank, batch.sizes[0], share,
      [&](const LuCursor& row, Interval columns) {
        for (int64_t i = columns.begin; i < columns.end; i += kLuGroup) {
          LuInLanes<kOrder>(args, row, {i, Min(i + kLuGroup, columns.end)},
                            memory);
        }
      });
}

// For a few large matrices, the host launches this for each panel, with the
// same number of tasks for each matrix. The first of those brings the panel up
// to date and factors it, while the others apply the last one further right.
template <typename C>
void LuRound(const LuArgs& args, Task task) {
  if constexpr (kUnrolled<typename C::Order> == 0) {
    const int64_t matrices = args.batch.count;
    const int64_t matrix = task.index % matrices;
    const BlockedLu<typename C::Element> lu(args, matrix);
    const int64_t last = args.round - kLuPanel;
    const int64_t next = Min(args.round + kLuPanel, args.order);
    if (task.index < matrices) {
      if (last >= 0) lu.Update(last, {args.round, next});
      StartRound(args, LuCursor(args.batch, args.batch.rank, 0, matrix), lu,
                 args.round);
    } else {
      const Task part = {task.index / matrices - 1, task.count / matrices - 1};
      const Interval share = part.Share(args.order - next, kLuPanel);
      lu.Update(last, {next + share.begin, next + share.end});
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_LU_H_
