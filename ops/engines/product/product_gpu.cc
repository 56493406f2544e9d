// Matrix products on a GPU.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/matrix_product.h"

namespace sj {
namespace {

// The thin kernel takes each row by itself, and a block of it so many positions
// at a time.
constexpr int64_t kMostThinGpuRows = 4;
constexpr int64_t kThinGpuPositions = 256;

// The dims of the left factor whose rows share one right factor. Unlike
// MatmulArgs::rows, these do not depend on layouts.
template <typename Size>
absl::Span<const Size> RowDims(absl::Span<const Size> left, int right_rank) {
  left.remove_suffix(1);
  return right_rank <= 2 || left.empty() ? left : left.last(1);
}

// In the order of their KernelSpec.
enum TensorKernel : uint8_t { kForAnyLayout, kByRows, kByColumns };

// Whether lines of `length` elements, `along` apart, are whole packs.
bool HasPackedLines(const kernel::Matrices& factor, int64_t batch_rank,
                    int64_t length, int64_t along, int64_t across) {
  const auto is_multiple = [](int64_t number) {
    return number % kernel::kRunLength == 0;
  };
  return along == 1 &&
         reinterpret_cast<uintptr_t>(factor.data) % kernel::kPackBytes == 0 &&
         is_multiple(length) && is_multiple(across) &&
         is_multiple(factor.term) &&
         std::all_of(factor.batch, factor.batch + batch_rank, is_multiple);
}

TensorKernel TensorKernelFor(const kernel::MatmulArgs& args) {
  const kernel::Matrices& a = args.tensors[kernel::kMatmulLeft];
  const kernel::Matrices& b = args.tensors[kernel::kMatmulRight];
  const int64_t rank = args.batch_rank;
  if (!HasPackedLines(a, rank, args.depth, a.column, a.row))
    return kForAnyLayout;
  if (HasPackedLines(b, rank, args.depth, b.row, b.column)) return kByColumns;
  return HasPackedLines(b, rank, args.columns, b.column, b.row) ? kByRows
                                                                : kForAnyLayout;
}

class GpuProduct {
 public:
  GpuProduct(MatrixProduct product, Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  struct Method {
    KernelSet::Id kernel;
    int64_t block_rows;
    int64_t block_columns;
    int64_t least_part;  // In positions.
    int threads = kernel::kBlockThreads;
  };

  // The order of a sum depends on this, so it goes by sizes alone, but for a
  // choice between kernels that add alike.
  Method Choose(const Launch& launch, const kernel::MatmulArgs& args) const;

  MatrixProduct product_;
  KernelSet tiled_;
  std::optional<KernelSet> thin_;
  std::optional<KernelSet> on_tensor_cores_;
  SizeId workers_;  // How many blocks the work is worth.
  Operand partials_;
  Operand spans_;
};

GpuProduct::GpuProduct(MatrixProduct product, Lowering& lowering)
    : product_(std::move(product)) {
  const Expression epilogue = lowering.Epilogue();
  const Shape& left = product_.left.type.shape;
  const Shape& right = product_.right.type.shape;
  const auto add = [&](const char* header, std::vector<std::string> names) {
    return lowering.AddKernels(
        product_.Spec(header, std::move(names), epilogue)
            .SetFact("Columns",
                     lowering.FactOf(right.size() > 1 ? right.back() : 1))
            .SetFact("Depth", lowering.FactOf(left.back())));
  };
  tiled_ = add("gpu/product/matmul.h", {"Matmul", "MatmulCombine"});
  const bool may_be_thin = std::ranges::all_of(
      RowDims<Dim>(left, product_.right.type.rank()),
      [](const Dim& size) { return size.range().min <= kMostThinGpuRows; });
  if (product_.total == DType::kF32 && !product_.sum && may_be_thin) {
    thin_ = add("gpu/product/thin.h", {"ThinMatmul"});
  }
  if (lowering.target().HasTensorCoresFor(epilogue.value_dtype())) {
    on_tensor_cores_ =
        add("gpu/product/tensor_matmul.h",
            {"TensorMatmul", "TensorMatmulByRows", "TensorMatmulByColumns"});
  }

  const Dim workers = Min(Max(FloorDiv(product_.Work(), 1 << 16), 1),
                          lowering.concurrency() * 4);
  workers_ = lowering.AddSize(workers);
  constexpr int64_t kSmallBlock = kMatmulSmallSide * kMatmulSmallSide;
  const Dim has_parts = Min(
      workers - 1, Min(FloorDiv(product_.Length(), 2 * kMatmulSmallSide), 1));
  partials_ =
      lowering.AddScratch({product_.total,
                           {has_parts * workers,
                            Min(product_.output().type.Count(), kSmallBlock)}});
  const Dim long_workers =
      product_.total == DType::kF32
          ? workers *
                Min(FloorDiv(product_.Length(), kernel::kMatmulSpan + 1), 1)
          : 0;
  spans_ = lowering.AddScratch({DType::kF64, {long_workers, kSmallBlock}});
}

GpuProduct::Method GpuProduct::Choose(const Launch& launch,
                                      const kernel::MatmulArgs& args) const {
  constexpr int64_t kSide = kernel::kMatmulGpuSide;
  if (args.length > 0 && args.length <= kernel::kMostFlatLength) {
    int64_t rows = 1;
    for (const int64_t size :
         RowDims(launch[product_.left].shape(), launch[product_.right].rank)) {
      rows *= size;
    }
    if (thin_ && rows <= kMostThinGpuRows && args.depth >= kSide) {
      return {(*thin_)[0], 1, kSide, kThinGpuPositions};
    }
    if (on_tensor_cores_) {
      return {(*on_tensor_cores_)[TensorKernelFor(args)],
              kernel::kTensorBlockSide, kernel::kTensorBlockSide,
              4 * kernel::kTensorTileDepth, kernel::kTensorThreads};
    }
  }
  return {tiled_[kMatmul], kSide, kSide, kMatmulSmallSide};
}

absl::Status GpuProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  const Method method = Choose(launch, args);
  args.partials = launch[partials_].data;
  args.spans = launch[spans_].data;
  args.block_rows = method.block_rows;
  args.block_columns = method.block_columns;
  // As if the whole batch were folded, which depends on layouts.
  const int64_t rows = args.batches * args.rows;
  const int64_t blocks = kernel::CeilDiv(rows, args.block_rows) *
                         kernel::CeilDiv(args.columns, args.block_columns);
  const int64_t count = rows * args.columns;
  args.parts = std::max<int64_t>(
      std::min({launch[workers_] / blocks, launch[partials_].count / count,
                args.length / method.least_part}),
      1);
  int64_t grid = MatmulBlocks(args);
  // Only so many have room for their spans.
  if (launch[spans_].count > 0) grid = std::min(grid, launch[workers_]);
  SJ_RETURN_IF_ERROR(launch.Run(
      method.kernel,
      {std::min(grid, launch.device().max_blocks), method.threads}, args));
  if (args.parts == 1) return absl::OkStatus();
  return launch.Run(tiled_[kMatmulCombine], launch.GridFor(count), args);
}

}  // namespace

Launcher LowerProductOnGpu(MatrixProduct product, Lowering& lowering) {
  return GpuProduct(std::move(product), lowering);
}

}  // namespace sj
