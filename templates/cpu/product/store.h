// Turns the finished sums of a matrix product into its output, while they are
// still in the first-level cache.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_STORE_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_STORE_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/pack.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// What a task computes at once.
template <typename C>
struct MatmulBlock {
  int64_t part;
  int64_t batch;  // The index of `item`, which is the first of the `items`.
  int64_t items;
  BatchItem<C> item;
  Interval rows;
  Interval columns;
};

template <typename Total>
SJ_OUTLINE void AddToLongTotals(const Total* __restrict sums, int64_t count,
                                bool are_first,
                                LongTotal<Total>* __restrict totals) {
  if (are_first) __builtin_memset(totals, 0, count * sizeof(*totals));
#pragma clang loop interleave_count(1)
  for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
}

template <typename Total>
SJ_OUTLINE void RoundLongTotals(const LongTotal<Total>* __restrict totals,
                                int64_t count, Total* __restrict sums) {
#pragma clang loop interleave_count(1)
  for (int64_t i = 0; i < count; ++i) sums[i] = static_cast<Total>(totals[i]);
}

// The epilogue runs over a piece at a time: a part of one row, or as many short
// rows as fill its vectors.
constexpr int kPieceElements = 512;

struct Piece {
  // Whether the elements are contiguous in a tensor with this spacing.
  SJ_INLINE bool IsRunIn(Spacing spacing) const {
    return (columns == 1 || spacing.column == 1) &&
           (rows == 1 || spacing.row == columns);
  }

  int64_t top;
  int64_t side;
  int64_t rows;
  int64_t columns;
};

// An input of the epilogue, one contiguous piece after another.
template <typename T>
class EpilogueReader {
 public:
  SJ_INLINE EpilogueReader(const T* corner, const Matrices& strides)
      : corner_(corner), spacing_{strides.row, strides.column} {}

  // Pieces come from the top down, and none is higher than the top one.
  SJ_INLINE const T* Read(const Piece& piece) {
    const T* from =
        corner_ + piece.top * spacing_.row + piece.side * spacing_.column;
    if (piece.IsRunIn(spacing_)) return from;
    if (piece.top == 0 || spacing_.row != 0) {
      CopyMatrix<T>({buffer_, piece.columns, 1},
                    {from, spacing_.row, spacing_.column}, piece.rows,
                    piece.columns);
    }
    return buffer_;
  }

 private:
  const T* corner_;
  Spacing spacing_;
  alignas(kLineBytes) T buffer_[kPieceElements];
};

// `out` overlaps only the addend of ScaleAndAdd, as the very same elements.
template <typename C, typename Total, typename... Inputs>
SJ_INLINE void FinishRow(uint64_t alpha, uint64_t beta, int64_t count,
                         const Total* sums, typename C::Output* out,
                         const Inputs*... in) {
  using Product = typename C::Product;
  constexpr int kLanes = kVectorBytes / sizeof(Total);
  // A long chain of steps runs faster beside others, but leaves more elements
  // over for the scalar loop.
  constexpr int kVectors =
      C::kCostlyEpilogue ? Min(kMatmulColumnGranule / kLanes, 4) : 1;
  int missed = 0;
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(kVectors)
  for (int64_t j = 0; j < count; ++j) {
    if constexpr (requires { C::Epilogue::Try(missed, Product(), in[j]...); }) {
      out[j] = C::Epilogue::Try(missed, Convert<Product>(sums[j]), in[j]...);
    } else {
      out[j] = Finish<C>(alpha, beta, sums[j], in[j]...);
    }
  }
  if (missed == 0) return;
#pragma clang loop vectorize(disable)
  for (int64_t j = 0; j < count; ++j) {
    out[j] = Finish<C>(alpha, beta, sums[j], in[j]...);
  }
}

template <typename C, typename Total, int... kInput>
SJ_OUTLINE void StoreResults(const MatmulArgs& args, const BatchItem<C>& item,
                             Interval rows, Interval columns, const Total* sums,
                             int64_t pitch, Indices<kInput...> /*inputs*/) {
  using Output = typename C::Output;
  const uint64_t alpha = args.alpha;
  const uint64_t beta = args.beta;
  const Spacing spacing = {args.tensors[kMatmulOutput].row,
                           args.tensors[kMatmulOutput].column};
  const int64_t width = columns.size();
  const int64_t height = width == pitch && width < kMatmulColumnGranule
                             ? kPieceElements / width / 16 * 16
                             : 1;
  Output* const corner = item.Output(rows.begin, columns.begin);
  alignas(kLineBytes) Output results[kPieceElements];
  [&](auto&&... readers) __attribute__((always_inline)) {
    for (int64_t j = 0; j < width; j += kPieceElements) {
      for (int64_t i = 0; i < rows.size(); i += height) {
        const Piece piece = {i, j, Min(height, rows.size() - i),
                             Min<int64_t>(kPieceElements, width - j)};
        Output* out = corner + i * spacing.row + j * spacing.column;
        const bool in_place = piece.IsRunIn(spacing);
        FinishRow<C>(alpha, beta, piece.rows * piece.columns,
                     sums + i * pitch + j, in_place ? out : results,
                     readers.Read(piece)...);
        if (in_place) continue;
        CopyMatrix<Output>({out, spacing.row, spacing.column},
                           {results, piece.columns, 1}, piece.rows,
                           piece.columns);
      }
    }
  }(EpilogueReader(item.template Input<kInput>(rows.begin, columns.begin),
                   args.tensors[kMatmulInputs + kInput])...);
}

// Stores some rows of each item of a block, or with parts their partial sums.
template <typename C, typename Total>
SJ_OUTLINE void StoreSums(const MatmulArgs& args, const MatmulBlock<C>& block,
                          Interval rows, const Total* sums, int64_t pitch) {
  const Interval joined = {rows.begin, rows.begin + block.items * rows.size()};
  if (args.parts > 1) {
    const int64_t matrix = block.part * args.batches + block.batch;
    for (int64_t row = joined.begin; row < joined.end; ++row, sums += pitch) {
      __builtin_memcpy(static_cast<Total*>(args.partials) +
                           (matrix * args.rows + row) * args.columns +
                           block.columns.begin,
                       sums, block.columns.size() * sizeof(Total));
    }
  } else if (block.items == 1 || args.items_adjoin) {
    StoreResults(args, block.item, joined, block.columns, sums, pitch,
                 EpilogueInputs<C>());
  } else {
    for (int64_t i = 0; i < block.items; ++i, sums += rows.size() * pitch) {
      StoreResults(args, BatchItem<C>(args, block.batch + i), rows,
                   block.columns, sums, pitch, EpilogueInputs<C>());
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_STORE_H_
