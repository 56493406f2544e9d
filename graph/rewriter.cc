#include "graph/rewriter.h"

#include <algorithm>

#include "shape/broadcast.h"

namespace sj {

// A value that is not mapped yet stands for value 0, so that work after a
// mistake stays in bounds.
Rewriter::Rewriter(const Program& source)
    : source_(source),
      map_(source.value_count()),
      replaced_outputs_(source.outputs().size()) {
  result_.symbols_ = source.symbols_;
  result_.values_.reserve(source.value_count());
  result_.nodes_.reserve(source.nodes().size());
  for (const ValueId input : source.inputs()) {
    map_[input] = result_.AddInput(source.type(input));
    if (const Dim* size = source.size_given_by(input)) {
      result_.sizes_[map_[input]] = *size;
    }
  }
  for (const Constant& constant : source.constants()) {
    map_[constant.value] = AddConstant(source.type(constant.value), constant);
  }
}

std::vector<ValueId> Rewriter::InputsOf(const Node& source_node) const {
  std::vector<ValueId> inputs = source_node.inputs;
  for (ValueId& input : inputs) input = map_[input];
  return inputs;
}

void Rewriter::Keep(const Node& source_node, bool joins_next) {
  Node node = source_node;
  for (ValueId& input : node.inputs) input = map_[input];
  node.joins_next = joins_next;
  const Node& kept = result_.Append(std::move(node));
  for (size_t i = 0; i < kept.outputs.size(); ++i) {
    map_[source_node.outputs[i]] = kept.outputs[i];
  }
}

void Rewriter::Replace(ValueId source_value, ValueId value) {
  if (!status_.ok()) return;
  const TensorType& before = source_.type(source_value);
  if (!IsProvedSame(before, result_.type(value))) {
    status_ = Error(kInternalError, "it replaced ", before.ToString(), " by ",
                    result_.type(value).ToString());
  }
  map_[source_value] = value;
}

void Rewriter::ReplaceOutput(size_t index, ValueId value) {
  replaced_outputs_[index] = value;
}

ValueId Rewriter::Add(absl::string_view op_name,
                      absl::Span<const ValueId> tensors,
                      std::vector<NamedArgument> attributes) {
  const absl::StatusOr<const Op*> op = FindAnyOp(op_name);
  status_.Update(op.status());
  if (!op.ok()) return 0;
  const auto count = static_cast<int>(tensors.size());
  if ((*op)->params.front().kind == Param::Kind::kTensorList) {
    attributes.push_back({"", TensorList{0, count}});
  } else {
    for (int i = 0; i < count; ++i)
      attributes.push_back({"", TensorArgument{i}});
  }
  return AddCall(**op, attributes, tensors);
}

ValueId Rewriter::AddCall(const Op& op,
                          absl::Span<const NamedArgument> arguments,
                          absl::Span<const ValueId> tensors) {
  if (!status_.ok()) return 0;
  std::vector<TensorType> types;
  types.reserve(tensors.size());
  for (const ValueId value : tensors) types.push_back(result_.type(value));
  absl::StatusOr<Node> node = result_.Check(op, arguments, types, {});
  if (!node.ok()) {
    status_ = node.status();
    return 0;
  }
  node->inputs = {tensors.begin(), tensors.end()};
  return result_.Append(*std::move(node)).result();
}

absl::StatusOr<Program> Rewriter::Finish() && {
  SJ_RETURN_IF_ERROR(status_);
  for (const auto& [value, state] : source_.outputs()) {
    SJ_RETURN_IF_ERROR(result_.AddOutput(
        replaced_outputs_[result_.outputs().size()].value_or(map_[value]),
        state ? std::optional(map_[*state]) : std::nullopt));
  }
  return std::move(result_);
}

absl::StatusOr<Program> Rewriter::FinishWithoutDeadNodes() && {
  SJ_ASSIGN_OR_RETURN(const Program whole, std::move(*this).Finish());
  return RemoveDeadNodes(whole);
}

absl::StatusOr<Program> RemoveDeadNodes(const Program& program) {
  std::vector<bool> needed(program.value_count());
  for (const Program::Output& output : program.outputs()) {
    needed[output.value] = true;
  }
  std::vector<const Node*> live;
  for (size_t i = program.nodes().size(); i-- > 0;) {
    const Node& node = program.nodes()[i];
    if (std::ranges::none_of(node.outputs,
                             [&](ValueId id) { return needed[id]; }) &&
        !node.inferred().measured && !node.MayFault()) {
      continue;
    }
    live.push_back(&node);
    for (const ValueId input : node.inputs) needed[input] = true;
  }
  Rewriter rewriter(program);
  for (; !live.empty(); live.pop_back()) rewriter.Keep(*live.back());
  return std::move(rewriter).Finish();
}

}  // namespace sj
