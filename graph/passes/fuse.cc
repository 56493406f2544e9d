// Puts nodes in groups that share their kernels.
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

#include "graph/passes/passes.h"
#include "graph/rewriter.h"
#include "ops/core/expression.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// Bounds the time that one kernel takes to compile.
constexpr size_t kMaxChainNodes = 32;

std::vector<ElementCheck> ChecksOf(const Node& node) {
  if (!node.op().element || !node.MayFault()) return {};
  // Inference has succeeded with the same element.
  return node.op().element(node.call()).value().checks;
}

// Goes from the last node to the first, so that all of a result's readers have
// their places before its own node is given one.
class Fuser {
 public:
  explicit Fuser(const Program& program)
      : program_(program), values_(program.value_count()) {
    for (const Program::Output& output : program.outputs()) {
      values_[output.value].is_output = true;
    }
  }

  absl::StatusOr<Program> Run() && {
    for (size_t i = program_.nodes().size(); i-- > 0;) {
      const Node& node = program_.nodes()[i];
      if (!JoinReaders(node)) StartGroup(node);
      const auto is_output = [&](ValueId id) { return values_[id].is_output; };
      if (std::ranges::any_of(node.outputs, is_output)) next_writer_ = &node;
    }
    Rewriter rewriter(program_);
    for (; !drafts_.empty(); drafts_.pop_back()) {
      const Draft& group = drafts_.back();
      for (const Node* node : group.Nodes()) {
        rewriter.Keep(*node, /*joins_next=*/node != group.last);
      }
    }
    return std::move(rewriter).Finish();
  }

 private:
  struct Draft;

  // A prologue or an epilogue.
  struct Chain {
    Draft* group;
    const Shape* shape = nullptr;
    std::set<ValueId> parameters;
    std::vector<const Node*> reversed;
  };

  struct Draft {
    explicit Draft(const Node& node) : last(&node) {}

    std::vector<const Node*> Nodes() const {
      std::vector<const Node*> nodes(prologue.reversed.rbegin(),
                                     prologue.reversed.rend());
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
        !chain->group->has_checks) {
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
    if (parameters.size() > Expression::kMaxParameters) return false;
    chain->parameters = std::move(parameters);
    Extend(node, *chain);
    return true;
  }

  // An output may take an input's memory once that has been read, so the
  // reading must not move past the writing.
  bool MayWaitFor(const Node& node, const Node& last) const {
    return next_writer_ == nullptr || next_writer_ >= &last ||
           std::ranges::none_of(
               node.inputs, [&](ValueId id) { return program_.is_input(id); });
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
    for (const Operand& input : node.call().inputs()) {
      const ValueId id = node.inputs[input.index];
      const bool through_prologue = &input == node.call().PrologueInput();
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
  const Node* next_writer_ = nullptr;
};

}  // namespace

absl::StatusOr<Program> Fuse(const Program& program) {
  return Fuser(program).Run();
}

}  // namespace sj
