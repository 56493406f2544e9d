#include "plan/lower.h"

#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/engines/map/map.h"

namespace sj {
namespace {

// Turns elementwise nodes into an Expression, and adds the tensors that it
// reads to `inputs`. `terms` has the values that the expression holds already.
absl::StatusOr<Expression> Join(const Group::Nodes& nodes,
                                Expression expression,
                                std::map<ValueId, Expression::Term> terms,
                                OperandOf operand_of,
                                std::vector<ValueId>& inputs) {
  std::map<ValueId, Operand> tensors;
  const auto term_of = [&](ValueId id) {
    if (!terms.contains(id)) {
      Operand& tensor = tensors[id] = operand_of(id);
      tensor.index = static_cast<int>(inputs.size());
      inputs.push_back(id);
      terms[id] = expression.Read(tensor);
    }
    return terms[id];
  };
  for (const Program::Node* node : nodes) {
    SJ_ASSIGN_OR_RETURN(const Element element,
                        node->call.op().element(node->call));
    std::vector<Expression::Term> arguments;
    arguments.reserve(element.inputs.size());
    for (const Operand& input : element.inputs) {
      arguments.push_back(input.is_scalar()
                              ? expression.Read(input)
                              : term_of(node->inputs[input.index]));
    }
    terms[node->outputs.front()] = expression.Apply(element, arguments);
    for (ElementCheck check : element.checks) {
      if (!check.input.is_scalar()) {
        check.input = tensors.at(node->inputs[check.input.index]);
      }
      expression.AddCheck(std::move(check));
    }
  }
  return expression;
}

std::string NamesOf(absl::Span<const Program::Node* const> nodes) {
  return absl::StrJoin(nodes, ", ",
                       [](std::string* out, const Program::Node* node) {
                         *out += node->call.op().name;
                       });
}

}  // namespace

Call CallWithLayouts(const Program::Node& node, OperandOf operand_of) {
  Call call = node.call;
  for (const Operand& input : node.call.inputs()) {
    const Operand known = operand_of(node.inputs[input.index]);
    if (known.strided) call.MarkStrided(input.index);
    if (known.constant) call.MarkConstant(input.index);
  }
  return call;
}

absl::StatusOr<LoweredGroup> Lower(const Group& group, OperandOf operand_of,
                                   const LoweringOptions& options) {
  LoweredGroup lowered = {.is_fused = !group.prologue.empty() ||
                                      !group.epilogue.empty()};
  Joined joined;
  Expression start;
  std::map<ValueId, Expression::Term> known;
  if (group.main != nullptr) {
    lowered.inputs = group.main->inputs;
    start = Expression::After(group.main->inferred.outputs.front().dtype);
    known[group.main->outputs.front()] = start.result();
  }
  if (!group.prologue.empty()) {
    lowered.computed = group.prologue.back()->outputs.front();
    SJ_ASSIGN_OR_RETURN(joined.prologue, Join(group.prologue, {}, {},
                                              operand_of, lowered.inputs));
  }
  if (!group.epilogue.empty()) {
    SJ_ASSIGN_OR_RETURN(joined.epilogue, Join(group.epilogue, start, known,
                                              operand_of, lowered.inputs));
  }
  std::vector<Operand> outputs;
  for (const ValueId id : group.last().outputs) {
    const auto index = static_cast<int>(lowered.inputs.size() + outputs.size());
    outputs.emplace_back(operand_of(id)).index = index;
  }

  Lowering lowering(options, std::move(outputs), std::move(joined));
  if (group.main == nullptr) {
    lowered.launcher = Map(lowering, lowering.Epilogue());
  } else {
    const Call call = CallWithLayouts(*group.main, operand_of);
    SJ_ASSIGN_OR_RETURN(lowered.launcher, call.op().lower(call, lowering));
  }
  lowered.needs = std::move(lowering).TakeNeeds();
  return lowered;
}

std::string Describe(const Group& group) {
  absl::Span<const Program::Node* const> after = group.epilogue;
  const Call& call = (group.main != nullptr ? group.main : after.front())->call;
  if (group.main == nullptr) after.remove_prefix(1);
  return absl::StrCat(NamesOf(group.prologue),
                      group.prologue.empty() ? "" : " -> ", call.op().name, "(",
                      call.Describe().operands.Render(), ")",
                      after.empty() ? "" : " -> ", NamesOf(after));
}

}  // namespace sj
