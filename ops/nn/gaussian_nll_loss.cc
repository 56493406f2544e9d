#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/core/result_layout.h"
#include "ops/engines/map/map.h"
#include "ops/engines/map/map_sum.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

DType ResultDType(const Call& call) {
  DType dtype = DType::kBool;
  for (const Operand& input : call.inputs()) {
    if (&input == call.FindTensor("var") && input.type.weak) continue;
    dtype = Promote(dtype, input.type.dtype);
  }
  return dtype;
}

// Whether var gives one value for the whole last dim of the input.
bool LacksLastDim(const Call& call) {
  const Operand* var = call.FindTensor("var");
  return var != nullptr &&
         var->type.rank() + 1 == call.Tensor("input").type.rank();
}

absl::Status CheckVar(const Call& call, Inference& inference) {
  const Operand* var = call.FindTensor("var");
  if (var == nullptr) {
    if (!(call.Number("var") < 0)) return absl::OkStatus();
    return inference.Refuse(kValueError, "var (", ToString(call["var"]),
                            ") must not be negative");
  }
  const Shape& own = var->type.shape;
  const Shape& input = call.Tensor("input").type.shape;
  if (!own.empty() && own.size() != input.size() && !LacksLastDim(call)) {
    return inference.Refuse(
        kShapeError,
        "var must have no dims, all of input's, or all but the last");
  }
  const bool may_expand = !LacksLastDim(call);
  for (size_t d = 0; d < own.size(); ++d) {
    SJ_RETURN_IF_ERROR(inference.Require(
        may_expand ? ExpandsTo(own[d], input[d]) : Eq(own[d], input[d]),
        "var dim ", d, " (", own[d],
        may_expand ? ") must be 1 or equal" : ") must equal", " input dim ", d,
        " (", input[d], ")"));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> LossType(const Call& call, Rules& rules) {
  SJ_ASSIGN_OR_RETURN(Shape shape,
                      Broadcast(rules, "input", call.Tensor("input").type.shape,
                                "target", call.Tensor("target").type.shape));
  return TensorType{ResultDType(call), std::move(shape)};
}

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckVar(call, inference));
  SJ_ASSIGN_OR_RETURN(TensorType losses, LossType(call, inference));
  if (call.Choice("reduction") == "none")
    return inference.AddOutput(std::move(losses));
  SJ_RETURN_IF_ERROR(inference.Require(Fits(losses.NominalBytes()),
                                       "the losses ", losses,
                                       " must be smaller than 2^63 bytes"));
  return inference.AddOutput({.dtype = losses.dtype});
}

class GaussianNllLoss {
 public:
  enum : uint8_t { kInput, kTarget, kVar, kEps, kOperands };

  GaussianNllLoss(const Call& call, Lowering& lowering,
                  std::vector<Operand> inputs, const TensorType& losses)
      : inputs_(std::move(inputs)),
        output_(lowering.output()),
        adds_var_dim_(LacksLastDim(call)),
        mean_(call.Choice("reduction") == "mean"),
        rank_(losses.rank()) {
    for (const Dim& size : losses.shape)
      sizes_.push_back(lowering.AddSize(size));
    std::vector<Operand> aligned = inputs_;
    if (adds_var_dim_) aligned[kVar].type.shape.emplace_back(1);
    const MapFunction function = {
        "common/gaussian_nll.h",
        call.Bool("full") ? "GaussianNll<true>" : "GaussianNll<false>",
        /*cost=*/2};
    const DType wide = inputs_[kEps].type.dtype;
    if (call.Choice("reduction") != "none") {
      sum_.emplace(lowering, function, aligned, wide, losses);
      return;
    }
    Element element = {function, aligned, wide, losses.dtype};
    if (const Operand& var = inputs_[kVar]; !var.is_scalar()) {
      element.checks = {{var, "IsNegative", FaultSource(call.op())}};
    }
    map_.emplace(lowering, element);
  }

  absl::Status operator()(Launch& launch) const {
    std::array<TensorView, kOperands> views;
    for (size_t i = 0; i < views.size(); ++i) views[i] = launch[inputs_[i]];
    const TensorView var = views[kVar];
    DimArray var_sizes;
    DimArray var_strides = var.Strides();
    if (adds_var_dim_) {
      *std::ranges::copy(var.shape(), var_sizes.begin()).out = 1;
      var_strides[views[kVar].rank++] = 0;
      views[kVar].sizes = var_sizes.data();
      if (!var.contiguous()) views[kVar].strides = var_strides.data();
    }
    if (map_) return map_->Run(launch, views);
    DimArray shape;
    for (int d = 0; d < rank_; ++d) shape[d] = launch[sizes_[d]];
    return sum_.value().Run(launch, views, absl::MakeSpan(shape).first(rank_),
                            launch[output_].data, mean_);
  }

 private:
  std::vector<Operand> inputs_;
  Operand output_;
  bool adds_var_dim_;
  bool mean_;
  int rank_;
  std::vector<SizeId> sizes_;  // Of the losses.
  std::optional<Map> map_;
  std::optional<MapSum> sum_;
};

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  Rules already_checked(call.Describe());
  SJ_ASSIGN_OR_RETURN(const TensorType losses, LossType(call, already_checked));
  std::vector<Operand> inputs;
  for (const char* name : {"input", "target", "var", "eps"}) {
    SJ_ASSIGN_OR_RETURN(
        inputs.emplace_back(),
        call.TensorOrScalar(name, Promote(losses.dtype, DType::kF32)));
  }
  return GaussianNllLoss(call, lowering, std::move(inputs), losses);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "gaussian_nll_loss",
      .summary = "The negative log likelihood of target under a normal "
                 "distribution with "
                 "mean input: with v = max(var, eps), (log v + (input - "
                 "target)^2 / v) / 2.",
      .params = {{.name = "input",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes},
                 {.name = "target",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "Broadcasts with input."},
                 {.name = "var",
                  .kind = Kind::kTensorOrScalar,
                  .dtypes = kFloatDTypes,
                  .doc = "A tensor is 0-d, has the shape of input without its "
                         "last dim, or has the "
                         "rank of input and expands to it."},
                 {.name = "full",
                  .kind = Kind::kBool,
                  .fallback = false,
                  .doc = "Adds the constant log(2 pi) / 2."},
                 {.name = "eps", .kind = Kind::kScalar, .fallback = 1e-6},
                 {.name = "reduction",
                  .kind = Kind::kChoice,
                  .choices = {"none", "mean", "sum"},
                  .fallback = std::string("mean"),
                  .doc = "The mean of no losses is NaN."}},
      .result = "The dtype that the tensors promote to. It is 0-d, or with "
                "reduction none has the shape that input and target broadcast "
                "to. On a CPU a sum takes the logarithm of a product of vars, "
                "which adds an absolute error of under 2^-52 for each.",
      .errors =
          "A negative var is a value error, and leaves the output as it was.",
      .example = {{"f32:[1,4]", "f32:[0,1]", "1"}, "f32:2.5"},
      .fault = {kValueError, "var holds $f, but must not be negative"},
      .result_layout = FollowInputs,
      .infer = Infer,
      .lower = Lower,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
