#include "graph/passes/fuse.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <utility>

#include "ops/core/expression.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// Bounds the time that one kernel takes to compile.
constexpr size_t kMaxChainNodes = 32;

std::vector<ElementCheck> ChecksOf(const Program::Node& node) {
  const Op& op = node.call.op();
  if (!op.element || op.fault.message.empty()) return {};
  // Inference has succeeded with the same element.
  return op.element(node.call).value().checks;
}

// Goes from the last node to the first, so that all of a result's readers have
// their places before its own node is given one.
class Fuser {
 public:
  explicit Fuser(const Program& program)
      : program_(program), values_(program.value_count()) {
    for (const ValueId id : program.inputs()) values_[id].is_input = true;
    for (const ValueId id : program.outputs()) values_[id].is_output = true;
  }

  std::vector<Group> Run() && {
    for (size_t i = program_.nodes().size(); i-- > 0;) {
      const Program::Node& node = program_.nodes()[i];
      if (!JoinReaders(node)) StartGroup(node);
      const auto is_output = [&](ValueId id) { return values_[id].is_output; };
      if (std::ranges::any_of(node.outputs, is_output)) next_writer_ = &node;
    }
    std::vector<Group> groups;
    for (; !drafts_.empty(); drafts_.pop_back()) {
      groups.push_back(drafts_.back().Finish());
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
    Group::Nodes reversed;
  };

  struct Draft {
    explicit Draft(const Program::Node& node) : last(&node) {}

    Group Finish() const {
      if (main == nullptr && epilogue.reversed.size() == 1)
        return {.main = last};
      return {{prologue.reversed.rbegin(), prologue.reversed.rend()},
              main,
              {epilogue.reversed.rbegin(), epilogue.reversed.rend()}};
    }

    const Program::Node* last;
    const Program::Node* main = nullptr;
    // Only a chain by itself can look for bad data before it writes.
    bool has_checks = false;
    Chain prologue = {this};
    Chain epilogue = {this};
  };

  struct Value {
    bool is_input = false;
    bool is_output = false;
    // Nothing while it has no reader. Null unless one chain has all of them.
    std::optional<Chain*> readers;
  };

  void NoteReader(ValueId id, Chain* chain) {
    std::optional<Chain*>& readers = values_[id].readers;
    readers = readers.value_or(chain) == chain ? chain : nullptr;
  }

  void StartGroup(const Program::Node& node) {
    Draft& group = drafts_.emplace_back(node);
    if (!node.call.op().element) return SetMain(node, group);
    group.epilogue.shape = &program_.type(node.outputs.front()).shape;
    group.epilogue.parameters = {node.inputs.begin(), node.inputs.end()};
    Extend(node, group.epilogue);
  }

  bool JoinReaders(const Program::Node& node) {
    const ValueId result = node.outputs.front();
    Chain* const chain = values_[result].readers.value_or(nullptr);
    if (chain == nullptr || values_[result].is_output ||
        !IsProvedSame(program_.type(result).shape, *chain->shape) ||
        !MayWaitFor(node, *chain->group->last)) {
      return false;
    }
    if (node.call.op().takes_epilogue && chain->group->main == nullptr &&
        !chain->group->has_checks) {
      SetMain(node, *chain->group);
      return true;
    }
    if (!node.call.op().element || node.inputs.empty() ||
        chain->reversed.size() == kMaxChainNodes ||
        (chain->group->main != nullptr && !ChecksOf(node).empty())) {
      return false;
    }
    std::set<ValueId> parameters = chain->parameters;
    parameters.erase(result);
    parameters.insert(node.inputs.begin(), node.inputs.end());
    if (parameters.size() > Expression::kMaxParameters) return false;
    chain->parameters = std::move(parameters);
    Extend(node, *chain);
    return true;
  }

  // An output may take an input's memory once that has been read, so the
  // reading must not move past the writing.
  bool MayWaitFor(const Program::Node& node, const Program::Node& last) const {
    return next_writer_ == nullptr || next_writer_ >= &last ||
           std::ranges::none_of(
               node.inputs, [&](ValueId id) { return values_[id].is_input; });
  }

  void Extend(const Program::Node& node, Chain& chain) {
    chain.reversed.push_back(&node);
    for (const ValueId id : node.inputs) NoteReader(id, &chain);
    for (const ElementCheck& check : ChecksOf(node)) {
      chain.group->has_checks = true;
      // What is checked must be in memory.
      if (check.input.is_scalar()) continue;
      NoteReader(node.inputs[check.input.index], nullptr);
    }
  }

  void SetMain(const Program::Node& node, Draft& group) {
    group.main = &node;
    for (const Operand& input : node.call.inputs()) {
      const ValueId id = node.inputs[input.index];
      const bool through_prologue = &input == node.call.PrologueInput();
      NoteReader(id, through_prologue ? &group.prologue : nullptr);
      if (!through_prologue) continue;
      group.prologue.shape = &input.type.shape;
      group.prologue.parameters = {id};
    }
  }

  const Program& program_;
  std::vector<Value> values_;
  std::deque<Draft> drafts_;
  // The nearest later node that writes one of the program's outputs.
  const Program::Node* next_writer_ = nullptr;
};

}  // namespace

std::vector<Group> KeepApart(const Program& program) {
  std::vector<Group> groups;
  groups.reserve(program.nodes().size());
  for (const Program::Node& node : program.nodes()) {
    groups.push_back({.main = &node});
  }
  return groups;
}

std::vector<Group> Fuse(const Program& program) { return Fuser(program).Run(); }

}  // namespace sj
