#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/attention/attention_cpu.h"
#include "ops/engines/attention/heads.h"
#include "shape/broadcast.h"
#include "templates/common/attention_args.h"

namespace sj {
namespace {

constexpr DTypeSet kDTypesOfHeads = {DType::kF16, DType::kBF16, DType::kF32};

absl::Status CheckAttributes(const Call& call, const Inference& inference) {
  if (call.Has("window") && call.Int("window") < 1) {
    return inference.Refuse(kValueError, "window (", call.Int("window"),
                            ") must be 1 or more");
  }
  using Limits = std::numeric_limits<float>;
  if (call.Has("scale") && !(std::abs(call.Number("scale")) <= Limits::max())) {
    return inference.Refuse(kValueError, "scale (", call.Number("scale"),
                            ") must be finite");
  }
  if (call.Has("softcap") && !(call.Number("softcap") >= Limits::min() &&
                               call.Number("softcap") <= Limits::max())) {
    return inference.Refuse(kValueError, "softcap (", call.Number("softcap"),
                            ") must be positive and finite");
  }
  return absl::OkStatus();
}

absl::Status RequireMask(Inference& inference, const Shape& mask,
                         const Shape& scores) {
  if (mask.size() > scores.size()) {
    return inference.Refuse(kShapeError, "mask must have at most 4 dims");
  }
  for (size_t d = 0; d < mask.size(); ++d) {
    const Dim& wanted = scores[scores.size() - mask.size() + d];
    SJ_RETURN_IF_ERROR(inference.Require(
        ExpandsTo(mask[d], wanted), "mask dim ", d, " (", mask[d],
        ") must be 1 or ", wanted, ", to broadcast to [B,H,S,T]"));
  }
  return absl::OkStatus();
}

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckAttributes(call, inference));
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "query", "[B,H,S,D]"));
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "key", "[B,G,T,D]"));
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "value", "[B,G,T,E]"));
  for (const int dim : {kSequenceDim, kElementDim}) {
    SJ_RETURN_IF_ERROR(RequireSameDim(call, inference, dim, "key", "query"));
  }
  for (const int dim : {kSequenceDim, kHeadDim, kTokenDim}) {
    SJ_RETURN_IF_ERROR(RequireSameDim(call, inference, dim, "value", "key"));
  }
  TensorType result = call.Tensor("query").type;
  if (const Operand* const mask = call.FindTensor("mask")) {
    Shape scores = result.shape;
    scores.back() = call.Tensor("key").type.shape[kTokenDim];
    SJ_RETURN_IF_ERROR(RequireMask(inference, mask->type.shape, scores));
  }
  for (const char* name : {"lengths", "past"}) {
    SJ_RETURN_IF_ERROR(RequireOnePerSequence(call, inference, name,
                                             result.shape[kSequenceDim]));
  }
  result.shape.back() = call.Tensor("value").type.shape.back();
  return inference.AddOutput(result);
}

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
    if (lowering.target().is_gpu()) {
      gpu_kernels_ = lowering.AddKernels(
          AttentionSpec(call, lowering, "gpu/attention.h", {"Attention"}));
    } else {
      cpu_.emplace(call, lowering);
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    SJ_RETURN_IF_ERROR(
        CheckGroups(output.sizes[kHeadDim], launch[key_].sizes[kHeadDim]));
    if (output.count == 0) return absl::OkStatus();
    const kernel::AttentionArgs args = ArgsFor(launch);
    SJ_RETURN_IF_ERROR(
        CheckPositions(launch, args.lengths, args.sequences, args.keys));
    if (cpu_) return cpu_->Run(launch, args);
    const int64_t rows = output.count / args.value_size;
    return launch.Run(
        gpu_kernels_[0],
        {std::min(rows, launch.device().max_blocks), kernel::kAttentionThreads},
        args);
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
  std::optional<CpuAttention> cpu_;
  KernelSet gpu_kernels_;
};

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  const auto heads = call.Tensor("query").type.shape[kHeadDim].constant();
  const auto key_heads = call.Tensor("key").type.shape[kHeadDim].constant();
  if (heads && key_heads) SJ_RETURN_IF_ERROR(CheckGroups(*heads, *key_heads));
  return Attention(call, lowering);
}

// As if nothing were masked.
double Operations(const Call& /*call*/, absl::Span<const TensorView> inputs,
                  const TensorView& result) {
  return 2.0 * (static_cast<double>(inputs[0].count) + result.count) *
         inputs[1].sizes[kTokenDim];
}

std::vector<Param> Params() {
  using Kind = Param::Kind;
  return {
      {.name = "query",
       .kind = Kind::kTensor,
       .dtypes = kDTypesOfHeads,
       .doc = "[B,H,S,D]: B sequences, H heads and S tokens."},
      {.name = "key",
       .kind = Kind::kTensor,
       .dtypes = kDTypesOfHeads,
       .doc = "[B,G,T,D]. G divides H, and head h reads head h / (H / G)."},
      {.name = "value",
       .kind = Kind::kTensor,
       .dtypes = kDTypesOfHeads,
       .doc = "[B,G,T,E]."},
      {.name = "mask",
       .kind = Kind::kTensor,
       .dtypes = DTypeSet{DType::kBool} | kDTypesOfHeads,
       .fallback = None(),
       .doc = "Broadcasts to [B,H,S,T]. False or -inf hides a key, and any "
              "other float is added to its score. The lowest finite float may "
              "hide a key too, but only in a row that has a bias above half "
              "of that."},
      {.name = "is_causal",
       .kind = Kind::kBool,
       .fallback = false,
       .keyword_only = true,
       .doc = "Hides the keys after a query's own position."},
      {.name = "scale",
       .kind = Kind::kScalar,
       .fallback = None(),
       .keyword_only = true,
       .doc = "By default 1 / sqrt(D)."},
      {.name = "window",
       .kind = Kind::kInt,
       .fallback = None(),
       .keyword_only = true,
       .doc = "A query sees only so many keys, which end with that of its own "
              "position."},
      {.name = "lengths",
       .kind = Kind::kTensorOrScalar,
       .dtypes = kIndexDTypes,
       .fallback = None(),
       .keyword_only = true,
       .doc = "How many keys are valid, for all sequences or as [B] for each. "
              "The rest are never read. By default T."},
      {.name = "past",
       .kind = Kind::kTensorOrScalar,
       .dtypes = kIndexDTypes,
       .fallback = None(),
       .keyword_only = true,
       .doc = "The position of the first query, for all sequences or as [B] "
              "for each. It counts for is_causal and window, and may be "
              "negative. By default max(lengths - S, 0)."},
      {.name = "softcap",
       .kind = Kind::kScalar,
       .fallback = None(),
       .keyword_only = true,
       .doc = "Each score x becomes softcap * tanh(x / softcap), before the "
              "mask is added."}};
}

std::vector<Op> Define() {
  return {{
      .name = "attention",
      .summary = "softmax(scale * query @ transpose(key) + mask) @ value for "
                 "each head, computed in f32. It never holds all the scores, "
                 "and skips blocks of keys that are hidden.",
      .params = Params(),
      .result = "[B,H,S,E], in the dtype of query. A row that sees no key is "
                "0. A value that is NaN or infinite may reach rows from which "
                "its key is hidden, unless lengths hides it. The number of "
                "threads changes no bit.",
      .errors = "A length outside 0..T is an index error, unless the result is "
                "empty.",
      .example = {{"f32:[[[[1],[1]]]]", "f32:[[[[0],[0]]]]",
                   "f32:[[[[2],[4]]]]", "is_causal=true"},
                  "f32:[[[[2],[3]]]]"},
      .fault = {kIndexError, "lengths holds $0, which must be from 0 to $1"},
      .infer = Infer,
      .lower = Lower,
      .operations = Operations,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
