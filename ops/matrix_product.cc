#include "ops/matrix_product.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ops/expression.h"
#include "ops/loop_nest.h"

namespace sj {
namespace {

using kernel::kMatmulColumnGranule;
using kernel::kMatmulMaxBlockColumns;
using kernel::MatmulArgs;
using kernel::Matrices;

enum MatmulKernel : uint8_t { kMatmul, kMatmulCombine, kMatmulPack };

// A CPU's block has many rows, over which to spread the cost of packing.
// Without that cost it has few, which stay in the second-level cache for the
// next block.
constexpr int64_t kMaxBlockRows = 528;
constexpr int64_t kMaxPrepackedBlockRows = 72;
// Below this, a block would spend more on packing than on multiplying.
constexpr int64_t kSmallSide = kernel::kMatmulGpuSide;
static_assert(kSmallSide <= kMatmulMaxBlockColumns);

Dim WorkersFor(const Lowering& lowering, const Dim& results, const Dim& length,
               const Dim& right_count) {
  constexpr int64_t kPlenty = int64_t{1} << 30;
  // Fetching an element of the right factor is worth a few multiplications.
  const Dim work = Min(results, kPlenty) * Min(length, kPlenty) +
                   Min(right_count, kPlenty) * 8;
  const bool gpu = lowering.target().is_gpu();
  const int64_t each = int64_t{1} << (gpu ? 16 : 18);
  return Min(Max(FloorDiv(work, each), 1),
             lowering.concurrency() * (gpu ? 4 : 1));
}

Dim WholeGranules(const Dim& columns) {
  return CeilDiv(columns, kMatmulColumnGranule) * kMatmulColumnGranule;
}

int64_t BlockCount(const MatmulArgs& args) {
  return args.batches * kernel::CeilDiv(args.rows, args.block_rows) *
         kernel::CeilDiv(args.columns, args.block_columns);
}

// Whether the busiest task has little more than its fair share.
bool SharesEvenly(int64_t tasks, const MatmulArgs& args) {
  const int64_t items = BlockCount(args) * args.parts;
  if (tasks == 1 || items >= 8 * tasks) return true;
  const int64_t most = kernel::CeilDiv(items, tasks) * args.block_rows *
                       std::min(args.block_columns, args.columns);
  const int64_t all = args.parts * args.batches * args.rows * args.columns;
  return most * tasks <= all + all / 16;
}

// Chooses the largest blocks that share out evenly among CPU tasks.
void CutForTasks(int64_t tasks, MatmulArgs& args) {
  int64_t most_rows = kMaxBlockRows;
  int64_t most_columns = kMatmulMaxBlockColumns;
  if (args.packed != nullptr) {
    // Nothing prefetches a task's first panels, which matters if rows are few.
    most_rows = kMaxPrepackedBlockRows;
    most_columns = args.rows <= most_rows ? kMatmulColumnGranule : kSmallSide;
  }
  int64_t down = kernel::CeilDiv(args.rows, most_rows);
  int64_t across = kernel::CeilDiv(args.columns, most_columns);
  while (true) {
    args.block_rows = kernel::CeilDiv(args.rows, down);
    args.block_columns =
        kernel::CeilDiv(args.columns, across * kMatmulColumnGranule) *
        kMatmulColumnGranule;
    if (SharesEvenly(tasks, args) ||
        std::max(args.block_rows, args.block_columns) <= kSmallSide) {
      return;
    }
    // Fewer rows mean more packing.
    ++(args.block_rows > 2 * args.block_columns ? down : across);
  }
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

// Whether a batch dim only adds rows to one product.
bool ContinuesRows(const MatmulArgs& args, int64_t d) {
  const Matrices& right = args.tensors[kernel::kMatmulRight];
  return right.batch[d] == 0 &&
         std::ranges::all_of(args.tensors, [&](const Matrices& tensor) {
           return &tensor == &right || args.rows == 1 ||
                  tensor.batch[d] == tensor.row * args.rows;
         });
}

// Folds batch dims into the rows where it can, and drops those of size 1.
void FoldBatch(MatmulArgs& args) {
  int64_t kept = 0;
  for (int64_t d = 0; d < args.batch_rank; ++d) {
    const int64_t size = args.batch_sizes[d];
    if (size == 1) continue;
    if (kept == 0 && ContinuesRows(args, d)) {
      for (Matrices& tensor : args.tensors) {
        if (args.rows == 1 && &tensor != &args.tensors[kernel::kMatmulRight]) {
          tensor.row = tensor.batch[d];
        }
      }
      args.rows *= size;
      continue;
    }
    for (Matrices& tensor : args.tensors) tensor.batch[kept] = tensor.batch[d];
    args.batch_sizes[kept++] = size;
    args.batches *= size;
  }
  args.batch_rank = kept;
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

  const Dim workers =
      WorkersFor(lowering, output.Count(), length, right_.type.Count());
  workers_ = lowering.AddSize(workers);
  partials_ = lowering.AddScratch(
      {total, {workers, Min(output.Count(), kSmallSide * kSmallSide)}});
  if (lowering.target().is_gpu()) return;

  // A narrower factor would be mostly padding.
  const bool packs = right_.constant && right_.type.rank() == 2 &&
                     columns.constant() >= kMatmulColumnGranule / 2 &&
                     right_.type.shape[0].constant() > 0;
  const Dim buffer_rows =
      packs ? Min(rows, kMaxPrepackedBlockRows)
            : Min(rows, kMaxBlockRows) +
                  Min(length, kernel::kMatmulStretchBytes / SizeOf(total));
  const Dim buffer_columns =
      Min(WholeGranules(columns), kMatmulMaxBlockColumns);
  constexpr int64_t kClaimWords = sizeof(kernel::MatmulClaim) / sizeof(int64_t);
  cpu_ = {.buffers = lowering.AddScratch(
              {total, {workers, buffer_rows, buffer_columns}}),
          .claims = lowering.AddScratch({DType::kI64, {workers, kClaimWords}})};
  if (packs) PackAtPrepareTime(lowering, total);
}

KernelSpec MatrixProduct::Spec(const Lowering& lowering) const {
  const Expression epilogue = lowering.Epilogue();
  const bool gpu = lowering.target().is_gpu();
  std::vector<std::string> kernels = {"Matmul", "MatmulCombine"};
  if (!gpu) kernels.emplace_back("MatmulPack");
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
                     .batches = 1,
                     .rows = has_rows ? output.sizes[batch_rank] : 1,
                     .columns = has_columns ? output.shape().back() : 1,
                     .depth = depth,
                     .length = sum_ ? left.sizes[0] * depth : depth,
                     .parts = 1,
                     .partials = launch[partials_].data};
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
  args.buffers = buffers.data;
  args.buffer_size = buffers.count / workers;
  args.claims = DataOf<kernel::MatmulClaim>(claims);
  // With parts, the order of a sum depends on the number of threads.
  if (!deterministic_ &&
      std::max(args.batches * args.rows, args.columns) <= kSmallSide) {
    args.parts =
        std::clamp<int64_t>(args.length / (4 * kSmallSide), 1, workers);
  }
  CutForTasks(workers, args);

  SJ_RETURN_IF_ERROR(launch.stream().Fill(claims.data, 0, claims.Bytes()));
  SJ_RETURN_IF_ERROR(
      launch.Run(kernels_[kMatmul],
                 {std::min(BlockCount(args) * args.parts, workers)}, args));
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
                args.length / kSmallSide}),
      1);
  SJ_RETURN_IF_ERROR(launch.Run(
      kernels_[kMatmul],
      launch.GridFor(BlockCount(args) * args.parts * kernel::kBlockThreads),
      args));
  if (args.parts == 1) return absl::OkStatus();
  return launch.Run(kernels_[kMatmulCombine], launch.GridFor(count), args);
}

}  // namespace sj
