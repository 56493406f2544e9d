#include "ops/engines/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/core/launch.h"
#include "ops/engines/attention/attention_cpu.h"
#include "ops/engines/attention/attention_gpu.h"
#include "ops/engines/attention/heads.h"
#include "ops/engines/attention/past_joiner.h"
#include "templates/common/attention_args.h"

namespace sj {
namespace {

// A guard cannot divide by a size, so this is left until both are numbers.
absl::Status CheckGroups(int64_t heads, int64_t key_heads) {
  if (heads == 0 || (key_heads != 0 && heads % key_heads == 0)) {
    return absl::OkStatus();
  }
  return Error(kShapeError, "attention: query dim 1 (", heads,
               ") must be a multiple of key dim 1 (", key_heads, ")");
}

class Attention {
 public:
  Attention(const Call& call, Lowering& lowering)
      : query_(call.Tensor("query")),
        key_(call.Tensor("key")),
        value_(call.Tensor("value")),
        output_(lowering.output()),
        past_(PositionsOperand(call, "past")),
        window_(call.Has("window") ? call.Int("window") : 0),
        softcap_(call.Has("softcap") ? call.Number("softcap") : 0),
        is_causal_(call.Bool("is_causal") || call.Has("window")),
        has_past_(call.Has("past")) {
    if (call.Has("mask")) mask_ = call.Tensor("mask");
    if (call.Has("lengths")) lengths_ = PositionsOperand(call, "lengths");
    if (call.Has("scale")) scale_ = call.Number("scale");
    if (call.op().internal) {
      joiner_.emplace(call, lowering);
      key_ = lowering.output(1);
      value_ = lowering.output(2);
    }
    if (lowering.target().is_gpu()) {
      gpu_.emplace(call, value_.type.shape[kTokenDim], lowering);
    } else {
      cpu_.emplace(call, value_.type.shape[kTokenDim], lowering);
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    SJ_RETURN_IF_ERROR(
        CheckGroups(output.sizes[kHeadDim], launch[key_].sizes[kHeadDim]));
    if (output.count == 0) {
      return joiner_ ? joiner_->Join(launch, /*leaves_most=*/false).status()
                     : absl::OkStatus();
    }
    const kernel::AttentionArgs args = ArgsFor(launch);
    SJ_RETURN_IF_ERROR(
        CheckPositions(launch, args.lengths, args.sequences, args.keys));
    kernel::attention::UncopiedPast uncopied = {};
    if (joiner_) {
      SJ_ASSIGN_OR_RETURN(
          uncopied, joiner_->Join(launch, CpuAttention::HasFewRows(args)));
    }
    return cpu_ ? cpu_->Run(launch, args, uncopied)
                : gpu_.value().Run(launch, args);
  }

 private:
  kernel::AttentionArgs ArgsFor(Launch& launch) const {
    const TensorView& query = launch[query_];
    const TensorView& value = launch[value_];
    const int64_t keys = value.sizes[kTokenDim];
    const int64_t key_size = query.sizes[kElementDim];
    return {.query = HeadsOf(query),
            .key = HeadsOf(launch[key_]),
            .value = HeadsOf(value),
            .mask = mask_ ? HeadsOf(launch[*mask_]) : kernel::Heads{},
            .output = HeadsOf(launch[output_]),
            .lengths = lengths_ ? PositionsOf(launch, *lengths_)
                                : kernel::Positions{.scalar = keys},
            .past = PositionsOf(launch, past_),
            .sequences = query.sizes[kSequenceDim],
            .key_heads = value.sizes[kHeadDim],
            .group = query.sizes[kHeadDim] / value.sizes[kHeadDim],
            .queries = query.sizes[kTokenDim],
            .keys = keys,
            .key_size = key_size,
            .value_size = value.sizes[kElementDim],
            .window = window_,
            .scale = static_cast<float>(
                scale_.value_or(1 / std::sqrt(std::max<int64_t>(key_size, 1)))),
            .softcap = static_cast<float>(softcap_),
            .is_causal = is_causal_,
            .has_past = has_past_,
            .fault = launch.fault_sink()};
  }

  Operand query_;
  Operand key_;
  Operand value_;
  Operand output_;
  Operand past_;
  std::optional<Operand> mask_;
  std::optional<Operand> lengths_;
  std::optional<double> scale_;
  int64_t window_;
  double softcap_;
  bool is_causal_;
  bool has_past_;
  std::optional<PastJoiner> joiner_;
  std::optional<CpuAttention> cpu_;
  std::optional<GpuAttention> gpu_;
};

}  // namespace

absl::StatusOr<Launcher> LowerAttention(const Call& call, Lowering& lowering) {
  const auto heads = call.Tensor("query").type.shape[kHeadDim].constant();
  const auto key_heads = call.Tensor("key").type.shape[kHeadDim].constant();
  if (heads && key_heads) SJ_RETURN_IF_ERROR(CheckGroups(*heads, *key_heads));
  return Attention(call, lowering);
}

}  // namespace sj
