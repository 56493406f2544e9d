#include "ops/matmul.h"

#include <algorithm>
#include <utility>

#include "ops/loop_nest.h"
#include "templates/common/matmul_args.h"

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulRowGranule;

enum MatmulKernel : uint8_t { kProduct, kCombine };

// The packed columns of a CPU's block fill 256 KiB of the second-level cache.
constexpr int64_t kMaxBlockRows = 44 * kMatmulRowGranule;
constexpr int64_t kMaxBlockColumns = 8 * kMatmulColumnGranule;
// Below this, a block would spend more on packing than on multiplying.
constexpr int64_t kSmallSide = kernel::kMatmulGpuSide;

Dim WorkersFor(const Lowering& lowering, const Dim& multiplications) {
  const bool gpu = lowering.target().is_gpu();
  const int64_t each = int64_t{1} << (gpu ? 16 : 20);
  return Min(Max(FloorDiv(multiplications, each), 1),
             lowering.concurrency() * (gpu ? 4 : 1));
}

// The largest block along one dim.
Dim LargestBlock(const Dim& size, int64_t granule, int64_t most) {
  return Min(CeilDiv(size, granule), most / granule) * granule;
}

int64_t BlockCount(const kernel::MatmulArgs& args) {
  return kernel::CeilDiv(args.rows, args.block_rows) *
         kernel::CeilDiv(args.columns, args.block_columns);
}

// Chooses the largest blocks that share out evenly among CPU tasks.
void CutForTasks(int64_t tasks, kernel::MatmulArgs& args) {
  const auto piece = [](int64_t size, int64_t pieces, int64_t granule) {
    return kernel::CeilDiv(size, pieces * granule) * granule;
  };
  int64_t down = kernel::CeilDiv(args.rows, kMaxBlockRows);
  int64_t across = kernel::CeilDiv(args.columns, kMaxBlockColumns);
  while (true) {
    args.block_rows = piece(args.rows, down, kMatmulRowGranule);
    args.block_columns = piece(args.columns, across, kMatmulColumnGranule);
    const int64_t blocks = BlockCount(args);
    if (blocks % tasks == 0 || blocks >= 4 * tasks ||
        std::max(args.block_rows, args.block_columns) <= kSmallSide) {
      return;
    }
    ++(args.block_rows > args.block_columns ? down : across);
  }
}

kernel::MatrixStrides MatrixStridesOf(const TensorView& view) {
  const DimArray strides = BroadcastStrides(view, 3);
  return {strides[0], strides[1], strides[2]};
}

}  // namespace

DType MatmulTotalDType(DType dtype) {
  if (SizeOf(dtype) == 8) return dtype;
  return kFloatDTypes.Contains(dtype) ? DType::kF32 : DType::kI32;
}

Matmul::Matmul(Lowering& lowering, Operands operands)
    : operands_(std::move(operands)),
      // Otherwise the order of a sum would depend on the number of threads.
      may_cut_contraction_(lowering.target().is_gpu() ||
                           !lowering.deterministic()) {
  const TensorType& left = operands_.left.type;
  const TensorType& output = operands_.output.type;
  const Dim& rows = output.shape[0];
  const Dim& columns = output.shape[1];
  const DType total = MatmulTotalDType(output.dtype);

  const Dim workers = WorkersFor(lowering, left.Count() * columns);
  workers_ = lowering.AddSize(workers);
  partials_ = lowering.AddScratch(
      {total, {workers, Min(output.Count(), kSmallSide * kSmallSide)}});
  if (!lowering.target().is_gpu()) {
    buffers_ = lowering.AddScratch(
        {total,
         {workers,
          LargestBlock(rows, kMatmulRowGranule, kMaxBlockRows) +
              kernel::kMatmulPackedDepth,
          LargestBlock(columns, kMatmulColumnGranule, kMaxBlockColumns)}});
  }
  kernels_ = lowering.AddKernels(
      KernelSpec(lowering.Template("matmul.h"), {"Matmul", "MatmulCombine"})
          .SetType("Left", left.dtype)
          .SetType("Right", operands_.right.type.dtype)
          .SetType("Addend", operands_.addend.type.dtype)
          .SetType("Output", output.dtype)
          .SetFact("Rows", lowering.FactOf(rows))
          .SetFact("Columns", lowering.FactOf(columns))
          .SetFact("Depth", lowering.FactOf(left.shape[2])));
}

absl::Status Matmul::operator()(Launch& launch) const {
  const TensorView& left = launch[operands_.left];
  const TensorView& right = launch[operands_.right];
  const TensorView& addend = launch[operands_.addend];
  const TensorView& output = launch[operands_.output];
  if (output.count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = {
      .left = left.data,
      .right = right.data,
      .addend = addend.data,
      .output = output.data,
      .left_strides = MatrixStridesOf(left),
      .right_strides = MatrixStridesOf(right),
      .addend_strides = MatrixStridesOf(addend),
      .output_strides = MatrixStridesOf(output),
      .rows = output.sizes[0],
      .columns = output.sizes[1],
      .depth = left.sizes[2],
      .length = left.sizes[0] * left.sizes[2],
      // An empty sum is 0 even if alpha is not finite.
      .alpha = left.count == 0 ? 0 : operands_.alpha,
      .beta = operands_.beta,
      .block_rows = kernel::kMatmulGpuSide,
      .block_columns = kernel::kMatmulGpuSide,
      .parts = 1,
      .partials = launch[partials_].data,
      .buffers = buffers_ ? launch[*buffers_].data : nullptr};

  const int64_t workers = launch[workers_];
  if (buffers_) CutForTasks(workers, args);
  const int64_t blocks = BlockCount(args);
  if (may_cut_contraction_) {
    args.parts = std::max<int64_t>(
        std::min({workers / blocks, launch[partials_].count / output.count,
                  args.length / kSmallSide}),
        1);
  }
  const int64_t items = blocks * args.parts;
  const Geometry geometry = buffers_
                                ? Geometry{std::min(items, workers)}
                                : launch.GridFor(items * kernel::kBlockThreads);
  SJ_RETURN_IF_ERROR(launch.Run(kernels_[kProduct], geometry, args));
  if (args.parts == 1) return absl::OkStatus();
  return launch.Run(
      kernels_[kCombine],
      buffers_ ? Geometry{launch.TasksFor(
                     args.rows, args.parts * args.columns * sizeof(float))}
               : launch.GridFor(output.count),
      args);
}

}  // namespace sj
