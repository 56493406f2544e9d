#include "ops/elementwise/table.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "ops/core/inference.h"
#include "ops/engines/map/map.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

using ElementwiseRule = ElementwiseRow::Rule;

// Whether the call has weak tensors, and no others.
bool IsAllWeak(const Call& call) {
  const auto is_weak = [](const Operand& input) { return input.type.weak; };
  return !call.inputs().empty() && std::ranges::all_of(call.inputs(), is_weak);
}

// Null for a scalar, or a tensor that promotes as one.
const Operand* FindStrongTensor(const Call& call, const std::string& name) {
  const Operand* tensor = call.FindTensor(name);
  return tensor != nullptr && !tensor->type.weak ? tensor : nullptr;
}

absl::Status InferElementwise(const Call& call, Inference& inference) {
  SJ_ASSIGN_OR_RETURN(const Element element, call.op().element(call));
  const DType result = element.result_dtype;
  const DType output = call.out_dtype().value_or(result);
  if (KindOf(output) < KindOf(result)) {
    return inference.Refuse(kTypeError, "out (", NameOf(output),
                            ") cannot hold the result (", NameOf(result), ")");
  }
  // An operator that is told its dtype gives just that.
  const auto names_dtype = [&](const Param& param) {
    return param.kind == Param::Kind::kDType && call.Has(param.name);
  };
  if (IsAllWeak(call) && std::ranges::none_of(call.op().params, names_dtype)) {
    return inference.AddWeakOutput(output);
  }
  Shape shape;
  std::string earlier;  // The names of what `shape` comes from.
  for (const Param& param : call.op().params) {
    const absl::Span<const Operand> tensors = call.Tensors(param.name);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const std::string name = param.kind == Param::Kind::kTensorList
                                   ? absl::StrCat(param.name, "[", i, "]")
                                   : param.name;
      SJ_ASSIGN_OR_RETURN(shape, Broadcast(inference, earlier, shape, name,
                                           tensors[i].type.shape));
      absl::StrAppend(&earlier, earlier.empty() ? "" : " with ", name);
    }
  }
  return inference.AddOutput({output, std::move(shape)});
}

absl::StatusOr<Launcher> LowerElementwise(const Call& call,
                                          Lowering& lowering) {
  SJ_ASSIGN_OR_RETURN(const Element element, call.op().element(call));
  return Map(lowering, element);
}

// A scalar counts only if its kind outranks that of every tensor.
DType PromoteInputs(const ElementwiseRow& row, const Call& call) {
  std::optional<DType> tensors;
  DType scalars = DType::kBool;
  for (const std::string& name : row.inputs) {
    if (const Operand* tensor = FindStrongTensor(call, name)) {
      tensors = Promote(tensors.value_or(DType::kBool), tensor->type.dtype);
    } else if (const Operand* weak = call.FindTensor(name)) {
      const DType dtype = weak->type.dtype;
      scalars =
          Promote(scalars, kFloatDTypes.Contains(dtype) ? DType::kF32 : dtype);
    } else {
      scalars = Promote(scalars, ScalarDType(call[name]));
    }
  }
  // With no tensor to follow, a float keeps all its digits.
  if (!tensors) {
    const bool is_float =
        scalars == DType::kF32 ||
        (row.rule == ElementwiseRule::kFloat && IsAllWeak(call));
    return is_float ? DType::kF64 : scalars;
  }
  return KindOf(*tensors) >= KindOf(scalars) ? *tensors : scalars;
}

DType ResultDType(ElementwiseRule rule, DType promoted) {
  if (rule == ElementwiseRule::kComparison || rule == ElementwiseRule::kLogical)
    return DType::kBool;
  return rule == ElementwiseRule::kFloat && !kFloatDTypes.Contains(promoted)
             ? DType::kF32
             : promoted;
}

DType OperandDType(const ElementwiseRow& row, const Call& call,
                   DType promoted) {
  const DType result = ResultDType(row.rule, promoted);
  if (row.rule == ElementwiseRule::kComparison) {
    // An integer that the tensors' dtype cannot hold still compares as itself.
    const auto too_large = [&](const std::string& name) {
      const Operand* tensor = call.FindTensor(name);
      if (tensor == nullptr) return !call.TensorOrScalar(name, promoted).ok();
      return tensor->type.dtype == DType::kI64 &&
             !kFloatDTypes.Contains(promoted);
    };
    return std::ranges::any_of(row.inputs, too_large) ? DType::kI64 : promoted;
  }
  const auto is_scalar = [&](const std::string& name) {
    return FindStrongTensor(call, name) == nullptr;
  };
  const bool keeps_scalar = row.rule != ElementwiseRule::kPromoted &&
                            kFloatDTypes.Contains(result) &&
                            std::ranges::any_of(row.inputs, is_scalar);
  return keeps_scalar ? Promote(result, DType::kF32) : result;
}

std::string DescribeResult(const ElementwiseRow& row) {
  const std::string shape = row.inputs.size() == 1
                                ? "The shape of input. "
                                : "The shape that the inputs broadcast to. ";
  if (ResultDType(row.rule, DType::kF32) == DType::kBool) {
    return shape +
           "The dtype is bool; an output of another dtype receives 0 or 1.";
  }
  std::string dtype = row.inputs.size() == 1
                          ? "The dtype is that of input"
                          : "The dtype is the one that they promote to";
  if (row.rule == ElementwiseRule::kFloat) {
    dtype += ", or f32 if that is not a float";
  } else if (!std::ranges::all_of(
                 kDTypes, std::bind_front(&DTypeSet::Contains, row.dtypes))) {
    dtype += ", which must be one of " + row.dtypes.ToString();
  }
  return shape + dtype +
         "; an output may have another of the same kind or a higher one.";
}

}  // namespace

Op CompleteElementwise(Op op) {
  op.result_layout = FollowInputs;
  op.infer = InferElementwise;
  op.lower = LowerElementwise;
  return op;
}

absl::StatusOr<Element> ElementwiseRow::ElementOf(const Call& call) const {
  const DType promoted = PromoteInputs(*this, call);
  if (!dtypes.Contains(promoted)) {
    return Error(kTypeError, call.Describe().Explain(Message(
                                 "the inputs promote to ", NameOf(promoted),
                                 ", which is not one of ", dtypes.ToString())));
  }
  Element element = {.function = function,
                     .operand_dtype = OperandDType(*this, call, promoted),
                     .result_dtype = ResultDType(rule, promoted)};
  for (const std::string& input : inputs) {
    SJ_ASSIGN_OR_RETURN(element.inputs.emplace_back(),
                        call.TensorOrScalar(input, element.operand_dtype));
  }
  return element;
}

Op ElementwiseRow::MakeOp() const {
  const bool is_unary = inputs.size() == 1;
  Op op = {.name = name,
           .summary = summary,
           .result = DescribeResult(*this),
           .example = example};
  if (!is_unary && ResultDType(rule, DType::kF32) != DType::kBool) {
    op.errors = "A scalar that does not fit an integer dtype is a value error.";
  }
  for (const std::string& input : inputs) {
    // A bool promotes to whatever it meets.
    op.params.push_back(
        {.name = input,
         .kind = Param::Kind::kTensorOrScalar,
         .dtypes = is_unary ? dtypes : dtypes | DTypeSet{DType::kBool}});
  }
  op.params.insert(op.params.end(), attributes.begin(), attributes.end());
  op.element = [row = *this](const Call& call) {
    return row.choose != nullptr ? row.choose(row, call) : row.ElementOf(call);
  };
  return CompleteElementwise(std::move(op));
}

std::vector<Op> MakeOps(const std::vector<ElementwiseRow>& rows) {
  std::vector<Op> ops(rows.size());
  std::ranges::transform(rows, ops.begin(), &ElementwiseRow::MakeOp);
  return ops;
}

}  // namespace sj
