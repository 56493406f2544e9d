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
#include "templates/cpu/matmul_strip.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

static_assert(kMatmulColumnGranule % kTileColumns<float> == 0);

template <typename Total>
constexpr int kStretch = kMatmulStretchBytes / sizeof(Total);

// What the factors are packed as.
template <typename C>
using MatmulFactor =
    Choose<kFastDotPairs && kSame<typename C::Product, BFloat16>, BFloat16,
           MatmulTotal<C>>;

// Whether the epilogue does nothing.
template <typename C>
constexpr bool kKeepsProduct = requires { requires C::Epilogue::kSteps == 0; };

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
  static constexpr int kStep = Product::kStep;

  struct Block {
    int64_t matrix;  // Counted through the parts and the batch.
    BatchItem<C> item;
    Interval rows;
    Interval columns;
    Interval positions;
  };

  SJ_INLINE void AddStretch(const Block& block, Interval stretch) {
    const bool is_last = stretch.end == block.positions.end;
    const int64_t left_pitch = args_.tensors[kMatmulLeft].row;
    const Left* left =
        block.item.template Element<kMatmulLeft, Left>(block.rows.begin, 0);
    const Strip<Left> source = StripAt(left, stretch);

    Product product;
    product.length = PaddedLength<Factor>(stretch.size());
    product.columns = block.columns.size();
    product.adds = stretch.begin != block.positions.begin;
    const bool reads_in_place = ChooseStrip(source, product);
    const bool sums_in_place = ChooseTotals(block, product);
    product.result_count = 0;
    if (is_last || sums_in_place)
      PrefetchResults(block, product, EpilogueInputs<C>());
    if (args_.packed != nullptr) {
      UsePacked(block, stretch, product);
    } else {
      Pack(block, stretch, product);
      PrefetchLeft(source, stretch.size(), product);
    }

    for (int64_t top = block.rows.begin; top < block.rows.end;) {
      const Interval rows = {top, top + StripHeight(block.rows.end - top)};
      if (!reads_in_place) {
        PackLeft<C>(args_, left, rows.size(), stretch, strip_, kStretch<Total>);
      }
      MultiplyStrip(rows.size(), product);
      if (is_last && !sums_in_place) Store(block, rows, product.totals);
      left += rows.size() * left_pitch;
      if (reads_in_place) product.strip.data += rows.size() * left_pitch;
      // The totals of a lone stretch need not outlast their strip.
      if (sums_in_place || product.adds || !is_last) {
        product.totals += rows.size() * product.totals_pitch;
      }
      product.MovePrefetches(rows.size());
      top = rows.end;
    }
  }

  // A stretch of the rows at `left`. It has no data if they are not in runs.
  SJ_INLINE Strip<Left> StripAt(const Left* left, Interval stretch) const {
    const Matrices& strides = args_.tensors[kMatmulLeft];
    const int64_t depth = args_.depth;
    if (strides.column != 1 || stretch.size() == 0) return {};
    const int64_t first = stretch.begin % depth;
    return {.data = left + stretch.begin / depth * strides.term + first,
            .pitch = strides.row,
            .first_run = Min(depth - first, stretch.size()),
            .run = depth,
            .gap = strides.term - depth};
  }

  // Returns whether the tiles read `source` itself, and not a packed copy.
  SJ_INLINE bool ChooseStrip(const Strip<Left>& source,
                             Product& product) const {
    if constexpr (kSame<Left, Factor>) {
      if (source.data != nullptr && source.run % kStep == 0) {
        product.strip = source;
        return true;
      }
    }
    product.strip = {strip_, kStretch<Total>, product.length};
    return false;
  }

  // Returns whether the tiles write the output itself, and not a buffer.
  SJ_INLINE bool ChooseTotals(const Block& block, Product& product) const {
    if constexpr (kSame<typename C::Output, Total> && kKeepsProduct<C>) {
      const Matrices& strides = args_.tensors[kMatmulOutput];
      if (strides.column == 1 && product.columns % kWidth == 0 &&
          args_.parts == 1) {
        product.totals =
            block.item.Output(block.rows.begin, block.columns.begin);
        product.totals_pitch = strides.row;
        return true;
      }
    }
    product.totals = totals_;
    product.totals_pitch = args_.block_columns;
    return false;
  }

  SJ_INLINE void Pack(const Block& block, Interval stretch, Product& product) {
    PackRight<C>(args_,
                 block.item.template Element<kMatmulRight, Right>(
                     0, block.columns.begin),
                 product.columns, stretch, panels_);
    product.panels = panels_;
    product.panel_length = product.length;
  }

  // The strips take turns to prefetch the panels that are to come next.
  SJ_INLINE void UsePacked(const Block& block, Interval stretch,
                           Product& product) const {
    const auto* packed = static_cast<const Factor*>(args_.packed);
    const int64_t length = PaddedLength<Factor>(args_.length);
    const Factor* panels = packed + block.columns.begin * length;
    product.panels = panels + stretch.begin * kWidth;
    product.panel_length = length;

    const Factor* next =
        stretch.end < block.positions.end
            ? panels + stretch.end * kWidth
            : packed + block.columns.end % args_.columns * length;
    constexpr int64_t kRowBytes = kWidth * sizeof(Factor);
    const int64_t share =
        CeilDiv(product.length * kRowBytes, block.rows.size());
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(next),
        .row_step = share,
        .panel_step = length * kRowBytes,
        .step = product.StepToCover(share * StripHeight(block.rows.size()))};
  }

  // Each strip prefetches the next one: for each panel a few rows or, if it has
  // several runs, one of those.
  static SJ_INLINE void PrefetchLeft(const Strip<Left>& source, int64_t length,
                                     Product& product) {
    product.ahead = {.address = reinterpret_cast<uint64_t>(product.panels)};
    if (source.data == nullptr) return;
    constexpr int64_t kBytes = sizeof(Left);
    const int64_t pitch = source.pitch * kBytes;
    const bool by_runs = source.first_run < length;
    const int64_t rows =
        by_runs ? kStripRows
                : CeilDiv<int64_t>(kStripRows,
                                   CeilDiv<int64_t>(product.columns, kWidth));
    product.ahead = {
        .address = reinterpret_cast<uint64_t>(source.data) + kStripRows * pitch,
        .row_step = pitch,
        .panel_step =
            by_runs ? (source.run + source.gap) * kBytes : rows * pitch,
        .step = product.StepToCover(rows * Min(source.run, length) * kBytes)};
  }

  template <int... kInput>
  SJ_INLINE void PrefetchResults(const Block& block, Product& product,
                                 Indices<kInput...> /*inputs*/) const {
    const auto add = [&](const Matrices& strides, const auto* corner) {
      constexpr int64_t kBytes = sizeof(*corner);
      if (strides.row == 0) return;
      product.results[product.result_count++] = {
          reinterpret_cast<uint64_t>(corner), strides.row * kBytes,
          strides.column * kBytes};
    };
    const int64_t top = block.rows.begin;
    const int64_t side = block.columns.begin;
    add(args_.tensors[kMatmulOutput], block.item.Output(top, side));
    (add(args_.tensors[kMatmulInputs + kInput],
         block.item.template Input<kInput>(top, side)),
     ...);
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
