// Cuts a quantised product into blocks, each of which is one call of the kernel
// that multiplies. Weights that a plan has not packed are packed on the way, a
// block's worth at a time.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "ops/engines/product/cpu_block.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/quantized/panels.h"
#include "ops/engines/quantized/quantized_product.h"
#include "runtime/cpu/library_kernel.h"
#include "templates/cpu/quantized/job.h"

namespace sj {
namespace {

class CpuQuantizedProduct {
 public:
  // `weights` is the packed tensor, unless there are `unpacked` ones.
  CpuQuantizedProduct(const Call& call, const Operand& activations,
                      const Operand& weights,
                      std::optional<QuantizedOperands> unpacked,
                      Lowering& lowering);

  absl::Status operator()(Launch& launch) const;

 private:
  static constexpr int64_t kPanelColumns = kernel::quantized::kPanelColumns;
  static constexpr int64_t kStripColumns =
      kernel::quantized::kMostStripPanels * kPanelColumns;
  static constexpr int64_t kBlockSums = 8192;

  // What all the tasks share.
  struct Work {
    ProductRun run;
    kernel::quantized::MultiplyJob job;  // What is the same for all blocks.
    const std::byte* packed;
    std::optional<QuantizedPanels> panels;  // If tasks pack for themselves.
    kernel::quantized::Tensors unpacked;
  };

  static void MultiplyBlocks(const Work& work, kernel::Task task);
  void Cut(int64_t workers, kernel::MatmulArgs& args) const;

  MatrixProduct product_;
  Quantization how_;
  int run_bytes_;
  std::optional<QuantizedOperands> unpacked_;
  ElementBytes element_bytes_;
  KernelSet::Id multiply_;
  std::optional<KernelSet::Id> finish_;
  SizeId workers_;  // How many tasks the work is worth.
  Operand claims_;
  Operand strips_;  // For each task, room to pack one.
};

CpuQuantizedProduct::CpuQuantizedProduct(
    const Call& call, const Operand& activations, const Operand& weights,
    std::optional<QuantizedOperands> unpacked, Lowering& lowering)
    : product_(MatrixProduct::Of(lowering, activations, weights)),
      how_(Quantization::Of(call)),
      run_bytes_(ActivationForm::Of(call).RunBytes()),
      unpacked_(std::move(unpacked)),
      element_bytes_(ElementBytesOf(product_)),
      multiply_(lowering.AddKernels(
          how_.AddTo({"cpu/quantized/multiply.h", {"MultiplyQuantized"}})
              .SetBool("kRounds", ActivationForm::Of(call).rounds))[0]),
      finish_(AddFinishKernel(product_, lowering)) {
  // To read a byte of the weights takes about as long as this many products,
  // and a task is worth waking for some microseconds of those.
  constexpr int64_t kProductsPerByte = 6;
  constexpr int64_t kProductsPerTask = 1 << 18;
  constexpr int64_t kPlenty = 1 << 30;
  const Dim depth = FloorDiv(activations.type.shape.back(), run_bytes_) *
                    ActivationForm::Of(call).RunLength();
  const Dim work =
      Min(lowering.output().type.Count(), kPlenty) * Min(depth, kPlenty) +
      Min(weights.type.Count(), kPlenty) * kProductsPerByte;
  const Dim workers =
      Min(Max(FloorDiv(work, kProductsPerTask), 1), lowering.concurrency());
  workers_ = lowering.AddSize(workers);
  claims_ = AddBlockClaims(workers, lowering);
  if (!unpacked_) return;
  const Dim panel_bytes = QuantizedPanelBytes(how_, weights.type.shape[1],
                                              unpacked_->scales.type.shape[1]);
  strips_ = lowering.AddScratch(
      {DType::kU8,
       {workers, panel_bytes * kernel::quantized::kMostStripPanels}});
}

void CpuQuantizedProduct::Cut(int64_t workers, kernel::MatmulArgs& args) const {
  // A block's activations are to stay in the second-level cache, but each block
  // decodes the weights anew.
  constexpr int64_t kActivationBytes = 192 << 10;
  constexpr int64_t kLeastRows = 48;
  constexpr int64_t kMostRows = 144;
  constexpr int64_t kMostColumns = 256;
  // Several for each task, so that one that starts late holds nobody up.
  constexpr int64_t kBlocksPerTask = 6;
  using kernel::CeilDiv;
  using kernel::quantized::kRowGranule;
  const int64_t most_rows =
      std::clamp(kActivationBytes / std::max<int64_t>(args.depth, 1),
                 kLeastRows, kMostRows) /
      kRowGranule * kRowGranule;
  const int64_t down = CeilDiv(args.rows, most_rows);
  args.block_rows =
      std::min(args.rows, CeilDiv(args.rows, down * kRowGranule) * kRowGranule);
  const int64_t across =
      workers == 1 ? 1 : CeilDiv(kBlocksPerTask * workers, down * args.batches);
  const int64_t columns =
      unpacked_ ? kStripColumns
                : std::min({CeilDiv(args.columns, across) + kStripColumns - 1,
                            kBlockSums / args.block_rows, kMostColumns});
  static_assert(kMostRows * kStripColumns <= kBlockSums);
  args.block_columns = columns / kStripColumns * kStripColumns;
}

void CpuQuantizedProduct::MultiplyBlocks(const Work& work, kernel::Task task) {
  const ProductRun& run = work.run;
  alignas(kAlignment) float sums[kBlockSums];
  kernel::quantized::MultiplyJob job = work.job;
  job.sums = sums;
  ProductBlock block;
  for (BlockQueue queue(run, task); queue.Take(block);) {
    const kernel::Interval panels = {
        block.columns.begin / kPanelColumns,
        kernel::CeilDiv(block.columns.end, kPanelColumns)};
    job.activations = block.corners[kernel::kMatmulLeft];
    job.rows = block.rows.size();
    job.panels = panels.size();
    if (job.runs == 0) {
      std::fill_n(sums, job.rows * job.pitch, 0);
    } else if (work.panels) {
      std::byte* const strip = run.buffers + task.index * run.buffer_bytes;
      work.panels->Pack(work.unpacked, panels, strip);
      job.weights = strip;
      run.RunHere(run.multiply, job);
    } else {
      job.weights = work.packed + panels.begin * job.panel_bytes;
      run.RunHere(run.multiply, job);
    }
    StoreSums(run, block, {0, job.rows}, reinterpret_cast<std::byte*>(sums),
              job.pitch);
  }
}

absl::Status CpuQuantizedProduct::operator()(Launch& launch) const {
  if (launch[product_.output()].count == 0) return absl::OkStatus();
  kernel::MatmulArgs args = product_.Locate(launch);
  // The weights are no matrix that a block could have a corner in.
  args.tensors[kernel::kMatmulRight] = {};
  const int64_t workers = launch[workers_];
  Cut(workers, args);
  const TensorView& weights = launch[product_.right];
  Work work = {.run = {.launch = launch,
                       .args = args,
                       .multiply = multiply_,
                       .finish = finish_,
                       .total = DType::kF32,
                       .element_bytes = element_bytes_,
                       .claims = DataOf<BlockClaim>(launch[claims_])},
               .job = {.all_rows = args.batches * args.rows,
                       .panel_bytes = weights.sizes[1],
                       .runs = args.depth / run_bytes_,
                       .pitch = args.block_columns,
                       .streams = args.batches * args.rows == 1 &&
                                  launch.streams_weights()},
               .packed = weights.data};
  if (unpacked_) {
    work.panels = {how_, weights.sizes[0], weights.sizes[1],
                   launch[unpacked_->scales].sizes[1]};
    work.unpacked = unpacked_->Locate(launch);
    work.job.panel_bytes = work.panels->PanelBytes();
    work.run.buffers = launch[strips_].data;
    work.run.buffer_bytes = launch[strips_].sizes[1];
  }
  const int64_t tasks = std::min(MatmulBlocks(args), workers);
  std::fill_n(work.run.claims, tasks, BlockClaim{});
  return RunOnCpu<MultiplyBlocks>(launch.stream(), tasks, work);
}

}  // namespace

Launcher LowerQuantizedMatmulOnCpu(const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  const ActivationForm form = ActivationForm::Of(call);
  const Operand activations = lowering.AddScratch(form.TypeFor(input.type));
  return [prepare = LowerActivations(form, input, activations, lowering),
          multiply = CpuQuantizedProduct(
              call, activations, call.Tensor("codes"),
              QuantizedOperands::Of(call), lowering)](Launch& launch) {
    SJ_RETURN_IF_ERROR(prepare(launch));
    return multiply(launch);
  };
}

Launcher LowerPackedQuantizedMatmul(const Call& call, Lowering& lowering) {
  return CpuQuantizedProduct(call, call.Tensor("input"), call.Tensor("packed"),
                             std::nullopt, lowering);
}

}  // namespace sj
