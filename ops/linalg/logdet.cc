#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/loop_nest.h"
#include "templates/common/lu_args.h"

namespace sj {
namespace {

using kernel::kLuPanel;

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType type = call.Tensor("input").type;
  const int batch_rank = type.rank() - 2;
  if (batch_rank < 0) {
    return inference.Refuse(kShapeError, "input must have at least 2 dims");
  }
  const Dim& rows = type.shape[batch_rank];
  const Dim& columns = type.shape.back();
  SJ_RETURN_IF_ERROR(inference.Require(Eq(rows, columns), "input's rows (",
                                       rows, ") must equal its columns (",
                                       columns, ")"));
  type.shape.resize(batch_rank);
  for (size_t i = 0; i < call.op().result_count; ++i) {
    SJ_RETURN_IF_ERROR(inference.AddOutput(type));
  }
  return absl::OkStatus();
}

class Logdet {
 public:
  Logdet(const Call& call, Lowering& lowering) : input_(call.Tensor("input")) {
    const bool has_sign = call.op().result_count == 2;
    if (has_sign) sign_ = lowering.output(0);
    log_ = lowering.output(has_sign ? 1 : 0);

    const Dim& order = input_.type.shape.back();
    const int64_t known = order.constant().value_or(0);
    unrolled_ = known > 0 && known <= kernel::kLuUnrolledOrder;
    const bool gpu = lowering.target().is_gpu();
    const Dim side =
        gpu ? order * Min(FloorDiv(order, kernel::kLuSharedOrder + 1), 1)
            : CeilDiv(order, kLuPanel) * kLuPanel + kernel::kLuMargin;
    const Dim squares =
        Min(log_.type.Count(), lowering.concurrency() * (gpu ? 4 : 1));
    scratch_ = lowering.AddScratch({input_.type.dtype, {squares, side, side}});

    using Names = std::vector<std::string>;
    kernels_ = lowering.AddKernels(
        KernelSpec(lowering.Template("lu.h"),
                   gpu ? Names{"Lu"} : Names{"Lu", "LuRound"})
            .SetType("Element", input_.type.dtype)
            // Eager calls too compile in an order that is unrolled.
            .SetFact("Order", unrolled_ ? Fact::Exactly(known) : Fact()));
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& input = launch[input_];
    const TensorView& log = launch[log_];
    const TensorView& scratch = launch[scratch_];
    if (log.count == 0) return absl::OkStatus();
    const std::array strides = {input.Strides(), log.Strides(),
                                launch[sign_.value_or(log_)].Strides()};
    kernel::LuArgs args = {.input = input.data,
                           .log = log.data,
                           .sign = sign_ ? launch[*sign_].data : nullptr,
                           .order = input.shape().back(),
                           .row_stride = strides[0][log.rank],
                           .column_stride = strides[0][log.rank + 1],
                           .scratch = scratch.data,
                           .side = scratch.sizes[1],
                           .round = 0,
                           .batch = {}};
    BuildNest(log.shape(), strides, LoopOrder::kFirstOperand, args.batch);
    const int64_t squares = scratch.sizes[0];
    return launch.device().target.is_gpu() ? RunOnGpu(launch, args, squares)
                                           : RunOnCpu(launch, args, squares);
  }

 private:
  enum LuKernel : uint8_t { kWhole, kRound };

  absl::Status RunOnGpu(Launch& launch, const kernel::LuArgs& args,
                        int64_t squares) const {
    constexpr int kWidestWarp = 64;
    const int64_t matrices = args.batch.count;
    if (unrolled_) {
      return launch.Run(kernels_[kWhole], launch.GridFor(matrices), args);
    }
    const bool in_shared = args.order <= kernel::kLuSharedOrder;
    return launch.Run(
        kernels_[kWhole],
        {std::min(in_shared ? matrices : squares, launch.device().max_blocks),
         in_shared ? kWidestWarp : kernel::kBlockThreads},
        args);
  }

  absl::Status RunOnCpu(Launch& launch, kernel::LuArgs& args,
                        int64_t squares) const {
    // From here on, a round is worth the launches that share it out.
    constexpr int64_t kLargeOrder = 160;
    const int64_t n = args.order;
    const int64_t matrices = args.batch.count;
    const int64_t threads_each = launch.device().concurrency / matrices;
    if (n < kLargeOrder || threads_each < 2) {
      const int64_t tasks = launch.TasksFor(matrices, 64 + n * n * 16);
      // Unless the order is unrolled, each task needs a square to work in.
      return launch.Run(kernels_[kWhole],
                        {unrolled_ ? tasks : std::min(tasks, squares)}, args);
    }
    for (; args.round < n; args.round += kLuPanel) {
      // The task that factors is the longest, and the others fill in round it.
      const int64_t later_panels =
          args.round == 0 ? 0 : (n - args.round - 1) / kLuPanel;
      const int64_t tasks = 1 + std::min(later_panels, 2 * threads_each);
      SJ_RETURN_IF_ERROR(
          launch.Run(kernels_[kRound], {matrices * tasks}, args));
    }
    return absl::OkStatus();
  }

  Operand input_;
  Operand log_;
  std::optional<Operand> sign_;
  bool unrolled_;
  Operand scratch_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  const std::string method = absl::StrCat(
      "It uses LU with partial pivoting, and no threshold for small pivots. "
      "Rows near either end of the dtype's range are scaled first. "
      "Each order from 1 to ",
      kernel::kLuUnrolledOrder,
      " is compiled in, by eager calls too; all others share one kernel.");
  const Op logdet = {
      .name = "logdet",
      .summary =
          "The natural logarithm of each matrix's determinant: NaN if "
          "that is negative or the matrix holds NaN, -inf if it is "
          "zero, and 0 for an empty matrix. " +
          method,
      .params = {{.name = "input",
                  .kind = Param::Kind::kTensor,
                  .dtypes = {DType::kF32, DType::kF64},
                  .doc = "Has the shape [...,n,n]."}},
      .result = "The shape of input without its last two dims, and its dtype.",
      .example = {{"f32:[[[2,1],[1,1]],[[1,2],[1,2]],[[0,1],[1,0]]]"},
                  R"(f32:[0,"-inf","nan"])"},
      .max_compiled_last_dim = kernel::kLuUnrolledOrder,
      .infer = Infer,
      .lower = [](const Call& call, Lowering& lowering)
          -> absl::StatusOr<Launcher> { return Logdet(call, lowering); },
      .operations =
          [](const Call& /*call*/, absl::Span<const TensorView> inputs,
             const TensorView& /*result*/) {
            return 2.0 / 3 * inputs.front().count *
                   inputs.front().shape().back();
          }};

  Op slogdet = logdet;
  slogdet.name = "slogdet";
  slogdet.summary =
      "The sign of each matrix's determinant, and the natural logarithm of its "
      "magnitude: 0 and -inf if it is zero, and both NaN if the matrix holds "
      "NaN. " +
      method;
  slogdet.result_count = 2;
  slogdet.result =
      "The sign and the logarithm. Each has the shape of input without its "
      "last two dims, and its dtype.";
  slogdet.example.output = "f32:[1,0,-1]\nf32:[0,\"-inf\",0]";
  return {logdet, slogdet};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
