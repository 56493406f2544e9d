// Matrix products on a GPU.

#include <algorithm>
#include <utility>

#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/matrix_product.h"

namespace sj {
namespace {

class GpuProduct {
 public:
  GpuProduct(MatrixProduct product, Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  MatrixProduct product_;
  KernelSet kernels_;
  SizeId workers_;  // How many blocks the work is worth.
  Operand partials_;
  Operand spans_;
};

GpuProduct::GpuProduct(MatrixProduct product, Lowering& lowering)
    : product_(std::move(product)) {
  const Expression epilogue = lowering.Epilogue();
  const Shape& shape = product_.right.type.shape;
  kernels_ = lowering.AddKernels(
      product_
          .Spec("gpu/product/matmul.h", {"Matmul", "MatmulCombine"}, epilogue)
          .SetFact("Columns",
                   lowering.FactOf(shape.size() > 1 ? shape.back() : 1))
          .SetFact("Depth", lowering.FactOf(product_.left.type.shape.back())));

  const Dim workers = Min(Max(FloorDiv(product_.Work(), 1 << 16), 1),
                          lowering.concurrency() * 4);
  workers_ = lowering.AddSize(workers);
  constexpr int64_t kSmallBlock = kMatmulSmallSide * kMatmulSmallSide;
  partials_ = lowering.AddScratch(
      {product_.total,
       {workers * Min(product_.output().type.Count(), kSmallBlock)}});
  const Dim long_workers =
      product_.total == DType::kF32
          ? workers *
                Min(FloorDiv(product_.Length(), kernel::kMatmulSpan + 1), 1)
          : 0;
  spans_ = lowering.AddScratch({DType::kF64, {long_workers, kSmallBlock}});
}

absl::Status GpuProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  args.partials = launch[partials_].data;
  args.spans = launch[spans_].data;
  args.block_rows = args.block_columns = kernel::kMatmulGpuSide;
  // As if the whole batch were folded, which depends on layouts.
  const int64_t rows = args.batches * args.rows;
  const int64_t blocks = kernel::CeilDiv(rows, args.block_rows) *
                         kernel::CeilDiv(args.columns, args.block_columns);
  const int64_t count = rows * args.columns;
  args.parts = std::max<int64_t>(
      std::min({launch[workers_] / blocks, launch[partials_].count / count,
                args.length / kMatmulSmallSide}),
      1);
  int64_t grid = MatmulBlocks(args);
  // Only so many have room for their spans.
  if (launch[spans_].count > 0) grid = std::min(grid, launch[workers_]);
  SJ_RETURN_IF_ERROR(launch.Run(
      kernels_[kMatmul], launch.GridFor(grid * kernel::kBlockThreads), args));
  if (args.parts == 1) return absl::OkStatus();
  return launch.Run(kernels_[kMatmulCombine], launch.GridFor(count), args);
}

}  // namespace

Launcher LowerProductOnGpu(MatrixProduct product, Lowering& lowering) {
  return GpuProduct(std::move(product), lowering);
}

}  // namespace sj
