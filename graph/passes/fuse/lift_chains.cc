// Moves elementwise nodes up past the reshapes and transposes that part them
// from a kernel that could take them in: mul(transpose(add(matmul(x, w), b)),
// 2) becomes transpose(mul(add(matmul(x, w), b), 2)).
//
// Their result is then a view, so its readers must take it as it lies. It can
// be an output only as the reshape of a chain, whose copy computes that chain.

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "graph/uses.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

class ChainLifter {
 public:
  ChainLifter(const Program& program, const std::vector<bool>& strided)
      : program_(program), uses_(program), router_(program, strided) {}

  Moves Run() && {
    for (const Node& node : program_.nodes()) {
      const Node* const reader = uses_.SoleReader(node.result());
      if ((node.op().takes_epilogue || node.op().element) &&
          reader != nullptr && reader->op().index_map &&
          !moves_.contains(&node)) {
        LiftTo(node.result());
      }
    }
    return std::move(moves_);
  }

 private:
  // What has been found on the way down from a kernel's result.
  struct Descent {
    std::vector<ViewChange> changes;
    std::vector<ViewChange> inverses;  // In the order in which they undo those.
    const Node* last_view = nullptr;
    std::set<ValueId> values;
    std::vector<std::pair<const Node*, Move>> steps;
  };

  // Takes the readers in their order. Where none is left waiting, all that
  // follows depends on one value, and the lifted nodes may end.
  void LiftTo(ValueId source) {
    Descent descent = {.values = {source}};
    std::set<const Node*> waiting = {uses_.SoleReader(source)};
    size_t lifted = 0;
    std::vector<ValueId> strided;
    while (!waiting.empty() && descent.steps.size() < kMaxChainNodes) {
      const Node& node = *waiting.extract(waiting.begin()).value();
      const bool is_output = uses_.is_output(node.result());
      if (moves_.contains(&node) ||
          (is_output && !(node.op().element && waiting.empty() &&
                          IsReshapedChain(source, descent))) ||
          !(node.op().element ? Lift(node, descent)
                              : waiting.empty() && Pass(node, descent))) {
        break;
      }
      descent.values.insert(node.result());
      if (node.op().element && waiting.empty()) {
        std::optional<Route> exit =
            router_.Find(Route{.type = program_.type(source)}, descent.changes);
        if (!exit) break;
        if (auto views = exit->strided ? StridedWith(node.result())
                                       : std::vector<ValueId>()) {
          strided = *std::move(views);
          if (lifted > 0) descent.steps[lifted - 1].second.exit.reset();
          descent.steps.back().second.exit = std::move(exit);
          lifted = descent.steps.size();
        }
      }
      if (is_output) break;
      const absl::Span<const Node* const> readers =
          uses_.readers(node.result());
      waiting.insert(readers.begin(), readers.end());
    }
    descent.steps.resize(lifted);
    for (auto& [node, move] : descent.steps) moves_[node] = std::move(move);
    for (const ValueId value : strided) router_.MarkStrided(value);
  }

  bool IsReshapedChain(ValueId source, const Descent& descent) const {
    return IsMovable(program_, *program_.producer(source)) &&
           descent.changes.size() == 1 &&
           descent.changes.front().kind == ViewChange::Kind::kReshape;
  }

  bool Pass(const Node& node, Descent& descent) const {
    using enum ViewChange::Kind;
    std::optional<ViewChange> change = ViewChange::Of(program_, node);
    if (!change || (change->kind != kReshape && change->kind != kTranspose) ||
        change->to.empty() || descent.changes.size() == kMaxViewsPassed) {
      return false;
    }
    descent.inverses.insert(descent.inverses.begin(), change->Inverse());
    descent.changes.push_back(*std::move(change));
    descent.last_view = &node;
    descent.steps.emplace_back(&node, Move{.inputs = {Route()}});
    return true;
  }

  bool Lift(const Node& node, Descent& descent) const {
    const Shape& shape = program_.type(node.result()).shape;
    if (!IsMovable(program_, node) ||
        !IsProvedSame(shape, descent.changes.back().to)) {
      return false;
    }
    Move move = {.changes = descent.last_view};
    const bool turns = std::ranges::any_of(descent.changes, &ViewChange::Turns);
    for (const ValueId id : node.inputs) {
      if (descent.values.contains(id)) {
        move.inputs.emplace_back();
        continue;
      }
      // To read it across its rows would cost what the lifting saves.
      if (turns && IsProvedSame(program_.type(id).shape, shape)) return false;
      std::optional<Route> route = router_.Find(id, descent.inverses);
      if (!route) return false;
      move.inputs.push_back(*std::move(route));
    }
    descent.steps.emplace_back(&node, std::move(move));
    return true;
  }

  // The value and its views. Nothing if one of their readers would need a copy,
  // or might sum in another order, once they are strided.
  std::optional<std::vector<ValueId>> StridedWith(ValueId value) const {
    std::vector<ValueId> views = {value};
    for (size_t i = 0; i < views.size(); ++i) {
      for (const Node* reader : uses_.readers(views[i])) {
        const Op& op = reader->op();
        if (moves_.contains(reader) || op.name == "reshape" ||
            !(op.element || op.takes_epilogue || op.index_map)) {
          return {};
        }
        if (op.index_map) views.push_back(reader->result());
      }
    }
    return views;
  }

  const Program& program_;
  const Uses uses_;
  Router router_;
  Moves moves_;
};

}  // namespace

Moves PlanLiftingChains(const Program& program,
                        const std::vector<bool>& strided) {
  return ChainLifter(program, strided).Run();
}

}  // namespace sj
