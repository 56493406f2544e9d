#include "plan/lower.h"

#include <map>
#include <utility>

#include "ops/engines/map/map.h"

namespace sj {
namespace {

class GroupLowerer {
 public:
  GroupLowerer(const Program& program, const std::vector<bool>& strided,
               const LoweringOptions& options)
      : program_(program),
        options_(options),
        strided_(program.value_count()),
        is_output_(program.value_count()),
        last_readers_(program.value_count()) {
    for (const Node& node : program.nodes()) {
      for (const ValueId input : node.inputs) last_readers_[input] = &node;
    }
    auto flag = strided.begin();
    for (const ValueId input : program.inputs()) strided_[input] = *flag++;
    for (const Program::Output& output : program.outputs()) {
      strided_[output.value] = *flag++;
      is_output_[output.value] = true;
    }
  }

  absl::StatusOr<LoweredGroup> Lower(const Group& group) {
    const Node& last = group.nodes.back();
    LoweredGroup lowered = {.group = group, .outputs = last.outputs};
    for (const Node& node : group.nodes.first(group.nodes.size() - 1)) {
      const ValueId id = node.result();
      if (is_output_[id] || last_readers_[id] > &last) {
        lowered.outputs.push_back(id);
      }
    }
    if (group.main != nullptr) lowered.inputs = group.main->inputs;
    if (last.op().index_map && group.prologue.empty() &&
        !is_output_[last.result()]) {
      lowered.index_map = last.op().index_map(CallWithLayouts(last),
                                              program_.type(last.result()));
    }
    if (lowered.index_map) {
      strided_[last.result()] =
          strided_[last.inputs.front()] || !lowered.index_map->keeps_contiguity;
    } else {
      SJ_RETURN_IF_ERROR(AddLaunch(lowered));
    }
    return lowered;
  }

 private:
  using Terms = std::map<ValueId, Expression::Term>;

  Operand OperandOf(ValueId id, size_t index) const {
    return {static_cast<int>(index), program_.type(id), strided_[id]};
  }

  Call CallWithLayouts(const Node& node) const {
    Call call = node.call();
    for (const Operand& input : node.call().inputs()) {
      if (strided_[node.inputs[input.index]]) call.MarkStrided(input.index);
    }
    return call;
  }

  // So that an eager call of an operator that is defined as a chain has one
  // kernel for all scalars.
  bool PassesScalars(const Group& group) const {
    // For each node, its result and at most four inputs.
    constexpr size_t kMaxNodes =
        kernel::kMaxChainTensors / kernel::kMaxOperands;
    return !options_.specialize && group.main == nullptr &&
           group.nodes.size() <= kMaxNodes;
  }

  absl::Status AddLaunch(LoweredGroup& lowered) const {
    const Group& group = lowered.group;
    Joined joined;
    Expression start;
    Terms known;
    if (group.main != nullptr) {
      start = Expression::After(program_.type(group.main->result()).dtype);
      known[group.main->result()] = start.result();
    }
    if (!group.prologue.empty()) {
      lowered.computed = group.prologue.back().result();
      Terms terms;
      SJ_ASSIGN_OR_RETURN(joined.prologue,
                          Join(group.prologue, {}, terms, lowered.inputs,
                               /*pass_scalars=*/false));
    }
    if (!group.epilogue.empty()) {
      SJ_ASSIGN_OR_RETURN(joined.epilogue,
                          Join(group.epilogue, start, known, lowered.inputs,
                               PassesScalars(group)));
      for (const ValueId id : absl::MakeSpan(lowered.outputs).subspan(1)) {
        joined.epilogue->Keep(known.at(id));
      }
    }
    std::vector<Operand> outputs;
    outputs.reserve(lowered.outputs.size());
    for (const ValueId id : lowered.outputs) {
      outputs.push_back(OperandOf(id, lowered.inputs.size() + outputs.size()));
    }

    Lowering lowering(options_, std::move(outputs), std::move(joined));
    if (group.main == nullptr) {
      lowered.launcher = Map(lowering, lowering.Epilogue());
    } else {
      const Call call = CallWithLayouts(*group.main);
      SJ_ASSIGN_OR_RETURN(lowered.launcher, call.op().lower(call, lowering));
    }
    lowered.needs = std::move(lowering).TakeNeeds();
    return absl::OkStatus();
  }

  // Turns elementwise nodes into an Expression, and adds the tensors that it
  // reads to `inputs`. `terms` has the values that the expression holds,
  // before and after.
  absl::StatusOr<Expression> Join(absl::Span<const Node> nodes,
                                  Expression expression, Terms& terms,
                                  std::vector<ValueId>& inputs,
                                  bool pass_scalars) const {
    std::map<ValueId, Operand> tensors;
    const auto term_of = [&](ValueId id) {
      if (!terms.contains(id)) {
        terms[id] = expression.Read(tensors[id] = OperandOf(id, inputs.size()));
        inputs.push_back(id);
      }
      return terms[id];
    };
    for (const Node& node : nodes) {
      SJ_ASSIGN_OR_RETURN(const Element element,
                          node.op().element(node.call()));
      std::vector<Expression::Term> arguments;
      arguments.reserve(element.inputs.size());
      for (const Operand& input : element.inputs) {
        if (!input.is_scalar()) {
          arguments.push_back(term_of(node.inputs[input.index]));
        } else {
          arguments.push_back(pass_scalars ? expression.Pass(input)
                                           : expression.Read(input));
        }
      }
      terms[node.result()] = expression.Apply(element, std::move(arguments));
      for (ElementCheck check : element.checks) {
        if (!check.input.is_scalar()) {
          check.input = tensors.at(node.inputs[check.input.index]);
        }
        expression.AddCheck(std::move(check));
      }
    }
    return expression;
  }

  const Program& program_;
  const LoweringOptions& options_;
  std::vector<bool> strided_;  // By value.
  std::vector<bool> is_output_;
  std::vector<const Node*> last_readers_;
};

}  // namespace

absl::StatusOr<std::vector<LoweredGroup>> LowerGroups(
    const Program& program, const std::vector<bool>& strided,
    const LoweringOptions& options) {
  GroupLowerer lowerer(program, strided, options);
  std::vector<LoweredGroup> groups;
  for (const Group& group : GroupsOf(program)) {
    SJ_ASSIGN_OR_RETURN(LoweredGroup lowered, lowerer.Lower(group));
    groups.push_back(std::move(lowered));
  }
  return groups;
}

}  // namespace sj
