#include "graph/program.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

absl::Status CheckRoom(size_t count, absl::string_view what) {
  if (count < Program::kMaxNodes) return absl::OkStatus();
  return Error(kValueError, "a program may have at most ", Program::kMaxNodes,
               " ", what);
}

// A size for a tensor or scalar must fit where the same number would have to.
absl::Status RequireFit(Rules& rules, const std::string& name, const Dim& size,
                        DType dtype) {
  if (KindOf(dtype) != DTypeKind::kInteger || dtype == DType::kI64) {
    return absl::OkStatus();
  }
  const int64_t end = int64_t{1} << TraitsOf(dtype).digits;
  for (const Condition& fits :
       {Le(dtype == DType::kU8 ? 0 : -end, size), Lt(size, end)}) {
    SJ_RETURN_IF_ERROR(
        rules.Require(fits, name, " (", size, ") must fit in ", NameOf(dtype)));
  }
  return absl::OkStatus();
}

}  // namespace

bool Node::MayFault() const {
  if (op().fault.message.empty()) return false;
  // Inference has succeeded with the same element.
  return !op().element || !op().element(call()).value().checks.empty();
}

absl::StatusOr<ValueId> Program::AddInput(absl::string_view type_text) {
  SJ_RETURN_IF_ERROR(CheckRoom(inputs_.size(), "inputs"));
  SJ_ASSIGN_OR_RETURN(TensorType type, ParseTensorType(type_text, symbols_));
  return AddInput(std::move(type));
}

ValueId Program::AddInput(TensorType type) {
  return inputs_.emplace_back(AddValue(std::move(type), Kind::kInput,
                                       inputs_.size(), /*invariant=*/false));
}

absl::StatusOr<Dim> Program::AddSizeInput(absl::string_view declaration) {
  SJ_RETURN_IF_ERROR(CheckRoom(inputs_.size(), "inputs"));
  SJ_ASSIGN_OR_RETURN(Dim symbol, ParseSymbol(declaration, symbols_));
  return sizes_[AddInput({.dtype = DType::kI64})] = std::move(symbol);
}

absl::StatusOr<ValueId> Program::AddConstant(TensorType type,
                                             const std::byte* data) {
  SJ_RETURN_IF_ERROR(CheckRoom(constants_.size(), "constants"));
  if (!IsKnown(type.shape)) {
    return Error(kShapeError,
                 "a constant's sizes must be numbers, unlike those of ",
                 type.ToString());
  }
  const Constant::Given given = {data, static_cast<int>(constants_.size())};
  return AddConstant(std::move(type), Constant{.origin = given});
}

ValueId Program::AddConstant(TensorType type, Constant constant) {
  constant.value = AddValue(std::move(type), Kind::kConstant, constants_.size(),
                            /*invariant=*/true);
  return constants_.emplace_back(std::move(constant)).value;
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
  SJ_ASSIGN_OR_RETURN(std::vector<NamedArgument> named,
                      Call::NameArguments(*op, arguments));

  // A size for a tensor becomes the result of a node of its own.
  std::vector<Node> size_nodes;
  std::vector<NamedArgument> sizes;
  for (size_t i = 0; i < named.size(); ++i) {
    Argument& argument = named[i].value;
    if (op->params[i].kind != Param::Kind::kTensorOrScalar ||
        !std::holds_alternative<Dim>(argument)) {
      continue;
    }
    SJ_ASSIGN_OR_RETURN(const Op* from_size, FindOp("from_size"));
    SJ_ASSIGN_OR_RETURN(Node node, Check(*from_size, {{"", argument}}, {}, {}));
    sizes.push_back(named[i]);
    argument = TensorArgument{static_cast<int>(types.size())};
    types.push_back(node.inferred().outputs.front());
    size_nodes.push_back(std::move(node));
  }
  SJ_ASSIGN_OR_RETURN(Node node, Check(*op, named, types, out_dtype));
  if (!sizes.empty()) {
    Rules rules(node.call().Describe());
    for (const auto& [name, size] : sizes) {
      SJ_RETURN_IF_ERROR(RequireFit(rules, name, std::get<Dim>(size),
                                    node.inferred().outputs.front().dtype));
    }
    std::ranges::move(std::move(rules).TakeGuards(),
                      std::back_inserter(requirements_));
  }
  node.inputs = {tensors.begin(), tensors.end()};
  for (Node& size : size_nodes) {
    node.inputs.push_back(Append(std::move(size)).result());
  }
  return Append(std::move(node)).outputs;
}

absl::StatusOr<Node> Program::Check(const Op& op,
                                    absl::Span<const NamedArgument> arguments,
                                    absl::Span<const TensorType> types,
                                    std::optional<DType> out_dtype) const {
  SJ_ASSIGN_OR_RETURN(Call call,
                      Call::Bind(op, arguments, types, out_dtype, symbols_));
  SJ_ASSIGN_OR_RETURN(Inferred inferred, Inference::Run(call));
  return Node(std::move(call), std::move(inferred));
}

const Node& Program::Append(Node node) {
  const bool invariant =
      std::ranges::all_of(node.inputs,
                          [&](ValueId id) { return is_invariant(id); }) &&
      !node.inferred().measured && !node.call().HasUnknownSize();
  node.outputs.clear();
  for (const TensorType& output : node.inferred().outputs) {
    node.outputs.push_back(
        AddValue(output, Kind::kResult, nodes_.size(), invariant));
  }
  return nodes_.emplace_back(std::move(node));
}

absl::Status Program::AddOutput(ValueId value, std::optional<ValueId> state) {
  SJ_RETURN_IF_ERROR(CheckRoom(outputs_.size(), "outputs"));
  SJ_RETURN_IF_ERROR(CheckValue(value));
  if (state) {
    SJ_RETURN_IF_ERROR(CheckValue(*state));
    const std::string name = absl::StrCat("output ", outputs_.size());
    Value& input = values_[*state];
    if (input.kind != Kind::kInput) {
      return Error(kValueError, name, " can be only an input's memory");
    }
    if (input.is_state) {
      return Error(kValueError, name, " cannot be the memory of input ",
                   input.index, ", since an earlier output is");
    }
    const TensorType& result = type(value);
    if (result.dtype != input.type.dtype ||
        !IsProvedSame(result.shape, input.type.shape)) {
      return Error(result.dtype != input.type.dtype ? kTypeError : kShapeError,
                   name, " is ", result.ToString(),
                   ", so it cannot be the memory of input ", input.index,
                   ", which is ", input.type.ToString(),
                   "; the types must be equal in every run");
    }
    input.is_state = true;
  }
  outputs_.push_back({value, state});
  return absl::OkStatus();
}

absl::Status Program::Require(const Condition& condition,
                              absl::string_view rule, const Dim& left,
                              const Dim& right) {
  SJ_RETURN_IF_ERROR(CheckRoom(requirements_.size(), "rules"));
  Rules rules({"the program", Message("the sizes are ", left, " and ", right)});
  SJ_RETURN_IF_ERROR(rules.Require(condition, rule));
  std::ranges::move(std::move(rules).TakeGuards(),
                    std::back_inserter(requirements_));
  return absl::OkStatus();
}

absl::Status Program::NameMeasuredSize(const std::string& name) {
  const std::optional<Dim>& measured = nodes_.back().inferred().measured;
  if (!measured) return Error(kValueError, "no size here depends on data");
  if (symbols_.emplace(name, *measured).second) return absl::OkStatus();
  return Error(kValueError, "an earlier size is named ", Quote(name));
}

absl::Status Program::CheckValue(ValueId value) const {
  if (value >= 0 && std::cmp_less(value, values_.size()) &&
      !sizes_.contains(value)) {
    return absl::OkStatus();
  }
  return Error(kValueError, "the program has no value ", value);
}

const Node* Program::producer(ValueId value) const {
  const Value& found = values_[value];
  return found.kind == Kind::kResult ? &nodes_[found.index] : nullptr;
}

std::optional<int> Program::constant_index(ValueId value) const {
  if (values_[value].kind != Kind::kConstant) return std::nullopt;
  return values_[value].index;
}

const Dim* Program::size_given_by(ValueId value) const {
  const auto found = sizes_.find(value);
  return found != sizes_.end() ? &found->second : nullptr;
}

ValueId Program::AddValue(TensorType type, Kind kind, size_t index,
                          bool invariant) {
  values_.push_back(
      {std::move(type), kind, static_cast<int>(index), invariant});
  return static_cast<ValueId>(values_.size() - 1);
}

}  // namespace sj
