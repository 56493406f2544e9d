// Shares out the blocks of a product, and hands each to a kernel a stretch at a
// time. templates/cpu/product/job.h says why this is not a kernel's own work.

#include "ops/engines/product/cpu_block.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "templates/cpu/product/job.h"

namespace sj {
namespace {

using kernel::Interval;
using kernel::kMatmulLeft;
using kernel::kMatmulOutput;
using kernel::kMatmulRight;
using kernel::MatmulArgs;
using kernel::Matrices;

// Calls visit(a zero of the type that kernels hold such totals in).
template <typename Visit>
void WithTotalType(DType total, Visit visit) {
  if (total == DType::kF32) return visit(float{});
  if (total == DType::kF64) return visit(double{});
  total == DType::kI32 ? visit(uint32_t{}) : visit(uint64_t{});
}

// Adds up arrays of totals, with more precision if those are f32.
class LongSums {
 public:
  LongSums(DType total, int64_t count, std::byte* room)
      : total_(total), count_(count), room_(room) {}

  void Add(const std::byte* sums) {
    WithTotalType(total_, [&]<typename Total>(Total) {
      auto* const to = reinterpret_cast<kernel::LongTotal<Total>*>(room_);
      const auto* const from = reinterpret_cast<const Total*>(sums);
      if (is_empty_) std::fill_n(to, count_, 0);
      std::transform(to, to + count_, from, to,
                     [](auto sum, Total term) { return sum + term; });
    });
    is_empty_ = false;
  }

  void RoundTo(std::byte* sums) const {
    WithTotalType(total_, [&]<typename Total>(Total) {
      std::copy_n(reinterpret_cast<kernel::LongTotal<Total>*>(room_), count_,
                  reinterpret_cast<Total*>(sums));
    });
  }

 private:
  DType total_;
  int64_t count_;
  std::byte* room_;
  bool is_empty_ = true;
};

// Takes the lowest digit off `number`.
int64_t TakeDigit(int64_t& number, int64_t base) {
  if (base == 1) return 0;
  const int64_t digit = number % base;
  number /= base;
  return digit;
}

std::byte* PanelAt(const ProductRun& run, int64_t column) {
  return static_cast<std::byte*>(run.args.tensors[kMatmulRight].data) +
         column / run.format->block_columns * run.panel_bytes;
}

void FindCorners(const ProductRun& run, ProductBlock& block) {
  const MatmulArgs& args = run.args;
  DimArray place;
  int64_t batch = block.batch;
  for (int64_t d = 0; d < args.batch_rank; ++d) {
    place[d] = TakeDigit(batch, args.batch_sizes[d]);
  }
  for (int t = 0; t < args.tensors.size(); ++t) {
    const Matrices& tensor = args.tensors[t];
    int64_t offset = 0;
    if (t != kMatmulRight) offset += block.rows.begin * tensor.row;
    if (t != kMatmulLeft) offset += block.columns.begin * tensor.column;
    for (int64_t d = 0; d < args.batch_rank; ++d) {
      offset += place[d] * tensor.batch[d];
    }
    // An empty factor may have no address to count from.
    block.corners[t] = tensor.data == nullptr
                           ? nullptr
                           : static_cast<std::byte*>(tensor.data) +
                                 offset * run.element_bytes[t];
  }
  if (args.packed)
    block.corners[kMatmulRight] = PanelAt(run, block.columns.begin);
}

// One task's part in a product.
class BlockWorker {
 public:
  BlockWorker(const ProductRun& run, kernel::Task task)
      : run_(run),
        args_(run.args),
        task_(task),
        total_bytes_(SizeOf(run.total)),
        buffer_(run.buffers + task.index * run.buffer_bytes) {}

  void Run() {
    for (BlockQueue blocks(run_, task_); blocks.Take(block_);) Compute();
  }

 private:
  void Compute() const {
    switch (run_.method) {
      case ProductMethod::kBlocked:
        return ComputeBlocked();
      case ProductMethod::kThin:
        return ComputeThin();
      case ProductMethod::kShallow:
        return ComputeShallow();
    }
  }

  // For so many positions, from step `step` of term `term` on.
  kernel::ProductJob JobFor(int64_t term, int64_t step, int64_t length,
                            std::byte* sums) const {
    const Matrices& left = args_.tensors[kMatmulLeft];
    const Matrices& right = args_.tensors[kMatmulRight];
    return {.args = &args_,
            .left = block_.corners[kMatmulLeft] +
                    (term * left.term + step * left.column) *
                        run_.element_bytes[kMatmulLeft],
            .right = block_.corners[kMatmulRight] +
                     (args_.packed ? run_.format->PanelBytes(step)
                                   : (term * right.term + step * right.row) *
                                         run_.element_bytes[kMatmulRight]),
            .panel_bytes = run_.panel_bytes,
            .items = block_.items,
            .rows = block_.rows.size(),
            .columns = block_.columns.size(),
            .length = length,
            .sums = sums};
  }

  void ComputeShallow() const {
    alignas(kAlignment)
        std::byte sums[kernel::kShallowBytes + kernel::kShallowOverrun];
    run_.RunHere(run_.multiply, JobFor(0, 0, args_.depth, sums));
    Deliver({0, block_.rows.size()}, sums, block_.columns.size());
  }

  void ComputeThin() const {
    constexpr int64_t kLine = 16;
    const int64_t most =
        args_.block_items * args_.block_rows * args_.block_columns;
    const ThinBuffer<int64_t> places = {
        .sums = kernel::CeilDiv(most, kLine) * kLine,
        .positions = std::min(args_.depth, kThinMostDepth)};
    const auto at = [&](int64_t place) {
      return buffer_ + place * total_bytes_;
    };
    std::byte* const sums = at(places.Sums());
    LongSums totals(run_.total,
                    block_.items * block_.rows.size() * block_.columns.size(),
                    buffer_);

    const ThinStretches stretches(args_.depth);
    const Interval share = kernel::Task{block_.part, args_.parts}.Share(
        args_.length / args_.depth * stretches.count);
    for (int64_t i = share.begin; i < share.end; ++i) {
      int64_t term = i;
      const int64_t index = TakeDigit(term, stretches.count);
      const int64_t first = index * stretches.length;
      const int64_t length =
          index + 1 == stretches.count ? args_.depth - first : stretches.length;
      run_.RunHere(
          run_.multiply,
          kernel::MatrixVectorJob{
              JobFor(term, first, length, sums), at(places.Vectors()),
              at(places.Lines()), at(places.Hands()),
              block_.rows.size() == 1 && run_.launch.streams_weights()});
      if (share.size() > 1) totals.Add(sums);
    }
    if (share.size() > 1) totals.RoundTo(sums);
    Deliver({0, block_.rows.size()}, sums, block_.columns.size());
  }

  void ComputeBlocked() const {
    const Interval positions = kernel::Task{block_.part, args_.parts}.Share(
        args_.length, kernel::kStretchGranule);
    const int64_t size = args_.block_rows * args_.block_columns;
    if (positions.size() == 0) {
      std::memset(buffer_, 0, size * total_bytes_);
    } else if (run_.total != DType::kF32 ||
               positions.size() <= kernel::kMatmulSpan) {
      return AddStretches(positions, /*delivers=*/true);
    } else {
      LongSums totals(run_.total, size,
                      static_cast<std::byte*>(args_.spans) +
                          task_.index * size * sizeof(double));
      for (int64_t first = positions.begin; first < positions.end;
           first += kernel::kMatmulSpan) {
        AddStretches(
            {first, std::min(first + kernel::kMatmulSpan, positions.end)},
            /*delivers=*/false);
        totals.Add(buffer_);
      }
      totals.RoundTo(buffer_);
    }
    Deliver({0, block_.rows.size()}, buffer_, args_.block_columns);
  }

  // Unless it delivers the sums, they are left at the start of the buffer.
  void AddStretches(Interval positions, bool delivers) const {
    // More would push each other out of the cache before they are used.
    constexpr int kMostPrefetched = 4;
    std::array<kernel::ResultRows, kMostPrefetched> results;
    int result_count = 0;
    for (int t = kMatmulOutput;
         t < args_.tensors.size() && result_count < kMostPrefetched; ++t) {
      const Matrices& tensor = args_.tensors[t];
      if (tensor.row == 0) continue;
      results[result_count++] = {reinterpret_cast<uint64_t>(block_.corners[t]),
                                 tensor.row * run_.element_bytes[t],
                                 tensor.column * run_.element_bytes[t]};
    }
    const bool may_sum_in_output = delivers && !run_.finish &&
                                   args_.parts == 1 &&
                                   args_.tensors[kMatmulOutput].column == 1;
    const int64_t most = kernel::kMatmulStretchBytes / total_bytes_;
    for (int64_t first = positions.begin; first < positions.end;
         first += most) {
      const int64_t length = std::min(most, positions.end - first);
      const bool is_last = first + length == positions.end;
      const int64_t step = first % args_.depth;
      kernel::MatrixMatrixJob job = {
          JobFor(first / args_.depth, step, length, buffer_)};
      job.first_run = std::min(args_.depth - step, length);
      job.adds = first != positions.begin;
      job.panels =
          buffer_ + args_.block_rows * args_.block_columns * total_bytes_;
      if (args_.packed) job.stretch_bytes = run_.format->PanelBytes(length);
      if (args_.packed && args_.block_rows <= kMatmulMaxPackedBlockRows) {
        job.next_right =
            is_last
                ? PanelAt(run_, block_.columns.end % args_.columns)
                : static_cast<const std::byte*>(job.right) + job.stretch_bytes;
      }
      if (may_sum_in_output) job.output = block_.corners[kMatmulOutput];
      if (delivers && is_last) job.store = DeliverStrip;
      job.context = this;
      job.results = results.data();
      job.result_count = result_count;
      run_.RunHere(run_.multiply, job);
    }
  }

  static void DeliverStrip(const void* context, Interval rows,
                           const void* sums) {
    const auto& worker = *static_cast<const BlockWorker*>(context);
    worker.Deliver(rows, static_cast<const std::byte*>(sums),
                   worker.args_.block_columns);
  }

  // As StoreSums, but the sums of a part are only kept.
  void Deliver(Interval rows, const std::byte* sums, int64_t pitch) const {
    if (args_.parts == 1) return StoreSums(run_, block_, rows, sums, pitch);
    const int64_t top =
        (block_.part * args_.batches + block_.batch) * args_.rows +
        block_.rows.begin + rows.begin;
    for (int64_t i = 0; i < block_.items * rows.size(); ++i) {
      std::memcpy(
          static_cast<std::byte*>(args_.partials) +
              ((top + i) * args_.columns + block_.columns.begin) * total_bytes_,
          sums + i * pitch * total_bytes_,
          block_.columns.size() * total_bytes_);
    }
  }

  const ProductRun& run_;
  const MatmulArgs& args_;
  const kernel::Task task_;
  const int64_t total_bytes_;
  std::byte* const buffer_;
  ProductBlock block_;
};

}  // namespace

BlockQueue::BlockQueue(const ProductRun& run, kernel::Task task)
    : run_(run),
      task_(task),
      across_(kernel::CeilDiv(run.args.columns, run.args.block_columns)),
      down_(kernel::CeilDiv(run.args.rows, run.args.block_rows)),
      along_(kernel::CeilDiv(run.args.batch_sizes[0], run.args.block_items)),
      lines_(run.args.batches / run.args.batch_sizes[0]),
      count_(run.args.parts * lines_ * along_ * down_ * across_),
      owner_(task.index),
      share_(task.Share(count_)) {}

bool BlockQueue::Take(ProductBlock& block) {
  while (true) {
    const std::atomic_ref<int64_t> taken(run_.claims[owner_].taken);
    const int64_t next = task_.count == 1
                             ? run_.claims->taken++
                             : taken.fetch_add(1, std::memory_order_relaxed);
    if (next < share_.size()) {
      Locate(share_.begin + next, block);
      return true;
    }
    if (++owner_ == task_.count) owner_ = 0;
    if (owner_ == task_.index) return false;
    share_ = kernel::Task{owner_, task_.count}.Share(count_);
  }
}

void BlockQueue::Locate(int64_t index, ProductBlock& block) const {
  const MatmulArgs& args = run_.args;
  const int64_t side = TakeDigit(index, across_) * args.block_columns;
  const int64_t top = TakeDigit(index, down_) * args.block_rows;
  const int64_t first = TakeDigit(index, along_) * args.block_items;
  block.batch = TakeDigit(index, lines_) * args.batch_sizes[0] + first;
  block.part = index;
  block.items = std::min(args.block_items, args.batch_sizes[0] - first);
  block.rows = {top, std::min(top + args.block_rows, args.rows)};
  block.columns = {side, std::min(side + args.block_columns, args.columns)};
  FindCorners(run_, block);
}

void ComputeBlocks(const ProductRun& run, kernel::Task task) {
  BlockWorker(run, task).Run();
}

void CombineParts(const ProductRun& run) {
  constexpr int64_t kPiece = 512;
  const MatmulArgs& args = run.args;
  const int64_t bytes = SizeOf(run.total);
  const int64_t size = args.rows * args.columns;
  const int64_t count = args.batches * size;
  auto* const sums = static_cast<std::byte*>(args.partials);
  alignas(kAlignment) std::byte room[kPiece * sizeof(double)];
  for (int64_t i = 0; i < count; i += kPiece) {
    LongSums totals(run.total, std::min(kPiece, count - i), room);
    for (int64_t part = 0; part < args.parts; ++part) {
      totals.Add(sums + (part * count + i) * bytes);
    }
    totals.RoundTo(sums + i * bytes);
  }
  ProductBlock block = {
      .items = 1, .rows = {0, args.rows}, .columns = {0, args.columns}};
  for (; block.batch < args.batches; ++block.batch) {
    FindCorners(run, block);
    StoreSums(run, block, block.rows, sums + block.batch * size * bytes,
              args.columns);
  }
}

}  // namespace sj
