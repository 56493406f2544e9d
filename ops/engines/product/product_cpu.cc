// Lowers a matrix product for a CPU: which kernels it may need, and its scratch
// memory. cpu_block.h has what then happens in a run.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "ops/engines/product/cpu_block.h"
#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/matrix_product.h"
#include "runtime/cpu/library_kernel.h"

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulMaxBlockColumns;

// Each is a binary of its own, so that they compile side by side, and a plan
// loads only those that its sizes can reach. Facts would not help, since the
// inner loops are the same for all sizes.
struct MultiplyKernel {
  ProductMethod method;
  bool decodes;  // Whether it is compiled for one weight format.
  const char* header;
  const char* name;
};

constexpr auto kMultiplyKernels = std::to_array<MultiplyKernel>({
    {ProductMethod::kBlocked, false, "matrix_matrix.h", "MatrixMatrix"},
    {ProductMethod::kBlocked, true, "matrix_matrix.h", "PackedMatrixMatrix"},
    {ProductMethod::kThin, false, "matrix_vector.h", "MatrixVector"},
    {ProductMethod::kThin, true, "packed_matrix_vector.h",
     "PackedMatrixVector"},
    {ProductMethod::kShallow, false, "shallow.h", "MatrixShallow"},
});

// The blocked method makes panels of totals from any right factor, so it needs
// no other kernel for one that is such panels already.
bool NeedsDecoding(const MatrixProduct& product, ProductMethod method) {
  return product.format != nullptr && (method != ProductMethod::kBlocked ||
                                       product.format->dtype != product.total);
}

KernelSpec MultiplySpec(const MultiplyKernel& row, const MatrixProduct& product,
                        DType dtype) {
  KernelSpec spec(absl::StrCat("cpu/product/", row.header), {row.name});
  spec.SetType("Left", product.left.type.dtype)
      .SetType("Right", product.right.type.dtype)
      .SetType("Product", dtype);
  if (row.decodes) {
    spec.Include(std::string(product.format->header))
        .SetClass("Format", product.format->block);
  }
  return spec;
}

bool MaySwapFactors(const MatrixProduct& product) {
  return product.format == nullptr &&
         product.left.type.dtype == product.total &&
         product.right.type.dtype == product.total;
}

Dim ColumnsOf(const MatrixProduct& product) {
  const TensorType& right = product.right.type;
  return right.rank() > 1 ? right.shape.back() : 1;
}

// What the types prove of the sizes that choose a method.
ProductBounds BoundsOf(const MatrixProduct& product) {
  const Shape& left = product.left.type.shape;
  const Dim own_rows = left.size() > 1 ? left[left.size() - 2] : 1;
  const Dim all_rows =
      Product(absl::MakeConstSpan(left).first(left.size() - 1));
  const bool shares_right = product.right.type.rank() <= 2;
  ProductBounds bounds = {
      .rows = {(shares_right ? all_rows : own_rows).range().min,
               (product.sum ? own_rows : all_rows).range().max},
      .depth = left.back().range(),
      .columns = ColumnsOf(product).range(),
      .has_terms = product.sum.has_value()};
  if (product.format != nullptr) {
    bounds.depth.min =
        std::max<int64_t>(bounds.depth.min, kernel::kThinLeastDepth);
  }
  return bounds;
}

Dim WholeGranules(const Dim& columns) {
  return CeilDiv(columns, kMatmulColumnGranule) * kMatmulColumnGranule;
}

class CpuProduct {
 public:
  CpuProduct(MatrixProduct product, Lowering& lowering)
      : product_(std::move(product)), deterministic_(lowering.deterministic()) {
    AddKernels(lowering);
    AddScratch(lowering);
  }

  absl::Status operator()(Launch& launch) const;

 private:
  void AddKernels(Lowering& lowering);
  void AddScratch(Lowering& lowering);
  // How many neighbouring rows have the same right factor, going by shapes.
  int64_t SharingRows(const Launch& launch) const;

  MatrixProduct product_;
  bool deterministic_;
  // By ProductMethod.
  std::array<std::optional<KernelSet::Id>, kProductMethods> multiply_;
  std::optional<KernelSet::Id> finish_;
  ElementBytes element_bytes_ = ElementBytesOf(product_);
  SizeId workers_;  // How many tasks the work is worth.
  Operand partials_;
  Operand spans_;
  Operand buffers_;
  Operand claims_;
};

void CpuProduct::AddKernels(Lowering& lowering) {
  const Expression epilogue = lowering.Epilogue();
  const ProductBounds bounds = BoundsOf(product_);
  for (const MultiplyKernel& row : kMultiplyKernels) {
    if (row.decodes != NeedsDecoding(product_, row.method) ||
        !MayChoose(row.method, bounds)) {
      continue;
    }
    multiply_[static_cast<int>(row.method)] = lowering.AddKernels(
        MultiplySpec(row, product_, epilogue.value_dtype()))[0];
  }
  finish_ = AddFinishKernel(product_, lowering);
}

void CpuProduct::AddScratch(Lowering& lowering) {
  const TensorType& output = lowering.output().type;
  const bool has_columns = product_.right.type.rank() > 1;
  const Dim rows = Product(absl::MakeConstSpan(output.shape)
                               .first(output.shape.size() - has_columns));
  const Dim columns = has_columns ? output.shape.back() : 1;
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

  const WeightFormat* const format = product_.format;
  const bool packed = format != nullptr;
  const bool in_place =
      packed && !NeedsDecoding(product_, ProductMethod::kBlocked);
  const Dim block_rows =
      Min(MaySwapFactors(product_) ? Max(rows, columns) : rows,
          in_place ? kMatmulMaxPackedBlockRows : kMatmulMaxBlockRows);
  const Dim block_columns = Min(WholeGranules(columns), kMatmulMaxBlockColumns);
  // Whole blocks of a format are decoded.
  const Dim stretch =
      in_place ? 0
               : Min(length + (packed ? format->block_positions - 1 : 0),
                     kernel::kMatmulStretchBytes / SizeOf(total));
  const ThinBuffer<Dim> thin = {
      .sums = WholeGranules(Min(count, kernel::kThinSums)),
      .positions = Min(product_.left.type.shape.back(), kThinMostDepth)};
  spans_ = lowering.AddScratch(
      {DType::kF64, {long_workers, block_rows, block_columns}});
  // Each task's buffer starts a cache line.
  buffers_ = lowering.AddScratch(
      {total,
       {workers, WholeGranules(Max((block_rows + stretch) * block_columns,
                                   thin.End(packed ? 0 : thin.sums)))}});
  claims_ = AddBlockClaims(workers, lowering);
}

int64_t CpuProduct::SharingRows(const Launch& launch) const {
  const TensorView& left = launch[product_.left];
  const TensorView& right = launch[product_.right];
  const int right_rank = product_.right.type.rank();
  if (left.rank == 1) return 1;
  int64_t rows = left.sizes[left.rank - 2];
  for (int back = 3; back <= left.rank && !product_.sum; ++back) {
    if (back <= right_rank && right.sizes[right_rank - back] != 1) break;
    rows *= left.sizes[left.rank - back];
  }
  return rows;
}

absl::Status CpuProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  const TensorView& buffers = launch[buffers_];
  const int64_t workers = launch[workers_];
  args.partials = launch[partials_].data;
  args.spans = launch[spans_].data;
  args.prefetches = std::max(launch[product_.left].Bytes(),
                             launch[product_.right].Bytes()) > kCacheBytes;
  const ProductMethod method =
      CutMatmul(SharingRows(launch),
                {workers, SizeOf(product_.total), deterministic_,
                 NeedsDecoding(product_, ProductMethod::kBlocked),
                 MaySwapFactors(product_)},
                args);
  const std::optional<KernelSet::Id>& multiply =
      multiply_[static_cast<int>(method)];
  if (!multiply && args.length > 0) {
    return Error(kInternalError, "a product lacks the kernel for its sizes");
  }

  ProductRun run = {
      .launch = launch,
      .args = args,
      .method = method,
      .multiply = multiply.value_or(KernelSet::Id{}),
      .finish = finish_,
      .total = product_.total,
      .element_bytes = element_bytes_,
      .format = product_.format,
      .panel_bytes = args.packed ? product_.format->PanelBytes(args.depth) : 0,
      .buffers = buffers.data,
      .buffer_bytes = buffers.sizes[1] * SizeOf(product_.total),
      .claims = DataOf<BlockClaim>(launch[claims_])};
  if (args.transposed) {
    std::swap(run.element_bytes[kernel::kMatmulLeft],
              run.element_bytes[kernel::kMatmulRight]);
  }
  const int64_t tasks =
      workers == 1 ? 1 : std::min(MatmulBlocks(args), workers);
  std::fill_n(run.claims, tasks, BlockClaim{});
  SJ_RETURN_IF_ERROR(RunOnCpu<ComputeBlocks>(launch.stream(), tasks, run));
  if (args.parts > 1) CombineParts(run);
  return absl::OkStatus();
}

}  // namespace

ElementBytes ElementBytesOf(const MatrixProduct& product) {
  ElementBytes all = {};
  auto bytes = all.begin();
  *bytes++ = SizeOf(product.left.type.dtype);
  *bytes++ = SizeOf(product.right.type.dtype);
  for (const Operand& result : product.results) {
    *bytes++ = SizeOf(result.type.dtype);
  }
  return all;
}

std::optional<KernelSet::Id> AddFinishKernel(const MatrixProduct& product,
                                             Lowering& lowering) {
  const Expression epilogue = lowering.Epilogue();
  const bool has_steps =
      epilogue.result().kind == Expression::Term::Kind::kStep;
  if (!product.sum && !has_steps && epilogue.dtype() == product.total) {
    return std::nullopt;
  }
  KernelSpec spec("cpu/product/finish.h", {"FinishSums"});
  product.AddEpilogue(epilogue, spec);
  spec.SetBool("kCostlyEpilogue", epilogue.cost() > 2);
  return lowering.AddKernels(std::move(spec))[0];
}

Operand AddBlockClaims(const Dim& tasks, Lowering& lowering) {
  constexpr int64_t kClaimWords = sizeof(BlockClaim) / sizeof(int64_t);
  return lowering.AddScratch({DType::kI64, {tasks, kClaimWords}});
}

Launcher LowerProductOnCpu(MatrixProduct product, Lowering& lowering) {
  return CpuProduct(std::move(product), lowering);
}

}  // namespace sj
