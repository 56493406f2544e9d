// Makes the groups that have one result each.
//
// A node joins those that read its result if they are all in one prologue or
// epilogue, and the result is proved to have the shape that they compute. So no
// element is computed twice.

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "ops/core/expression.h"
#include "shape/broadcast.h"
#include "templates/common/nest.h"

namespace sj {
namespace {

std::vector<ElementCheck> ChecksOf(const Node& node) {
  if (!node.op().element || !node.MayFault()) return {};
  // Inference has succeeded with the same element.
  return node.op().element(node.call()).value().checks;
}

// Goes from the last node to the first, so that all of a result's readers have
// their places before its own node is given one.
class NodeGrouper {
 public:
  explicit NodeGrouper(const Program& program)
      : program_(program),
        in_input_(ViewsOfInputs(program)),
        values_(program.value_count()) {
    for (const Program::Output& output : program.outputs()) {
      values_[output.value].is_output = true;
    }
  }

  std::vector<NodeList> Run() && {
    for (size_t i = program_.nodes().size(); i-- > 0;) {
      const Node& node = program_.nodes()[i];
      if (!JoinReaders(node)) StartGroup(node);
      const auto is_output = [&](ValueId id) { return values_[id].is_output; };
      if (std::ranges::any_of(node.outputs, is_output)) next_writer_ = &node;
    }
    std::vector<NodeList> groups;
    for (; !drafts_.empty(); drafts_.pop_back()) {
      groups.push_back(drafts_.back().Nodes());
    }
    return groups;
  }

 private:
  struct Draft;

  // A prologue or an epilogue.
  struct Chain {
    Draft* group;
    const Shape* shape = nullptr;
    std::set<ValueId> parameters;
    NodeList reversed;
  };

  struct Draft {
    explicit Draft(const Node& node) : last(&node) {}

    NodeList Nodes() const {
      NodeList nodes(prologue.reversed.rbegin(), prologue.reversed.rend());
      if (main != nullptr) nodes.push_back(main);
      nodes.insert(nodes.end(), epilogue.reversed.rbegin(),
                   epilogue.reversed.rend());
      return nodes;
    }

    const Node* last;
    const Node* main = nullptr;
    // Only a chain by itself can look for bad data before it writes.
    bool has_checks = false;
    Chain prologue = {this};
    Chain epilogue = {this};
  };

  struct Value {
    bool is_output = false;
    // Nothing while it has no reader. Null unless one chain has all of them.
    std::optional<Chain*> readers;
  };

  void NoteReader(ValueId id, Chain* chain) {
    std::optional<Chain*>& readers = values_[id].readers;
    readers = readers.value_or(chain) == chain ? chain : nullptr;
  }

  void StartGroup(const Node& node) {
    Draft& group = drafts_.emplace_back(node);
    if (!node.op().element) return SetMain(node, group);
    group.epilogue.shape = &program_.type(node.result()).shape;
    group.epilogue.parameters = {node.inputs.begin(), node.inputs.end()};
    Extend(node, group.epilogue);
  }

  bool JoinReaders(const Node& node) {
    const ValueId result = node.result();
    Chain* const chain = values_[result].readers.value_or(nullptr);
    if (chain == nullptr || values_[result].is_output ||
        !IsProvedSame(program_.type(result).shape, *chain->shape) ||
        !MayWaitFor(node, *chain->group->last)) {
      return false;
    }
    if (node.op().takes_epilogue && chain->group->main == nullptr &&
        !chain->group->has_checks &&
        HasRoom(&node, chain->parameters, {node.inputs.front()})) {
      SetMain(node, *chain->group);
      return true;
    }
    if (!node.op().element || node.inputs.empty() ||
        chain->reversed.size() == kMaxChainNodes ||
        (chain->group->main != nullptr && !ChecksOf(node).empty())) {
      return false;
    }
    std::set<ValueId> parameters = chain->parameters;
    parameters.erase(result);
    parameters.insert(node.inputs.begin(), node.inputs.end());
    const Draft& group = *chain->group;
    const Chain& other =
        chain == &group.prologue ? group.epilogue : group.prologue;
    if (!HasRoom(group.main, parameters, other.parameters)) return false;
    chain->parameters = std::move(parameters);
    Extend(node, *chain);
    return true;
  }

  // Whether a kernel can take the parameters of both its chains.
  bool HasRoom(const Node* main, const std::set<ValueId>& one,
               const std::set<ValueId>& other) const {
    // The result is one more.
    if (main == nullptr) return one.size() < kernel::kMaxChainTensors;
    // Each has a buffer on a CPU's stack, where wide elements take double.
    int room = main->op().takes_prologue ? kernel::kMaxRowChainTensors
                                         : kernel::kMaxChainTensors;
    for (const std::set<ValueId>* parameters : {&one, &other}) {
      for (const ValueId id : *parameters) {
        room -= SizeOf(program_.type(id).dtype) > 4 ? 2 : 1;
      }
    }
    return room >= 0;
  }

  bool MayWaitFor(const Node& node, const Node& last) const {
    return next_writer_ == nullptr || next_writer_ >= &last ||
           std::ranges::none_of(node.inputs,
                                [&](ValueId id) { return in_input_[id]; });
  }

  void Extend(const Node& node, Chain& chain) {
    chain.reversed.push_back(&node);
    for (const ValueId id : node.inputs) NoteReader(id, &chain);
    for (const ElementCheck& check : ChecksOf(node)) {
      chain.group->has_checks = true;
      // What is checked must be in memory.
      if (check.input.is_scalar()) continue;
      NoteReader(node.inputs[check.input.index], nullptr);
    }
  }

  void SetMain(const Node& node, Draft& group) {
    group.main = &node;
    // A view has a kernel only if it is an output.
    const bool launches =
        !node.op().index_map || values_[node.result()].is_output;
    for (const Operand& input : node.call().inputs()) {
      const ValueId id = node.inputs[input.index];
      const bool through_prologue =
          launches && &input == node.call().PrologueInput();
      NoteReader(id, through_prologue ? &group.prologue : nullptr);
      if (!through_prologue) continue;
      group.prologue.shape = &input.type.shape;
      group.prologue.parameters = {id};
    }
  }

  const Program& program_;
  const std::vector<bool> in_input_;
  std::vector<Value> values_;
  std::deque<Draft> drafts_;
  // The nearest later node that writes one of the program's outputs.
  const Node* next_writer_ = nullptr;
};

}  // namespace

std::vector<bool> ViewsOfInputs(const Program& program) {
  std::vector<bool> views(program.value_count());
  for (const ValueId input : program.inputs()) views[input] = true;
  for (const Node& node : program.nodes()) {
    if (node.op().index_map) views[node.result()] = views[node.inputs.front()];
  }
  return views;
}

std::vector<NodeList> GroupNodes(const Program& program) {
  return NodeGrouper(program).Run();
}

}  // namespace sj
