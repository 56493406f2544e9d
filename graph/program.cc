#include "graph/program.h"

#include <algorithm>
#include <utility>

namespace sj {
namespace {

absl::Status CheckRoom(size_t count, absl::string_view what) {
  if (count < Program::kMaxNodes) return absl::OkStatus();
  return Error(kValueError, "a program may have at most ", Program::kMaxNodes,
               " ", what);
}

}  // namespace

absl::StatusOr<ValueId> Program::AddInput(absl::string_view type_text) {
  SJ_RETURN_IF_ERROR(CheckRoom(inputs_.size(), "inputs"));
  SJ_ASSIGN_OR_RETURN(TensorType type, ParseTensorType(type_text, symbols_));
  return AddInput(std::move(type));
}

ValueId Program::AddInput(TensorType type) {
  return inputs_.emplace_back(AddValue(std::move(type)));
}

absl::StatusOr<ValueId> Program::AddConstant(TensorType type,
                                             const std::byte* data) {
  SJ_RETURN_IF_ERROR(CheckRoom(constants_.size(), "constants"));
  if (!std::ranges::all_of(type.shape, [](const Dim& dim) {
        return dim.constant().has_value();
      })) {
    return Error(kShapeError,
                 "a constant's sizes must be numbers, unlike those of ",
                 type.ToString());
  }
  constants_.push_back({AddValue(std::move(type)), data});
  return constants_.back().value;
}

absl::StatusOr<std::vector<ValueId>> Program::AddCall(
    absl::string_view op_name, absl::Span<const NamedArgument> arguments,
    absl::Span<const ValueId> tensors, std::optional<DType> out_dtype) {
  SJ_RETURN_IF_ERROR(CheckRoom(nodes_.size(), "nodes"));
  SJ_ASSIGN_OR_RETURN(const Op* op, FindOp(op_name));
  std::vector<TensorType> types;
  for (const ValueId value : tensors) {
    SJ_RETURN_IF_ERROR(Annotate(op_name, CheckValue(value)));
    types.push_back(type(value));
  }
  SJ_ASSIGN_OR_RETURN(Call call,
                      Call::Bind(*op, arguments, types, out_dtype, symbols_));
  SJ_ASSIGN_OR_RETURN(Inferred inferred, Inference::Run(call));
  std::vector<ValueId> results;
  for (const TensorType& output : inferred.outputs) {
    possible_outputs_.insert(results.emplace_back(AddValue(output)));
  }
  nodes_.push_back({std::move(call),
                    std::move(inferred),
                    {tensors.begin(), tensors.end()},
                    results});
  return results;
}

absl::Status Program::AddOutput(ValueId value) {
  SJ_RETURN_IF_ERROR(CheckValue(value));
  if (!possible_outputs_.contains(value)) {
    return Error(
        kValueError, "output ", outputs_.size(),
        " is an input, a constant or already an output; each output must be a "
        "different result of an operator");
  }
  outputs_.push_back(value);
  possible_outputs_.erase(value);
  return absl::OkStatus();
}

absl::Status Program::CheckValue(ValueId value) const {
  if (value >= 0 && std::cmp_less(value, types_.size()))
    return absl::OkStatus();
  return Error(kValueError, "the program has no value ", value);
}

ValueId Program::AddValue(TensorType type) {
  types_.push_back(std::move(type));
  return static_cast<ValueId>(types_.size() - 1);
}

}  // namespace sj
