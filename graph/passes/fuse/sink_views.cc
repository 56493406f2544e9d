// Moves a view to the leaves of the elementwise nodes before it, if they can
// then share a kernel with what comes after: relu(transpose(add(x, y))) becomes
// relu(add(transpose(x), transpose(y))).
//
// That kernel may be a chain, a prologue, or the copy that a view needs if it
// is an output or merges strided dims.

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "graph/uses.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// To read more whole tensors across their rows costs more than a second kernel.
constexpr size_t kMaxTurnedTensors = 3;

// For each value, whether it is likely to come from an epilogue, which has no
// better place to go.
std::vector<bool> ResultsOfEpilogues(const Program& program, const Uses& uses) {
  std::vector<bool> results(program.value_count());
  for (const Node& node : program.nodes()) {
    const auto continues = [&](ValueId id) {
      return results[id] && uses.SoleReader(id) != nullptr &&
             IsProvedSame(program.type(id).shape,
                          program.type(node.result()).shape);
    };
    results[node.result()] =
        node.op().takes_epilogue ||
        (node.op().element && std::ranges::any_of(node.inputs, continues));
  }
  return results;
}

// Goes from the last node to the first, as GroupNodes will.
class ViewSinker {
 public:
  ViewSinker(const Program& program, const std::vector<bool>& strided)
      : program_(program),
        uses_(program),
        router_(program, strided),
        in_epilogue_(ResultsOfEpilogues(program, uses_)),
        wanted_(program.value_count()) {}

  Moves Run() && {
    for (size_t i = program_.nodes().size(); i-- > 0;) {
      Visit(program_.nodes()[i]);
    }
    Moves moves;
    for (; !steps_.empty(); steps_.pop_back()) {
      auto& [node, frame, move] = steps_.back();
      const auto source = moves.find(program_.producer(node->inputs.front()));
      const bool is_needed =
          node->op().element || (source != moves.end() && !source->second.exit);
      if (is_needed && (frame->turn == nullptr ||
                        frame->turn->turned.size() <= kMaxTurnedTensors)) {
        moves.emplace(node, std::move(move));
      }
    }
    return moves;
  }

 private:
  // The shape in which some nodes of a kernel compute their results.
  struct Frame {
    const Shape* shape;
    std::vector<ViewChange> changes;  // From that to the kernel's own shape.
    Frame* root = this;               // The frame with no changes.
    size_t nodes = 0;                 // In the root: all of the kernel's.
    bool repeats = false;             // Whether an element is used many times.
    // The first frame from the root on that moves the last dim, and in that the
    // whole tensors that are read through it.
    Frame* turn = nullptr;
    std::set<ValueId> turned;
  };

  struct Step {
    const Node* node;
    const Frame* frame;
    Move move;
  };

  Frame* NewFrame(ValueId value) {
    Frame& frame = frames_.emplace_back();
    frame.shape = &program_.type(value).shape;
    return &frame;
  }

  void Want(ValueId id, Frame* frame) {
    wanted_[id] = wanted_[id].value_or(frame) == frame ? frame : nullptr;
  }

  bool Fills(ValueId id, const Frame& frame) const {
    return IsProvedSame(program_.type(id).shape, *frame.shape);
  }

  void Visit(const Node& node) {
    const ValueId result = node.result();
    Frame* frame = wanted_[result].value_or(nullptr);
    if (frame != nullptr &&
        (uses_.is_output(result) || !Fills(result, *frame))) {
      frame = nullptr;
    }
    if (node.op().element) {
      if (frame == nullptr || !Join(node, *frame)) frame = NewFrame(result);
      ++frame->root->nodes;
      for (const ValueId id : node.inputs) Want(id, frame);
    } else if (auto change = ViewChange::Of(program_, node)) {
      Want(node.inputs.front(), FrameBefore(node, *std::move(change), frame));
    } else {
      for (const Operand& input : node.call().inputs()) {
        const ValueId id = node.inputs[input.index];
        Want(id,
             &input == node.call().PrologueInput() ? NewFrame(id) : nullptr);
      }
    }
  }

  Frame* FrameBefore(const Node& view, ViewChange change, Frame* after) {
    const ValueId input = view.inputs.front();
    if (router_.Copies(view)) return NewFrame(input);
    if (uses_.is_output(view.result())) after = NewFrame(view.result());
    if (after == nullptr || after->changes.size() == kMaxViewsPassed) {
      return nullptr;
    }
    Frame* const frame = NewFrame(input);
    frame->root = after->root;
    frame->repeats = after->repeats ||
                     (change.kind == ViewChange::Kind::kExpand &&
                      !Eq(Product(change.from), Product(change.to)).IsProved());
    frame->turn =
        after->turn == nullptr && change.Turns() ? frame : after->turn;
    frame->changes = after->changes;
    frame->changes.insert(frame->changes.begin(), std::move(change));
    Move move;
    if (after == after->root) move.exit.emplace();
    AddStep(view, *frame, std::move(move));
    return frame;
  }

  // Whether computing it again takes no longer than reading it back would.
  bool IsFreeToRepeat(const Node& node) const {
    // Inference has succeeded with the same element.
    const Element element = node.op().element(node.call()).value();
    return element.function.cost == 1 &&
           SizeOf(element.operand_dtype) <= SizeOf(element.result_dtype) &&
           std::ranges::none_of(node.inputs, [&](ValueId id) {
             const Node* const producer = program_.producer(id);
             return producer != nullptr && producer->op().element &&
                    program_.type(id).rank() > 0;
           });
  }

  bool Join(const Node& node, Frame& frame) {
    if (frame.root->nodes == kMaxChainNodes) return false;
    if (frame.changes.empty()) return true;
    if (!IsMovable(program_, node) || in_epilogue_[node.result()] ||
        (frame.repeats && !IsFreeToRepeat(node))) {
      return false;
    }
    Move move = {.changes = &frame};
    for (const ValueId id : node.inputs) {
      std::optional<Route> route = router_.Find(id, frame.changes);
      if (!route) return false;
      move.inputs.push_back(*std::move(route));
    }
    AddStep(node, frame, std::move(move));
    return true;
  }

  void AddStep(const Node& node, Frame& frame, Move move) {
    steps_.push_back({&node, &frame, std::move(move)});
    if (frame.turn == nullptr) return;
    frame.turn->turned.erase(node.result());
    for (const ValueId id : node.inputs) {
      if (Fills(id, frame)) frame.turn->turned.insert(id);
    }
  }

  const Program& program_;
  const Uses uses_;
  const Router router_;
  const std::vector<bool> in_epilogue_;
  // Nothing while a value has no reader. Null unless one frame has all of them.
  std::vector<std::optional<Frame*>> wanted_;
  std::deque<Frame> frames_;
  std::vector<Step> steps_;
};

}  // namespace

Moves PlanSinkingViews(const Program& program,
                       const std::vector<bool>& strided) {
  return ViewSinker(program, strided).Run();
}

}  // namespace sj
