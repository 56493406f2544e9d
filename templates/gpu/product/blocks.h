// What a GPU's products share: blocks of the output, and where their sums go.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_BLOCKS_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_BLOCKS_H_

#include "templates/common/matmul_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE int64_t ColumnsOf(const MatmulArgs& args) {
  return Max<int64_t>(C::Columns::Of(args.columns), 1);
}

template <typename C>
SJ_INLINE int64_t DepthOf(const MatmulArgs& args) {
  return Max<int64_t>(C::Depth::Of(args.depth), 1);
}

// One part of the contraction, for the results from (top, side) of one matrix.
struct ProductBlock {
  int64_t part;
  int64_t batch;
  int64_t top;
  int64_t side;
};

// Calls visit(block) for this block of threads' share. Those that read the same
// columns of the right factor are neighbours, and so meet them in the cache.
template <typename C, typename Visit>
SJ_INLINE void ForEachBlock(const MatmulArgs& args, int64_t rows,
                            int64_t columns, Visit visit) {
  const int64_t down = CeilDiv(args.rows, rows);
  const int64_t blocks = down * CeilDiv(ColumnsOf<C>(args), columns);
  const int64_t count = blocks * args.batches * args.parts;
  const bool narrow = count <= kInt32Max;
#pragma unroll 1
  for (int64_t index = BlockIndex(); index < count; index += BlockCount()) {
    const Division matrix = Divide(narrow, index, blocks);
    const Division part = Divide(narrow, matrix.quotient, args.batches);
    const Division corner = Divide(narrow, matrix.remainder, down);
    visit(ProductBlock{part.quotient, part.remainder, corner.remainder * rows,
                       corner.quotient * columns});
  }
}

// The share of `count` things that a part of the contraction has.
struct PartRange {
  SJ_INLINE PartRange(const MatmulArgs& args, const ProductBlock& block,
                      int64_t count, int64_t granule) {
    const int64_t each = CeilDiv(count, args.parts * granule) * granule;
    begin = Min(block.part * each, count);
    end = Min(begin + each, count);
  }

  int64_t begin;
  int64_t end;
};

template <typename C, typename Total, int... kInput>
SJ_INLINE void StoreResult(const MatmulArgs& args, const BatchItem<C>& item,
                           int64_t row, int64_t column, Total sum,
                           Indices<kInput...> /*inputs*/) {
  *item.Output(row, column) = Finish<C>(
      args.alpha, args.beta, sum, *item.template Input<kInput>(row, column)...);
}

// Takes the sum of one part, for the result at (i, j) of a block.
template <typename C, typename Total>
SJ_INLINE void Deliver(const MatmulArgs& args, const BatchItem<C>& item,
                       const ProductBlock& block, int i, int j, Total sum) {
  const int64_t row = block.top + i;
  const int64_t column = block.side + j;
  const int64_t columns = ColumnsOf<C>(args);
  if (row >= args.rows || column >= columns) return;
  if (args.parts == 1) {
    return StoreResult(args, item, row, column, sum, EpilogueInputs<C>());
  }
  const int64_t matrix = block.part * args.batches + block.batch;
  static_cast<Total*>(
      args.partials)[(matrix * args.rows + row) * columns + column] = sum;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_BLOCKS_H_
