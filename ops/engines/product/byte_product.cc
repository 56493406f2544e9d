#include "ops/engines/product/byte_product.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/engines/product/cpu_block.h"
#include "ops/engines/product/matmul_geometry.h"
#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/product/byte_job.h"

namespace sj {
namespace {

using kernel::kByteBlockColumns;
using kernel::kByteStripRows;
using kernel::QuadBlock;

// The strips of a block stay in the second-level cache, beside its columns and
// those of the next block.
constexpr int64_t kByteBlockStrips = 12;
constexpr int64_t kByteBlockBytes = int64_t{96} << 10;

// The bytes of a zero point, made unsigned.
class ZeroBytes {
 public:
  ZeroBytes(const Launch& launch, const std::optional<Operand>& zeros,
            DType dtype)
      : unsigning_bits_(dtype == DType::kI8 ? kernel::kUnsigningBits<int8_t>
                                            : 0) {
    if (!zeros) return;
    const TensorView& view = launch[*zeros];
    data_ = DataOf<uint8_t>(view);
    if (view.rank > 0) stride_ = view.Strides()[0];
  }

  uint8_t unsigning_bits() const { return unsigning_bits_; }
  bool varies() const { return stride_ != 0; }
  uint8_t operator[](int64_t column) const {
    return data_[column * stride_] ^ unsigning_bits_;
  }

 private:
  static constexpr uint8_t kAbsent = 0;

  const uint8_t* data_ = &kAbsent;
  int64_t stride_ = 0;
  uint8_t unsigning_bits_;
};

// A task's buffer has the strips of a block, and then its columns unless they
// are packed already.
struct ByteProductRun : ProductRun {
  KernelSet::Id cut;
  ZeroBytes left_zero;
  ZeroBytes right_zeros;
  int64_t strip_bytes;
  int64_t strips_bytes;
};

class ByteBlockWorker {
 public:
  ByteBlockWorker(const ByteProductRun& run, kernel::Task task)
      : run_(run),
        args_(run.args),
        blocks_(run, task),
        strips_(run.buffers + task.index * run.buffer_bytes) {
    right_zeros_.fill(run.right_zeros[0]);
  }

  void Run() {
    while (blocks_.Take(block_)) {
      // Neighbouring blocks have the same rows.
      const std::pair rows(block_.batch, block_.rows.begin);
      if (std::exchange(cut_rows_, rows) != rows) CutStrips();
      Multiply(args_.packed ? block_.corners[kernel::kMatmulRight] : Pack());
    }
  }

 private:
  // Calls visit(its rows in the block, its room) for each strip.
  template <typename Visit>
  void ForEachStrip(Visit visit) const {
    std::byte* strip = strips_;
    for (int64_t top = 0; top < block_.rows.size(); top += kByteStripRows) {
      visit(kernel::Interval{top, std::min(top + kByteStripRows,
                                           block_.rows.size())},
            strip);
      strip += run_.strip_bytes;
    }
  }

  void CutStrips() const {
    const kernel::Matrices& left = args_.tensors[kernel::kMatmulLeft];
    const auto* const corner =
        reinterpret_cast<const uint8_t*>(block_.corners[kernel::kMatmulLeft]);
    ForEachStrip([&](kernel::Interval rows, std::byte* strip) {
      run_.RunHere(run_.cut,
                   kernel::ByteCutJob{
                       .left = args_.depth > 0 ? corner + rows.begin * left.row
                                               : nullptr,
                       .row_stride = left.row,
                       .column_stride = left.column,
                       .rows = rows.size(),
                       .depth = args_.depth,
                       .unsigning_bits = run_.left_zero.unsigning_bits(),
                       .zero = run_.left_zero[0],
                       .strip = strip});
    });
  }

  const std::byte* Pack() const {
    const kernel::Matrices& right = args_.tensors[kernel::kMatmulRight];
    const std::array sizes = {args_.depth, block_.columns.size()};
    const std::array strides = {right.row, right.column};
    std::byte* const panels = strips_ + run_.strips_bytes;
    run_.format->pack({.data = block_.corners[kernel::kMatmulRight],
                       .sizes = sizes.data(),
                       .strides = strides.data(),
                       .rank = 2},
                      0, Panels(), panels);
    return panels;
  }

  int64_t Panels() const {
    return kernel::CeilDiv<int64_t>(block_.columns.size(), QuadBlock::kColumns);
  }

  void Multiply(const std::byte* panels) {
    for (int64_t j = 0; run_.right_zeros.varies() && j < block_.columns.size();
         ++j) {
      right_zeros_[j] = run_.right_zeros[block_.columns.begin + j];
    }
    const int64_t bytes = Panels() * run_.panel_bytes;
    const auto own = reinterpret_cast<uint64_t>(panels);
    const uint64_t next = block_.columns.end < args_.columns
                              ? own + bytes
                              : reinterpret_cast<uint64_t>(
                                    args_.tensors[kernel::kMatmulRight].data);
    kernel::ByteProductJob job = {.panels = panels,
                                  .panel_bytes = run_.panel_bytes,
                                  .columns = block_.columns.size(),
                                  .right_zeros = right_zeros_.data(),
                                  .column_sums = column_sums_.data(),
                                  .sums = sums_.data(),
                                  .streams = args_.packed &&
                                             args_.rows <= kByteStripRows &&
                                             run_.launch.streams_weights()};
    ForEachStrip([&](kernel::Interval rows, const std::byte* strip) {
      // Four strips between them ask for the next block.
      const int64_t quarter = rows.begin / kByteStripRows - 1;
      job.strip = strip;
      job.rows = rows.size();
      job.is_first = rows.begin == 0;
      job.ahead =
          args_.packed && quarter < 4 ? next + quarter * (bytes / 4) : own;
      run_.RunHere(run_.multiply, job);
      StoreSums(run_, block_, rows,
                reinterpret_cast<const std::byte*>(sums_.data()),
                kByteBlockColumns);
    });
  }

  alignas(kAlignment)
      std::array<uint32_t, kByteStripRows * kByteBlockColumns> sums_;
  std::array<uint32_t, kByteBlockColumns> column_sums_;
  std::array<uint32_t, kByteBlockColumns> right_zeros_;
  const ByteProductRun& run_;
  const kernel::MatmulArgs& args_;
  BlockQueue blocks_;
  std::byte* const strips_;
  ProductBlock block_;
  // The item and the first row that the strips are of.
  std::pair<int64_t, int64_t> cut_rows_ = {-1, -1};
};

void ComputeByteBlocks(const ByteProductRun& run, kernel::Task task) {
  ByteBlockWorker(run, task).Run();
}

// Tasks get different rows if there are enough, so that none cuts the same
// strips as another. They get several blocks each, so as to end together.
void CutByteBlocks(int64_t tasks, kernel::MatmulArgs& args) {
  constexpr int64_t kGranule = kernel::kMatmulColumnGranule;
  constexpr int64_t kLeastStrips = 5;  // Enough to prefetch the next block.
  constexpr int64_t kBlocksPerTask = 6;
  const int64_t strips = kernel::CeilDiv<int64_t>(args.rows, kByteStripRows);
  int64_t down = kernel::CeilDiv(strips, kByteBlockStrips);
  const int64_t even = kernel::CeilDiv(down, tasks) * tasks;
  if (args.packed && strips >= even * kLeastStrips) down = even;
  args.block_rows = kernel::CeilDiv(strips, down) * kByteStripRows;

  int64_t columns = kByteBlockBytes / std::max<int64_t>(args.depth, 1);
  if (tasks > 1) {
    columns = std::min(
        columns, args.columns * down * args.batches / (kBlocksPerTask * tasks));
  }
  args.block_columns = std::clamp<int64_t>(columns / kGranule * kGranule,
                                           kGranule, kByteBlockColumns);
}

class ByteProduct {
 public:
  ByteProduct(MatrixProduct product, ProductZeroPoints zeros,
              Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  MatrixProduct product_;
  ProductZeroPoints zeros_;
  const WeightFormat* format_;
  KernelSet kernels_;
  std::optional<KernelSet::Id> finish_;
  ElementBytes element_bytes_;
  SizeId workers_;
  SizeId strip_bytes_;
  SizeId strips_bytes_;
  Operand buffers_;
  Operand claims_;
};

ByteProduct::ByteProduct(MatrixProduct product, ProductZeroPoints zeros,
                         Lowering& lowering)
    : product_(std::move(product)),
      zeros_(std::move(zeros)),
      format_(&ByteQuadFormat(product_.right.type.dtype)),
      kernels_(lowering.AddKernels({"cpu/product/byte_product.h",
                                    {"CutByteStrip", "MultiplyByteStrip"}})),
      finish_(AddFinishKernel(product_, lowering)),
      element_bytes_(ElementBytesOf(product_)) {
  const Dim workers =
      Min(Max(FloorDiv(product_.Work(), 1 << 18), 1), lowering.concurrency());
  const Shape& left = product_.left.type.shape;
  const Dim blocks = CeilDiv(left.back(), QuadBlock::kPositions);
  const bool has_columns = product_.right.type.rank() > 1;
  const Shape& output = product_.output().type.shape;
  const Dim rows =
      Product(absl::MakeConstSpan(output).first(output.size() - has_columns));
  const Dim strip_bytes =
      kernel::ByteStripBytes(Min(rows, kByteStripRows), blocks);
  const Dim strips_bytes =
      CeilDiv(
          strip_bytes * Min(CeilDiv(rows, kByteStripRows), kByteBlockStrips),
          kAlignment) *
      kAlignment;
  const Dim panels =
      product_.format != nullptr
          ? 0
          : CeilDiv(Min(has_columns ? output.back() : 1, kByteBlockColumns),
                    QuadBlock::kColumns);
  workers_ = lowering.AddSize(workers);
  strip_bytes_ = lowering.AddSize(strip_bytes);
  strips_bytes_ = lowering.AddSize(strips_bytes);
  buffers_ = lowering.AddScratch(
      {DType::kU8,
       {workers, strips_bytes + panels * blocks * format_->block_bytes}});
  claims_ = AddBlockClaims(workers, lowering);
}

absl::Status ByteProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  const int64_t workers = launch[workers_];
  CutByteBlocks(workers, args);
  const TensorView& buffers = launch[buffers_];
  const ByteProductRun run = {{.launch = launch,
                               .args = args,
                               .multiply = kernels_[1],
                               .finish = finish_,
                               .total = product_.total,
                               .element_bytes = element_bytes_,
                               .format = format_,
                               .panel_bytes = format_->PanelBytes(args.depth),
                               .buffers = buffers.data,
                               .buffer_bytes = buffers.sizes[1],
                               .claims = DataOf<BlockClaim>(launch[claims_])},
                              kernels_[0],
                              {launch, zeros_.left, product_.left.type.dtype},
                              {launch, zeros_.right, product_.right.type.dtype},
                              launch[strip_bytes_],
                              launch[strips_bytes_]};
  const int64_t tasks = std::min(MatmulBlocks(args), workers);
  std::fill_n(run.claims, tasks, BlockClaim{});
  return RunOnCpu<ComputeByteBlocks>(launch.stream(), tasks, run);
}

}  // namespace

Launcher LowerByteProduct(MatrixProduct product, ProductZeroPoints zeros,
                          Lowering& lowering) {
  return ByteProduct(std::move(product), std::move(zeros), lowering);
}

}  // namespace sj
