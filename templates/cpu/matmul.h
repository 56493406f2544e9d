// The matrix product, blocked for registers and caches. For each stretch of the
// contraction, a block of the right factor lies in the second-level cache as
// packed panels, and strips of the left one pass over it. A strip is read where
// it lies if it can be. common/matmul_args.h has the Config.
//
// Each stretch is summed in order, and then added to those before it. So the
// bits of a sum do not depend on the blocks, the layouts or the packing.

#ifndef SHAPEJIT_TEMPLATES_CPU_MATMUL_H_
#define SHAPEJIT_TEMPLATES_CPU_MATMUL_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/matmul_pack.h"
#include "templates/cpu/matmul_store.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Each row takes a general register, of which x86 has too few for more.
constexpr int kStripRows = Min(kTileRows, 8);
static_assert(kMatmulRowGranule % kStripRows == 0);
static_assert(kMatmulColumnGranule % kTileColumns<float> == 0);

template <typename Total>
constexpr int kStretch = kMatmulStretchBytes / sizeof(Total);

// What the factors are packed as.
template <typename C>
using MatmulFactor =
    Choose<kFastDotPairs && kSame<typename C::Product, BFloat16>, BFloat16,
           MatmulTotal<C>>;

// The product of a strip and a stretch of panels.
template <typename Factor, typename Total>
struct StripProduct {
  const Factor* strip;
  int64_t strip_pitch;
  const Factor* panels;
  int64_t panel_length;  // The positions from one panel to the next.
  int64_t length;
  int64_t columns;
  Total* totals;
  int64_t totals_pitch;
  bool adds;  // If false, the totals are overwritten.
  // While a panel is used, the memory from `ahead` bytes past its start is
  // prefetched, with `ahead_step` bytes from one prefetch to the next.
  int64_t ahead;
  int64_t ahead_step;
};

// The steps in a round of the inner loop, and the prefetches that let two
// strips between them fetch as much as each one reads.
constexpr int kRoundSteps = 4;
constexpr int kRoundPrefetches =
    kRoundSteps * kTileVectors * kVectorBytes / kLineBytes / 2;

template <int kRows, typename Factor, typename Total>
SJ_OUTLINE void MultiplyRows(const StripProduct<Factor, Total>& p) {
  constexpr int kWidth = kTileColumns<Total>;
  constexpr int kStep = sizeof(Total) / sizeof(Factor);
  const int64_t pitch = p.strip_pitch;
  const int64_t length = p.length;
  const int64_t ahead_step = p.ahead_step;
  for (int64_t j = 0; j < p.columns; j += kWidth) {
    const Factor* panel = p.panels + j * p.panel_length;
    uint64_t ahead = reinterpret_cast<uint64_t>(panel) + p.ahead;
    RegisterTile<Total, kRows> tile;
    int64_t k = 0;
    for (; k + kRoundSteps * kStep <= length; k += kRoundSteps * kStep) {
#pragma unroll
      for (int i = 0; i < kRoundPrefetches; ++i, ahead += ahead_step) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      }
#pragma unroll
      for (int i = 0; i < kRoundSteps * kStep; i += kStep) {
        tile.AddStep(p.strip + k + i, pitch, panel + (k + i) * kWidth);
      }
    }
    for (; k < length; k += kStep) {
      tile.AddStep(p.strip + k, pitch, panel + k * kWidth);
    }
    if (p.adds) tile.Add(p.totals + j, p.totals_pitch);
    tile.Store(p.totals + j, p.totals_pitch);
  }
}

template <int kMost = kStripRows, typename Product>
SJ_INLINE void MultiplyStrip(int64_t rows, const Product& product) {
  if constexpr (kMost > 1) {
    if (rows < kMost) return MultiplyStrip<kMost - 1>(rows, product);
  }
  MultiplyRows<kMost>(product);
}

// The last two strips share their rows evenly, because one of very few rows
// waits for its own sums.
SJ_INLINE int64_t StripHeight(int64_t rows_left) {
  if (rows_left <= kStripRows) return rows_left;
  return Min<int64_t>(CeilDiv<int64_t>(rows_left, 2), kStripRows);
}

// Computes blocks of the output, with one task's buffers.
template <typename C, typename Factor>
class BlockMultiplier {
 public:
  SJ_INLINE BlockMultiplier(const MatmulArgs& args, int64_t task)
      : args_(args),
        across_(CeilDiv(args.columns, args.block_columns)),
        blocks_(CeilDiv(args.rows, args.block_rows) * across_),
        totals_(static_cast<Total*>(args.buffers) + task * args.buffer_size),
        panels_(reinterpret_cast<Factor*>(totals_ + args.block_rows *
                                                        args.block_columns)) {}

  SJ_INLINE int64_t count() const {
    return args_.parts * args_.batches * blocks_;
  }

  // Neighbouring blocks have the same rows.
  SJ_INLINE void Compute(int64_t index) {
    const int64_t matrix = index / blocks_;
    const int64_t top = index % blocks_ / across_ * args_.block_rows;
    const int64_t side = index % blocks_ % across_ * args_.block_columns;
    const Block block = {
        .matrix = matrix,
        .item = {args_, matrix % args_.batches},
        .rows = {top, Min(top + args_.block_rows, args_.rows)},
        .columns = {side, Min(side + args_.block_columns, args_.columns)},
        .positions = Task{matrix / args_.batches, args_.parts}.Share(
            args_.length, kRoundSteps * kStep)};
    // An empty contraction is one empty stretch.
    int64_t first = block.positions.begin;
    do {
      AddStretch(block,
                 {first, Min(first + kStretch<Total>, block.positions.end)});
      first += kStretch<Total>;
    } while (first < block.positions.end);
  }

 private:
  using Left = typename C::Left;
  using Right = typename C::Right;
  using Total = MatmulTotal<C>;
  using Product = StripProduct<Factor, Total>;
  static constexpr int kWidth = kPanelWidth<C>;
  static constexpr int kStep = sizeof(Total) / sizeof(Factor);

  struct Block {
    int64_t matrix;  // Counted through the parts and the batch.
    BatchItem<C> item;
    Interval rows;
    Interval columns;
    Interval positions;
  };

  SJ_INLINE void AddStretch(const Block& block, Interval stretch) {
    const bool is_last = stretch.end == block.positions.end;
    Product product = {.length = PaddedLength<Factor>(stretch.size()),
                       .columns = block.columns.size(),
                       .totals = totals_,
                       .totals_pitch = args_.block_columns,
                       .adds = stretch.begin != block.positions.begin};
    FindPanels(block, stretch, product);
    const int64_t ahead_share = product.ahead_step * kRoundPrefetches *
                                (product.length / (kRoundSteps * kStep));
    for (int64_t top = block.rows.begin; top < block.rows.end;) {
      const Interval rows = {top, top + StripHeight(block.rows.end - top)};
      FindStrip(block, rows, stretch, product);
      MultiplyStrip(rows.size(), product);
      if (is_last) Store(block, rows, product.totals);
      // The totals of a lone stretch need not outlast their strip.
      if (product.adds || !is_last) {
        product.totals += rows.size() * product.totals_pitch;
      }
      product.ahead += ahead_share;
      top = rows.end;
    }
  }

  SJ_INLINE void FindPanels(const Block& block, Interval stretch,
                            Product& product) {
    const int64_t side = block.columns.begin;
    if (args_.packed == nullptr) {
      PackRight<C>(args_,
                   block.item.template Element<kMatmulRight, Right>(0, side),
                   product.columns, stretch, panels_);
      product.panels = panels_;
      product.panel_length = product.length;
      return;
    }
    const int64_t length = PaddedLength<Factor>(args_.length);
    const int64_t start = side * length + stretch.begin * kWidth;
    product.panels = static_cast<const Factor*>(args_.packed) + start;
    product.panel_length = length;

    // The strips take turns to prefetch the panels that are to come next.
    const int64_t next = stretch.end < block.positions.end
                             ? side * length + stretch.end * kWidth
                             : block.columns.end % args_.columns * length;
    product.ahead = (next - start) * static_cast<int64_t>(sizeof(Factor));
    product.ahead_step = CeilDiv<int64_t>(
        2 * kLineBytes, CeilDiv<int64_t>(block.rows.size(), kStripRows));
  }

  SJ_INLINE void FindStrip(const Block& block, Interval rows, Interval stretch,
                           Product& product) {
    const Left* left =
        block.item.template Element<kMatmulLeft, Left>(rows.begin, 0);
    if constexpr (kSame<Left, Factor>) {
      const Matrices& strides = args_.tensors[kMatmulLeft];
      if (strides.column == 1 && product.length == stretch.size() &&
          product.length != 0) {
        const int64_t first = stretch.begin % args_.depth;
        if (first + product.length <= args_.depth) {
          product.strip =
              left + stretch.begin / args_.depth * strides.term + first;
          product.strip_pitch = strides.row;
          return;
        }
      }
    }
    PackLeft<C>(args_, left, rows.size(), stretch, strip_, kStretch<Total>);
    product.strip = strip_;
    product.strip_pitch = kStretch<Total>;
  }

  SJ_INLINE void Store(const Block& block, Interval rows, const Total* sums) {
    const int64_t pitch = args_.block_columns;
    if (args_.parts == 1) {
      return StoreResults(args_, block.item, rows, block.columns, sums, pitch,
                          EpilogueInputs<C>());
    }
    for (int64_t row = rows.begin; row < rows.end; ++row, sums += pitch) {
      __builtin_memcpy(static_cast<Total*>(args_.partials) +
                           (block.matrix * args_.rows + row) * args_.columns +
                           block.columns.begin,
                       sums, block.columns.size() * sizeof(Total));
    }
  }

  const MatmulArgs& args_;
  int64_t across_;
  int64_t blocks_;
  Total* totals_;
  Factor* panels_;
  alignas(kLineBytes) Factor strip_[kStripRows * kStretch<Total>];
};

// A task works through its own share of the blocks, and then helps with the
// others', so that one that is late or slow holds nobody up.
template <typename C, typename Factor = MatmulFactor<C>>
void Matmul(const MatmulArgs& args, Task task) {
  BlockMultiplier<C, Factor> multiplier(args, task.index);
  for (int64_t i = 0; i < task.count; ++i) {
    const int64_t owner = (task.index + i) % task.count;
    const Interval share = Task{owner, task.count}.Share(multiplier.count());
    while (true) {
      const int64_t taken =
          __atomic_fetch_add(&args.claims[owner].taken, 1, __ATOMIC_RELAXED);
      if (taken >= share.size()) break;
      multiplier.Compute(share.begin + taken);
    }
  }
}

// Runs as one task, for an output no wider than a block.
template <typename C>
void MatmulCombine(const MatmulArgs& args, Task /*task*/) {
  auto* sums = static_cast<MatmulTotal<C>*>(args.partials);
  const int64_t size = args.rows * args.columns;
  const int64_t count = args.batches * size;
  for (int64_t part = 1; part < args.parts; ++part) {
#pragma clang loop vectorize(assume_safety) interleave_count(1)
    for (int64_t i = 0; i < count; ++i) sums[i] += sums[part * count + i];
  }
  for (int64_t batch = 0; batch < args.batches; ++batch) {
    StoreResults(args, BatchItem<C>(args, batch), {0, args.rows},
                 {0, args.columns}, sums + batch * size, args.columns,
                 EpilogueInputs<C>());
  }
}

// Packs all of a right factor that has no batch dims.
template <typename C, typename Factor = MatmulFactor<C>>
void MatmulPack(const MatmulArgs& args, Task task) {
  const Matrices& right = args.tensors[kMatmulRight];
  const Interval columns = task.Share(args.columns, kMatmulColumnGranule);
  PackRight<C>(args,
               static_cast<const typename C::Right*>(right.data) +
                   columns.begin * right.column,
               columns.size(), {0, args.length},
               static_cast<Factor*>(args.packed) +
                   columns.begin * PaddedLength<Factor>(args.length));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MATMUL_H_
