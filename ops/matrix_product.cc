#include "ops/matrix_product.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ops/expression.h"
#include "ops/loop_nest.h"
#include "ops/matmul_geometry.h"

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulMaxBlockColumns;
using kernel::MatmulArgs;
using kernel::Matrices;

Dim WorkersFor(const Lowering& lowering, const Dim& results, const Dim& length,
               const Dim& factor_count, DType total) {
  constexpr int64_t kPlenty = int64_t{1} << 30;
  // Moving an element to or from memory is worth a few multiplications.
  const Dim work = Min(results, kPlenty) * (Min(length, kPlenty) + 4) +
                   Min(factor_count, kPlenty) * SizeOf(total);
  const bool gpu = lowering.target().is_gpu();
  const int64_t each = int64_t{1} << (gpu ? 16 : 18);
  return Min(Max(FloorDiv(work, each), 1),
             lowering.concurrency() * (gpu ? 4 : 1));
}

Dim WholeGranules(const Dim& columns) {
  return CeilDiv(columns, kMatmulColumnGranule) * kMatmulColumnGranule;
}

// `view` broadcasts to `batch_rank` dims, followed by whichever of a matrix's
// two it has.
Matrices MatricesOf(const TensorView& view, int batch_rank, bool has_rows,
                    bool has_columns) {
  const DimArray strides =
      BroadcastStrides(view, batch_rank + has_rows + has_columns);
  Matrices matrices = {
      .data = view.data,
      .row = has_rows ? strides[batch_rank] : 0,
      .column = has_columns ? strides[batch_rank + has_rows] : 0};
  std::reverse_copy(strides.begin(), strides.begin() + batch_rank,
                    matrices.batch);
  return matrices;
}

}  // namespace

DType MatrixProduct::TotalDType(DType dtype) {
  if (SizeOf(dtype) == 8) return dtype;
  return kFloatDTypes.Contains(dtype) ? DType::kF32 : DType::kI32;
}

MatrixProduct::MatrixProduct(Lowering& lowering, Operand left, Operand right,
                             std::optional<Sum> sum)
    : left_(std::move(left)),
      right_(std::move(right)),
      sum_(std::move(sum)),
      results_{lowering.output()},
      deterministic_(lowering.deterministic()) {
  const Expression epilogue = lowering.Epilogue();
  results_.insert(results_.end(), epilogue.inputs().begin(),
                  epilogue.inputs().end());
  if (sum_) results_.push_back(sum_->addend);
  kernels_ = lowering.AddKernels(Spec(lowering));

  const TensorType& output = lowering.output().type;
  const bool has_columns = right_.type.rank() > 1;
  const Dim columns = has_columns ? output.shape.back() : 1;
  const Dim rows = Product(absl::MakeConstSpan(output.shape)
                               .first(output.shape.size() - has_columns));
  const Dim length = left_.type.shape.back() * (sum_ ? left_.type.shape[0] : 1);
  const DType total = TotalDType(epilogue.value_dtype());

  const Dim count = output.Count();
  const Dim workers =
      WorkersFor(lowering, count, length,
                 Max(left_.type.Count(), right_.type.Count()), total);
  workers_ = lowering.AddSize(workers);
  constexpr int64_t kSmallBlock = kMatmulSmallSide * kMatmulSmallSide;
  const bool gpu = lowering.target().is_gpu();
  const Dim few_sums = Min(count, kSmallBlock);
  partials_ = lowering.AddScratch(
      {total,
       {Max(workers * few_sums,
            gpu ? 0 : Min(few_sums * kThinParts, kThinPartials))}});
  const Dim long_workers =
      total == DType::kF32
          ? workers * Min(FloorDiv(length, kernel::kMatmulSpan + 1), 1)
          : 0;
  if (gpu) {
    spans_ = lowering.AddScratch({DType::kF64, {long_workers, kSmallBlock}});
    return;
  }

  const Dim& depth = left_.type.shape.back();
  const bool packs = right_.constant && right_.type.rank() == 2 &&
                     IsWorthPacking(right_.type.shape[0].constant().value_or(0),
                                    columns.constant().value_or(0));
  const Dim block_rows =
      Min(rows, packs ? kMatmulMaxPrepackedBlockRows : kMatmulMaxBlockRows);
  const Dim block_columns = Min(WholeGranules(columns), kMatmulMaxBlockColumns);
  const Dim stretch =
      packs ? 0 : Min(length, kernel::kMatmulStretchBytes / SizeOf(total));
  const kernel::ThinBuffer<Dim> thin = {
      .sums = WholeGranules(Min(count, kernel::kThinSums)),
      .positions = Min(depth, kernel::kThinMostDepth)};
  spans_ = lowering.AddScratch(
      {DType::kF64, {long_workers, block_rows, block_columns}});
  constexpr int64_t kClaimWords = sizeof(kernel::MatmulClaim) / sizeof(int64_t);
  cpu_ = {.buffers = lowering.AddScratch(
              {total,
               {workers, Max((block_rows + stretch) * block_columns,
                             thin.End(packs ? 0 : thin.sums))}}),
          .claims = lowering.AddScratch({DType::kI64, {workers, kClaimWords}})};
  if (packs) PackAtPrepareTime(lowering, total);
}

KernelSpec MatrixProduct::Spec(const Lowering& lowering) const {
  const Expression epilogue = lowering.Epilogue();
  const bool gpu = lowering.target().is_gpu();
  std::vector<std::string> kernels = {"Matmul", "MatmulCombine"};
  if (!gpu) {
    kernels.insert(kernels.end(),
                   {"MatmulPack", "MatmulThin", "MatmulShallow"});
  }
  KernelSpec spec(lowering.Template("matmul.h"), std::move(kernels));
  spec.SetType("Left", left_.type.dtype)
      .SetType("Right", right_.type.dtype)
      .SetType("Product", epilogue.value_dtype())
      .SetType("Output", epilogue.dtype());
  if (sum_) {
    spec.SetClass("Epilogue",
                  absl::StrCat("ScaleAndAdd<",
                               KernelTypeName(sum_->addend.type.dtype), ">"));
  } else {
    epilogue.AddTo(spec, "Epilogue");
  }
  // Facts would not help a CPU, whose inner loop is the same for all sizes.
  if (!gpu) return spec.SetBool("kCostlyEpilogue", epilogue.cost() > 2);
  const Shape& shape = right_.type.shape;
  return spec
      .SetFact("Columns", lowering.FactOf(shape.size() > 1 ? shape.back() : 1))
      .SetFact("Depth", lowering.FactOf(left_.type.shape.back()));
}

void MatrixProduct::PackAtPrepareTime(Lowering& lowering, DType total) {
  const Shape& shape = right_.type.shape;
  const Operand packed =
      lowering.AddPrepared({total, {WholeGranules(shape[1]), shape[0]}});
  cpu_->packed = packed;
  lowering.SetPrepare(right_, [right = right_, packed,
                               pack = kernels_[kMatmulPack]](Launch& launch) {
    const TensorView& view = launch[right];
    MatmulArgs args = {.columns = view.sizes[1],
                       .depth = view.sizes[0],
                       .length = view.sizes[0],
                       .packed = launch[packed].data};
    args.tensors[kernel::kMatmulRight] = MatricesOf(view, 0, true, true);
    const int64_t granules =
        kernel::CeilDiv<int64_t>(args.columns, kMatmulColumnGranule);
    return launch.Run(
        pack, {launch.TasksFor(granules, launch[packed].Bytes() / granules)},
        args);
  });
}

MatmulArgs MatrixProduct::Describe(const Launch& launch) const {
  const TensorView& left = launch[left_];
  const TensorView& right = launch[right_];
  const TensorView& output = launch[results_.front()];
  const bool has_rows = left.rank > 1;
  const bool has_columns = right.rank > 1;
  const int batch_rank = output.rank - has_rows - has_columns;
  const int64_t depth = left.sizes[left.rank - 1];
  MatmulArgs args = {.batch_rank = batch_rank,
                     .rows = has_rows ? output.sizes[batch_rank] : 1,
                     .columns = has_columns ? output.shape().back() : 1,
                     .depth = depth,
                     .length = sum_ ? left.sizes[0] * depth : depth,
                     .parts = 1,
                     .partials = launch[partials_].data,
                     .spans = launch[spans_].data,
                     .block_items = 1};
  std::reverse_copy(output.sizes, output.sizes + batch_rank, args.batch_sizes);

  Matrices* tensor = args.tensors;
  const int leading = sum_ ? 1 : batch_rank;
  *tensor++ = MatricesOf(left, leading, has_rows, true);
  *tensor++ = MatricesOf(right, leading, true, has_columns);
  for (const Operand& operand : results_) {
    *tensor++ = MatricesOf(launch[operand], batch_rank, has_rows, has_columns);
  }
  if (sum_) {
    for (Matrices& factor : std::span(args.tensors).first<2>()) {
      factor.term = factor.batch[0];
    }
    // An empty sum is 0 even if alpha is not finite.
    args.alpha = args.length == 0 ? 0 : sum_->alpha;
    args.beta = sum_->beta;
  }
  FoldBatch(args);
  return args;
}

int64_t MatrixProduct::SharingRows(const Launch& launch) const {
  const TensorView& left = launch[left_];
  const TensorView& right = launch[right_];
  if (left.rank == 1) return 1;
  int64_t rows = left.sizes[left.rank - 2];
  for (int back = 3; back <= left.rank && !sum_; ++back) {
    if (back <= right.rank && right.sizes[right.rank - back] != 1) break;
    rows *= left.sizes[left.rank - back];
  }
  return rows;
}

absl::Status MatrixProduct::operator()(Launch& launch) const {
  if (launch[results_.front()].count == 0) return absl::OkStatus();
  MatmulArgs args = Describe(launch);
  return cpu_ ? RunOnCpu(launch, args) : RunOnGpu(launch, args);
}

absl::Status MatrixProduct::RunOnCpu(Launch& launch, MatmulArgs& args) const {
  const TensorView& buffers = launch[cpu_->buffers];
  const TensorView& claims = launch[cpu_->claims];
  const int64_t workers = launch[workers_];
  if (cpu_->packed) args.packed = launch[*cpu_->packed].data;
  args.prefetches =
      std::max(launch[left_].Bytes(), launch[right_].Bytes()) > kCacheBytes;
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

absl::Status MatrixProduct::RunOnGpu(Launch& launch, MatmulArgs& args) const {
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

}  // namespace sj
