// Matrix products on a CPU.

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/matrix_product.h"

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulMaxBlockColumns;

Dim WholeGranules(const Dim& columns) {
  return CeilDiv(columns, kMatmulColumnGranule) * kMatmulColumnGranule;
}

class CpuProduct {
 public:
  CpuProduct(MatrixProduct product, Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  // How many neighbouring rows have the same right factor, going by shapes.
  int64_t SharingRows(const Launch& launch) const;

  MatrixProduct product_;
  bool deterministic_;
  KernelSet kernels_;
  SizeId workers_;  // How many tasks the work is worth.
  Operand partials_;
  Operand spans_;
  Operand buffers_;
  Operand claims_;
};

CpuProduct::CpuProduct(MatrixProduct product, Lowering& lowering)
    : product_(std::move(product)),
      deterministic_(lowering.deterministic()),
      // Facts would not help, since the inner loop is the same for all sizes.
      kernels_(lowering.AddKernels(
          product_
              .Spec("cpu/product/matmul.h",
                    {"Matmul", "MatmulCombine", "MatmulThin", "MatmulShallow"},
                    lowering.Epilogue())
              .SetBool("kCostlyEpilogue", lowering.Epilogue().cost() > 2)
              .Include(std::string(product_.format ? product_.format->header
                                                   : "common/base.h"))
              .SetClass("Format",
                        product_.format ? product_.format->block : "void"))) {
  const TensorType& output = lowering.output().type;
  const Operand& right = product_.right;
  const bool has_columns = right.type.rank() > 1;
  const Dim columns = has_columns ? output.shape.back() : 1;
  const Dim rows = Product(absl::MakeConstSpan(output.shape)
                               .first(output.shape.size() - has_columns));
  const Dim length = product_.Length();
  const DType total = product_.total;

  const Dim count = output.Count();
  const Dim workers =
      Min(Max(FloorDiv(product_.Work(), 1 << 18), 1), lowering.concurrency());
  workers_ = lowering.AddSize(workers);
  const Dim few_sums = Min(count, kMatmulSmallSide * kMatmulSmallSide);
  partials_ = lowering.AddScratch(
      {total,
       {Max(workers * few_sums, Min(few_sums * kThinParts, kThinPartials))}});
  const Dim long_workers =
      total == DType::kF32
          ? workers * Min(FloorDiv(length, kernel::kMatmulSpan + 1), 1)
          : 0;

  const Dim& depth = product_.left.type.shape.back();
  const bool packs = product_.format != nullptr;
  const Dim block_rows =
      Min(rows, packs ? kMatmulMaxPrepackedBlockRows : kMatmulMaxBlockRows);
  const Dim block_columns = Min(WholeGranules(columns), kMatmulMaxBlockColumns);
  const Dim stretch =
      packs && product_.format->dtype == total
          ? 0
          : Min(length + (packs ? product_.format->block_positions - 1 : 0),
                kernel::kMatmulStretchBytes / SizeOf(total));
  const kernel::ThinBuffer<Dim> thin = {
      .sums = WholeGranules(Min(count, kernel::kThinSums)),
      .positions = Min(depth, kernel::kThinMostDepth)};
  spans_ = lowering.AddScratch(
      {DType::kF64, {long_workers, block_rows, block_columns}});
  constexpr int64_t kClaimWords = sizeof(kernel::MatmulClaim) / sizeof(int64_t);
  buffers_ =
      lowering.AddScratch({total,
                           {workers, Max((block_rows + stretch) * block_columns,
                                         thin.End(packs ? 0 : thin.sums))}});
  claims_ = lowering.AddScratch({DType::kI64, {workers, kClaimWords}});
}

int64_t CpuProduct::SharingRows(const Launch& launch) const {
  const TensorView& left = launch[product_.left];
  const TensorView& right = launch[product_.right];
  if (left.rank == 1) return 1;
  int64_t rows = left.sizes[left.rank - 2];
  for (int back = 3; back <= left.rank && !product_.sum; ++back) {
    if (back <= product_.right.type.rank() &&
        right.sizes[right.rank - back] != 1)
      break;
    rows *= left.sizes[left.rank - back];
  }
  return rows;
}

absl::Status CpuProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  const TensorView& buffers = launch[buffers_];
  const TensorView& claims = launch[claims_];
  const int64_t workers = launch[workers_];
  args.partials = launch[partials_].data;
  args.spans = launch[spans_].data;
  args.prefetches = std::max(launch[product_.left].Bytes(),
                             launch[product_.right].Bytes()) > kCacheBytes;
  args.buffers = buffers.data;
  args.buffer_size = buffers.count / workers;
  args.claims = DataOf<kernel::MatmulClaim>(claims);
  const MatmulKernel chosen =
      CutMatmul(SharingRows(launch),
                {workers, SizeOf(buffers.dtype), deterministic_}, args);

  SJ_RETURN_IF_ERROR(launch.stream().Fill(claims.data, 0, claims.Bytes()));
  SJ_RETURN_IF_ERROR(launch.Run(kernels_[chosen],
                                {std::min(MatmulBlocks(args), workers)}, args));
  if (args.parts == 1) return absl::OkStatus();
  return launch.Run(kernels_[kMatmulCombine], {1}, args);
}

}  // namespace

Launcher LowerProductOnCpu(MatrixProduct product, Lowering& lowering) {
  return CpuProduct(std::move(product), lowering);
}

}  // namespace sj
