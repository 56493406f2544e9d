// The kernels of the matrix product. common/matmul_args.h has the Config.
//
// Matmul, MatmulThin and MatmulShallow each sum in an order of their own, which
// does not depend on the blocks, the layouts or the packing. The host chooses
// among them by the sizes alone, so those decide the bits of a result.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATMUL_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATMUL_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/product/blocked.h"
#include "templates/cpu/product/pack.h"
#include "templates/cpu/product/shallow.h"
#include "templates/cpu/product/store.h"
#include "templates/cpu/product/thin.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Hands a task its own share of the blocks, and then what is left of the
// others', so that one that is late or slow holds nobody up.
template <typename C>
class BlockQueue {
 public:
  SJ_OUTLINE BlockQueue(const MatmulArgs& args, Task task)
      : args_(args),
        task_(task),
        across_(CeilDiv(args.columns, args.block_columns)),
        down_(CeilDiv(args.rows, args.block_rows)),
        along_(CeilDiv(args.batch_sizes[0], args.block_items)),
        lines_(args.batches / args.batch_sizes[0]) {
    TurnTo(task.index);
  }

  // The index of a block, or -1 if none is left.
  SJ_OUTLINE int64_t Take() {
    while (true) {
      const int64_t taken =
          __atomic_fetch_add(&args_.claims[owner_].taken, 1, __ATOMIC_RELAXED);
      if (taken < share_.size()) return share_.begin + taken;
      const int64_t next = owner_ + 1 == task_.count ? 0 : owner_ + 1;
      if (next == task_.index) return -1;
      TurnTo(next);
    }
  }

  // Neighbouring blocks have the same rows.
  SJ_OUTLINE MatmulBlock<C> Locate(int64_t index) const {
    const auto next_digit = [&index](int64_t base) {
      if (base == 1) return int64_t{0};
      const int64_t digit = index % base;
      index /= base;
      return digit;
    };
    const int64_t side = next_digit(across_) * args_.block_columns;
    const int64_t top = next_digit(down_) * args_.block_rows;
    const int64_t first = next_digit(along_) * args_.block_items;
    const int64_t batch = next_digit(lines_) * args_.batch_sizes[0] + first;
    return {.part = index,
            .batch = batch,
            .items = Min(args_.block_items, args_.batch_sizes[0] - first),
            .item = {args_, batch},
            .rows = {top, Min(top + args_.block_rows, args_.rows)},
            .columns = {side, Min(side + args_.block_columns, args_.columns)}};
  }

 private:
  SJ_INLINE void TurnTo(int64_t owner) {
    owner_ = owner;
    share_ = Task{owner, task_.count}.Share(args_.parts * lines_ * along_ *
                                            down_ * across_);
  }

  const MatmulArgs& args_;
  Task task_;
  int64_t across_;
  int64_t down_;
  int64_t along_;  // The innermost batch dim.
  int64_t lines_;  // The product of the others.
  int64_t owner_;
  Interval share_;
};

template <typename C, typename Multiplier>
SJ_INLINE void ComputeBlocks(const MatmulArgs& args, Task task,
                             Multiplier multiplier) {
  BlockQueue<C> queue(args, task);
  for (int64_t index = queue.Take(); index >= 0; index = queue.Take()) {
    multiplier.Compute(queue.Locate(index));
  }
}

template <typename C, typename Factor = MatmulFactor<C>>
void Matmul(const MatmulArgs& args, Task task) {
  ComputeBlocks<C>(args, task, BlockMultiplier<C, Factor>(args, task.index));
}

template <typename C>
void MatmulThin(const MatmulArgs& args, Task task) {
  ComputeBlocks<C>(args, task, ThinMultiplier<C>(args, task.index));
}

template <typename C>
void MatmulShallow(const MatmulArgs& args, Task task) {
  ComputeBlocks<C>(args, task, ShallowMultiplier<C>(args));
}

// Runs as one task.
template <typename C>
void MatmulCombine(const MatmulArgs& args, Task /*task*/) {
  using Total = MatmulTotal<C>;
  auto* sums = static_cast<Total*>(args.partials);
  const int64_t size = args.rows * args.columns;
  const int64_t count = args.batches * size;
  LongTotal<Total> totals[kPieceElements];
  for (int64_t i = 0; i < count; i += kPieceElements) {
    const int64_t piece = Min<int64_t>(kPieceElements, count - i);
    for (int64_t part = 0; part < args.parts; ++part) {
      AddToLongTotals(sums + part * count + i, piece, part == 0, totals);
    }
    RoundLongTotals(totals, piece, sums + i);
  }
  for (int64_t batch = 0; batch < args.batches; ++batch) {
    StoreResults(args, BatchItem<C>(args, batch), {0, args.rows},
                 {0, args.columns}, sums + batch * size, args.columns,
                 EpilogueInputs<C>());
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_MATMUL_H_
