#include "ops/engines/attention/attention.h"

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/attention/heads.h"
#include "shape/broadcast.h"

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

// The passes have checked it as the calls that it stands for.
absl::Status InferJoining(const Call& call, Inference& inference) {
  TensorType result = call.Tensor("query").type;
  result.shape.back() = call.Tensor("value").type.shape.back();
  SJ_RETURN_IF_ERROR(inference.AddOutput(result));
  for (const std::string name : {"key", "value"}) {
    TensorType joined = call.Tensor("past_" + name).type;
    joined.shape[kTokenDim] =
        joined.shape[kTokenDim] + call.Tensor(name).type.shape[kTokenDim];
    SJ_RETURN_IF_ERROR(inference.AddOutput(joined));
  }
  return absl::OkStatus();
}

// As if nothing were masked.
double Operations(const Call& call, absl::Span<const TensorView> inputs,
                  const TensorView& result) {
  int64_t keys = inputs[1].sizes[kTokenDim];
  if (call.op().internal) keys += inputs.back().sizes[kTokenDim];
  return 2.0 * (static_cast<double>(inputs[0].count) + result.count) * keys;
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
  Op attention = {
      .name = "attention",
      .summary =
          "softmax(scale * query @ transpose(key) + mask) @ value for "
          "each head, computed in f32. It never holds all the scores, "
          "and skips blocks of keys that are hidden.",
      .params = Params(),
      .result =
          "[B,H,S,E], in the dtype of query. A row that sees no key is "
          "0. A value that is NaN or infinite may reach rows from which "
          "its key is hidden, unless lengths hides it. The number of "
          "threads changes no bit. On tensor cores, the weights are rounded to "
          "f16 or bf16 before they multiply values of that dtype.",
      .errors =
          "A length outside 0..T is an index error, unless the result is "
          "empty.",
      .example = {{"f32:[[[[1],[1]]]]", "f32:[[[[0],[0]]]]",
                   "f32:[[[[2],[4]]]]", "is_causal=true"},
                  "f32:[[[[2],[3]]]]"},
      .fault = {kIndexError, "lengths holds $0, which must be from 0 to $1"},
      .infer = Infer,
      .lower = LowerAttention,
      .operations = Operations,
  };
  Op joining = {
      .name = "joining_attention",
      .internal = true,
      .summary =
          "On a CPU, the concats of past_key with key and of past_value "
          "with value, after attention to those. It has no lengths, no "
          "past and no window.",
      .params = attention.params,
      .result_count = 3,
      .infer = InferJoining,
      .lower = LowerAttention,
      .operations = Operations};
  for (const char* name : {"past_key", "past_value"}) {
    joining.params.push_back(
        {.name = name, .kind = Param::Kind::kTensor, .keyword_only = true});
  }
  return {attention, joining};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
