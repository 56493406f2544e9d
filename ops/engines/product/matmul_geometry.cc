#include "ops/engines/product/matmul_geometry.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulLeft;
using kernel::kMatmulRight;
using kernel::MatmulArgs;
using kernel::Matrices;

static_assert(kMatmulSmallSide <= kernel::kMatmulMaxBlockColumns);

// Up to these, the shallow method may take any number of rows.
constexpr int64_t kShallowColumns = 16;
constexpr int64_t kShallowDepth = 64;
static_assert(kShallowColumns * kShallowDepth * sizeof(double) <=
              kernel::kShallowBytes);

// From here on, one dot product is enough to keep the multipliers busy.
constexpr int64_t kLoneDepth = 1024;

// The size of each of `count` cuts, which is a multiple of `granule`.
int64_t CutSize(int64_t total, int64_t count, int64_t granule = 1) {
  return kernel::CeilDiv(total, count * granule) * granule;
}

// Whether a batch dim only adds rows to one product.
bool ContinuesRows(const MatmulArgs& args, int64_t d) {
  const Matrices& right = args.tensors[kMatmulRight];
  return right.batch[d] == 0 &&
         std::ranges::all_of(args.tensors, [&](const Matrices& tensor) {
           return &tensor == &right || args.rows == 1 ||
                  tensor.batch[d] == tensor.row * args.rows;
         });
}

bool ContinuesBatchDim(const MatmulArgs& args, int64_t d, int64_t inner) {
  return std::ranges::all_of(args.tensors, [&](const Matrices& tensor) {
    return tensor.batch[d] == tensor.batch[inner] * args.batch_sizes[inner];
  });
}

void TransposeProduct(MatmulArgs& args) {
  std::swap(args.tensors[kMatmulLeft], args.tensors[kMatmulRight]);
  for (Matrices& tensor : args.tensors) std::swap(tensor.row, tensor.column);
  std::swap(args.rows, args.columns);
  args.transposed = true;
  FoldBatch(args);
}

// How many sums the first `count` blocks have, of which the last in each row
// and column may be small.
int64_t SumsInBlocks(int64_t count, const MatmulArgs& args) {
  const int64_t across = kernel::CeilDiv(args.columns, args.block_columns);
  const int64_t down = kernel::CeilDiv(args.rows, args.block_rows);
  const int64_t top = count / across % down * args.block_rows;
  return (count / across / down * args.rows + top) * args.columns +
         std::min(args.block_rows, args.rows - top) * (count % across) *
             args.block_columns;
}

// Whether the busiest task has little more than its fair share.
bool SharesEvenly(int64_t tasks, const MatmulArgs& args) {
  const int64_t blocks = MatmulBlocks(args);
  if (tasks == 1 || blocks >= 8 * tasks) return true;
  const int64_t fair = SumsInBlocks(blocks, args) / tasks;
  for (int64_t task = 0, first = 0; task < tasks; ++task) {
    const int64_t end =
        first + blocks / tasks + (task < blocks % tasks ? 1 : 0);
    if (SumsInBlocks(end, args) - SumsInBlocks(first, args) >
        fair + fair / 16) {
      return false;
    }
    first = end;
  }
  return true;
}

// Whether it is a few rows times a large matrix that lies as PyTorch keeps a
// layer's weights. As the left factor, that is read in place while it streams
// in, and only the rows are packed. The price is to transpose the results.
bool IsFasterTransposed(const MatmulArgs& args) {
  constexpr int64_t kLeastDepth = 256;
  return args.tensors[kMatmulRight].row == 1 && args.batches == 1 &&
         args.length == args.depth && args.depth >= kLeastDepth &&
         args.rows <= kernel::kMatmulMaxBlockColumns &&
         2 * args.rows <= args.columns && args.columns > kMatmulSmallSide;
}

// Chooses the largest blocks that share out evenly.
void CutBlocked(MatmulTasks tasks, MatmulArgs& args) {
  if (tasks.may_swap && IsFasterTransposed(args)) TransposeProduct(args);
  if (!tasks.deterministic &&
      std::max(args.batches * args.rows, args.columns) <= kMatmulSmallSide) {
    args.parts = std::clamp<int64_t>(args.length / (4 * kMatmulSmallSide), 1,
                                     tasks.count);
  }
  int64_t most_rows = kMatmulMaxBlockRows;
  int64_t most_columns = kernel::kMatmulMaxBlockColumns;
  if (args.packed &&
      !(tasks.decodes && args.rows > kMatmulMaxPackedBlockRows)) {
    // Nothing prefetches a task's first panels, which matters if rows are few.
    most_rows = kMatmulMaxPackedBlockRows;
    most_columns =
        args.rows <= most_rows ? kMatmulColumnGranule : kMatmulSmallSide;
  }
  int64_t down = kernel::CeilDiv(args.rows, most_rows);
  int64_t across = kernel::CeilDiv(args.columns, most_columns);
  while (true) {
    args.block_rows = CutSize(args.rows, down);
    args.block_columns = CutSize(args.columns, across, kMatmulColumnGranule);
    if (SharesEvenly(tasks.count, args) ||
        std::max(args.block_rows, args.block_columns) <= kMatmulSmallSide) {
      return;
    }
    // Fewer rows mean more packing.
    ++(args.block_rows > 2 * args.block_columns ? down : across);
  }
}

// Gives a block that covers a matrix up to `most` of them.
void JoinItems(int64_t most, int64_t tasks, MatmulArgs& args) {
  if (args.batches == 1 || args.block_rows < args.rows ||
      args.block_columns < args.columns) {
    return;
  }
  const int64_t blocks = tasks == 1 ? 1 : 4 * tasks;
  args.block_items = std::min(
      {most, args.batch_sizes[0], CutSize(args.batches * args.parts, blocks)});
  args.items_adjoin = true;
  for (Matrices& tensor :
       std::span(args.tensors).subspan(kernel::kMatmulOutput)) {
    if (args.rows == 1) tensor.row = tensor.batch[0];
    args.items_adjoin &= tensor.batch[0] == tensor.row * args.rows;
  }
}

// The parts depend on the sizes alone, so they are always deterministic.
int64_t ThinParts(const MatmulArgs& args) {
  constexpr int64_t kLeastProducts = int64_t{1} << 15;
  const int64_t sums = args.batches * args.rows * args.columns;
  const int64_t stretches =
      args.length / args.depth * ThinStretches(args.depth).count;
  if (stretches == 1 || sums > kThinPartials / 4) return 1;
  const int64_t most =
      std::min({kThinParts, kThinPartials / sums, stretches,
                args.length / kernel::CeilDiv(kLeastProducts, sums)});
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

void CutThin(MatmulTasks tasks, MatmulArgs& args) {
  if (args.columns < args.rows && !args.packed) {
    TransposeProduct(args);
  }
  args.parts = ThinParts(args);

  const int64_t down = kernel::CeilDiv<int64_t>(args.rows, kernel::kThinRows);
  args.block_rows = CutSize(args.rows, down);

  // Rows that are contiguous are best read in long runs.
  const bool packed = args.packed;
  const bool by_rows = !packed && args.tensors[kMatmulRight].column == 1;
  const int64_t granule = packed || by_rows ? kMatmulColumnGranule : 4;
  const int64_t most =
      std::min<int64_t>(kernel::kThinSums / args.block_rows / granule * granule,
                        by_rows ? 1024 : 256);
  const int64_t others = args.parts * args.batches * down;
  int64_t across = kernel::CeilDiv(args.columns, most);
  while (others * across < 8 * tasks.count &&
         others * across % tasks.count != 0) {
    ++across;
  }
  args.block_columns =
      std::min(CutSize(args.columns, across, granule), args.columns);

  JoinItems(kernel::kThinSums / args.block_rows / args.block_columns,
            tasks.count, args);
}

void CutShallow(MatmulTasks tasks, MatmulArgs& args) {
  // Vectors run along a row of the output.
  if (args.columns == 1 && args.rows > kShallowColumns) {
    TransposeProduct(args);
  }
  const int64_t room = kernel::kShallowBytes / tasks.total_bytes;
  const int64_t least_rows = std::min<int64_t>(args.rows, kernel::kThinRows);
  args.block_columns =
      std::min(args.columns, room / std::max(args.depth, least_rows) / 16 * 16);
  args.block_rows =
      std::min(args.rows, room / std::max(args.depth, args.block_columns));
  JoinItems(room / std::max({args.rows * args.columns, args.rows * args.depth,
                             args.depth * args.columns}),
            tasks.count, args);
}

}  // namespace

ThinStretches::ThinStretches(int64_t depth) : length(depth) {
  if (depth <= kThinMostDepth) return;
  constexpr int64_t kLeast = kernel::kThinLeastDepth;
  const int64_t fewest = kernel::CeilDiv(depth, kThinMostDepth - kLeast);
  length = kernel::CeilDiv(depth, fewest * kLeast) * kLeast;
  count = (depth - kLeast) / length + 1;
}

ProductMethod ChooseProductMethod(int64_t rows, int64_t depth, int64_t length,
                                  int64_t columns) {
  if (length == 0) return ProductMethod::kBlocked;
  const int64_t shorter = std::min(rows, columns);
  const bool is_thin = shorter <= kernel::kThinRows;
  if (depth < kernel::kThinLeastDepth) {
    return length == depth && (is_thin || columns <= 2 * kShallowColumns)
               ? ProductMethod::kShallow
               : ProductMethod::kBlocked;
  }
  // A thin product ends each sum by folding a vector, which takes some depth to
  // pay for.
  if (length == depth && columns <= kShallowColumns &&
      depth < std::min(8 * shorter, kShallowDepth)) {
    return ProductMethod::kShallow;
  }
  return is_thin ? ProductMethod::kThin : ProductMethod::kBlocked;
}

bool MayChoose(ProductMethod method, const ProductBounds& bounds) {
  const auto& [rows, depth, columns, has_terms] = bounds;
  const bool may_be_thin = std::min(rows.min, columns.min) <= kernel::kThinRows;
  const bool may_be_short = depth.min < kernel::kThinLeastDepth;
  switch (method) {
    case ProductMethod::kBlocked:
      return std::min(rows.max, columns.max) > kernel::kThinRows ||
             (has_terms && may_be_short);
    case ProductMethod::kThin:
      return may_be_thin && depth.max >= kernel::kThinLeastDepth;
    case ProductMethod::kShallow:
      return (may_be_short &&
              (may_be_thin || columns.min <= 2 * kShallowColumns)) ||
             (columns.min <= kShallowColumns && depth.min < kShallowDepth);
  }
  return true;
}

bool IsWorthPacking(int64_t depth, int64_t columns) {
  return depth >= kernel::kThinLeastDepth && columns > kShallowColumns;
}

void FoldBatch(MatmulArgs& args) {
  int64_t kept = 0;
  args.batches = 1;
  for (int64_t d = 0; d < args.batch_rank; ++d) {
    const int64_t size = args.batch_sizes[d];
    if (size == 1) continue;
    if (kept == 0 && ContinuesRows(args, d)) {
      for (Matrices& tensor : args.tensors) {
        if (args.rows == 1 && &tensor != &args.tensors[kMatmulRight]) {
          tensor.row = tensor.batch[d];
        }
      }
      args.rows *= size;
      continue;
    }
    args.batches *= size;
    if (kept > 0 && ContinuesBatchDim(args, d, kept - 1)) {
      args.batch_sizes[kept - 1] *= size;
      continue;
    }
    for (Matrices& tensor : args.tensors) tensor.batch[kept] = tensor.batch[d];
    args.batch_sizes[kept++] = size;
  }
  args.batch_rank = kept;
  if (kept == 0) args.batch_sizes[0] = 1;
}

ProductMethod CutMatmul(int64_t rows, MatmulTasks tasks, MatmulArgs& args) {
  const ProductMethod chosen =
      ChooseProductMethod(rows, args.depth, args.length, args.columns);
  if (chosen == ProductMethod::kBlocked) {
    CutBlocked(tasks, args);
  } else if (chosen == ProductMethod::kShallow) {
    CutShallow(tasks, args);
  } else if (rows == 1 && args.columns == 1 && args.depth >= kLoneDepth) {
    args.lone_sums = true;
    args.parts = ThinParts(args);
    args.block_rows = args.block_columns = 1;
    // Items take turns at each stretch, which would break up longer runs.
    if (args.depth <= kThinMostDepth)
      JoinItems(kernel::kThinSums, tasks.count, args);
  } else {
    CutThin(tasks, args);
  }
  return chosen;
}

int64_t MatmulBlocks(const MatmulArgs& args) {
  const int64_t inner = args.batch_sizes[0];
  return args.parts * (args.batches / inner) *
         kernel::CeilDiv(inner, args.block_items) *
         kernel::CeilDiv(args.rows, args.block_rows) *
         kernel::CeilDiv(args.columns, args.block_columns);
}

}  // namespace sj
