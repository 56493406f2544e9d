// Takes out the nodes that depend only on constants. Their results become
// constants, each with a recipe: a program that is run once, when a plan is
// prepared.
//
// Four kinds of node stay, since to hold their results would take more memory:
// a cast that widens a large constant, a large dequantize with its views, views
// that together show more than their source holds, and work on a large expand
// that repeats its own results.

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"

namespace sj {
namespace {

// To hold a tensor of up to this size costs too little to weigh.
constexpr int64_t kSmallTensorBytes = int64_t{64} << 10;

int64_t BytesOf(const Program& program, ValueId value) {
  return program.type(value).Bytes().offset();
}

// For each value, whether it is a large constant one that repeats elements.
std::vector<bool> FindLargeRepeats(const Program& program) {
  std::vector<bool> repeats(program.value_count());
  std::vector<double> distinct(program.value_count());  // An upper bound.
  for (ValueId id = 0; id < std::ssize(repeats); ++id) {
    if (!program.is_invariant(id)) continue;
    distinct[id] = static_cast<double>(program.type(id).Count().offset());
    const Node* const node = program.producer(id);
    if (node == nullptr || !(node->op().element || node->op().index_map))
      continue;
    double combinations = 1;
    for (const ValueId input :
         std::set(node->inputs.begin(), node->inputs.end())) {
      combinations *= distinct[input];
    }
    if (combinations >= distinct[id]) continue;
    distinct[id] = combinations;
    repeats[id] = BytesOf(program, id) > kSmallTensorBytes;
  }
  return repeats;
}

// For each value, whether it is constant, and small like all that it comes
// from. The results of one node are alike in this.
std::vector<bool> FindSmallValues(const Program& program) {
  std::vector<bool> small(program.value_count());
  const auto fits = [&](ValueId id) {
    return program.is_invariant(id) &&
           BytesOf(program, id) <= kSmallTensorBytes;
  };
  for (const Constant& constant : program.constants())
    small[constant.value] = fits(constant.value);
  for (const Node& node : program.nodes()) {
    const bool is_small =
        std::ranges::all_of(node.outputs, fits) &&
        std::ranges::all_of(node.inputs,
                            [&](ValueId id) -> bool { return small[id]; });
    for (const ValueId id : node.outputs) small[id] = is_small;
  }
  return small;
}

// Decides which nodes are hoisted.
class HoistChooser {
 public:
  explicit HoistChooser(const Program& program)
      : program_(program),
        roots_(program.value_count()),
        read_by_runs_(program.value_count()),
        read_by_large_nodes_(program.value_count()),
        hoisted_(program.nodes().size()) {
    std::iota(roots_.begin(), roots_.end(), 0);
    for (const Node& node : program.nodes()) {
      if (node.op().index_map)
        roots_[node.result()] = roots_[node.inputs.front()];
    }
    for (const Program::Output& output : program.outputs()) {
      read_by_runs_[output.value] = true;
    }
    // The second time round, it is known which views are too large.
    FindNodesThatStay();
    for (ValueId id = 0; id < std::ssize(roots_); ++id) {
      if (!read_by_runs_[id] || !program.is_invariant(id) || Stays(id))
        continue;
      int64_t& bytes = shown_bytes_[roots_[id]];
      bytes += std::min(BytesOf(program, id), kUnbounded - bytes);
    }
    FindNodesThatStay();
    FindHoistedNodes();
  }

  // Whether a run computes the node. A node may be hoisted too.
  bool Stays(const Node& node) const {
    if (!program_.is_invariant(node.result())) return true;
    const ValueId result = node.result();
    // A dead node is here to report bad data.
    if (!IsReadByRuns(node))
      return uses_.readers(result).empty() && node.MayFault();
    if (large_repeats_[result]) return true;
    if (Unwidened(program_, result)) {
      return BytesOf(program_, result) > kSmallTensorBytes;
    }
    if (Term(program_, roots_[result]).From("dequantize") != nullptr &&
        BytesOf(program_, result) > kSmallTensorBytes) {
      return true;
    }
    if (!node.op().index_map) return false;
    // Products read a transpose, and pack one, as it lies.
    if (Untransposed(program_, result)) return true;
    const auto shown = shown_bytes_.find(roots_[result]);
    return shown != shown_bytes_.end() &&
           shown->second > BytesOf(program_, roots_[result]);
  }
  bool IsHoisted(const Node& node) const {
    return hoisted_[&node - program_.nodes().data()];
  }
  bool IsSmall(const Node& node) const { return small_[node.result()]; }
  // Whether the result of a hoisted node is needed outside its recipe.
  bool BecomesConstant(ValueId value) const {
    return IsHeld(value) || (small_[value] && read_by_large_nodes_[value]);
  }

 private:
  bool IsHeld(ValueId value) const {
    return read_by_runs_[value] && !Stays(value);
  }

  bool Stays(ValueId value) const {
    const Node* node = program_.producer(value);
    return node != nullptr && Stays(*node);
  }

  bool IsReadByRuns(const Node& node) const {
    return std::ranges::any_of(node.outputs,
                               [&](ValueId id) { return read_by_runs_[id]; });
  }

  void FindNodesThatStay() {
    for (size_t i = hoisted_.size(); i-- > 0;) {
      const Node& node = program_.nodes()[i];
      if (!Stays(node)) continue;
      for (const ValueId input : node.inputs) read_by_runs_[input] = true;
    }
  }

  void FindHoistedNodes() {
    std::vector<bool> needed(roots_.size());
    for (size_t i = hoisted_.size(); i-- > 0;) {
      const Node& node = program_.nodes()[i];
      hoisted_[i] = program_.is_invariant(node.result()) &&
                    std::ranges::any_of(node.outputs, [&](ValueId id) {
                      return needed[id] || IsHeld(id);
                    });
      if (!hoisted_[i]) continue;
      for (const ValueId input : node.inputs) {
        needed[input] = true;
        if (!IsSmall(node)) read_by_large_nodes_[input] = true;
      }
    }
  }

  const Program& program_;
  const Uses uses_{program_};
  const std::vector<bool> large_repeats_ = FindLargeRepeats(program_);
  const std::vector<bool> small_ = FindSmallValues(program_);
  std::vector<ValueId> roots_;  // What each value is a view of, or itself.
  std::vector<bool> read_by_runs_;
  std::vector<bool> read_by_large_nodes_;   // Those that are hoisted.
  std::map<ValueId, int64_t> shown_bytes_;  // By root.
  std::vector<bool> hoisted_;
};

// Hoisted nodes that share results are one recipe, so that each runs once. The
// others are apart, so that only one recipe's tensors are in flight. Small
// nodes have recipes of their own, which come first, or a scale that all layers
// share would join them all.
std::vector<std::vector<const Node*>> ConnectedParts(
    const Program& program, const HoistChooser& chooser) {
  std::vector<size_t> leaders(program.nodes().size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](const Node& node) {
    size_t i = &node - program.nodes().data();
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  for (const Node& node : program.nodes()) {
    if (!chooser.IsHoisted(node)) continue;
    for (const ValueId input : node.inputs) {
      const Node* const producer = program.producer(input);
      if (producer != nullptr &&
          chooser.IsSmall(*producer) == chooser.IsSmall(node)) {
        leaders[leader_of(*producer)] = leader_of(node);
      }
    }
  }
  std::map<size_t, size_t> part_of_leader;
  std::vector<std::vector<const Node*>> parts;
  for (const Node& node : program.nodes()) {
    if (!chooser.IsHoisted(node)) continue;
    const auto [found, is_new] =
        part_of_leader.emplace(leader_of(node), parts.size());
    if (is_new) parts.emplace_back();
    parts[found->second].push_back(&node);
  }
  std::ranges::stable_partition(
      parts, [&](const auto& part) { return chooser.IsSmall(*part.front()); });
  return parts;
}

// A text such as "n-n+2" is a number too, but a recipe has no symbol n.
std::vector<NamedArgument> KnownArguments(const Call& call) {
  std::vector<NamedArgument> arguments = call.Arguments();
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto& [name, value] = arguments[i];
    if (!call.op().params[i].TakesSizes() ||
        !std::holds_alternative<std::string>(value)) {
      continue;
    }
    const Shape sizes = call.Dims(name);
    value =
        sizes.size() == 1 ? SizeArgument(sizes.front()) : SizeArgument(sizes);
  }
  return arguments;
}

// Adds a constant for each of the nodes' results that is needed outside.
absl::Status AddRecipe(const Program& program, const HoistChooser& chooser,
                       absl::Span<const Node* const> nodes,
                       Rewriter& rewriter) {
  const Program& built = rewriter.program();
  const auto recipe = std::make_shared<Program>();
  const auto sources = std::make_shared<std::vector<int>>();
  std::map<ValueId, ValueId> values;
  std::map<ValueId, Constant::Given> given;  // What needs no computing.
  for (const Node* node : nodes) {
    std::vector<ValueId> tensors;
    for (const ValueId input : node->inputs) {
      if (!values.contains(input)) {
        const int index = built.constant_index(rewriter[input]).value();
        values[input] = recipe->AddInput(program.type(input));
        sources->push_back(index);
        const auto& origin = built.constants()[index].origin;
        if (const auto* data = std::get_if<Constant::Given>(&origin))
          given[input] = *data;
      }
      tensors.push_back(values[input]);
    }
    if (node->op().name == "reshape" && given.contains(node->inputs.front())) {
      given[node->result()] = given[node->inputs.front()];
    }
    SJ_ASSIGN_OR_RETURN(
        const std::vector<ValueId> results,
        recipe->AddCall(node->op().name, KnownArguments(node->call()), tensors,
                        node->call().out_dtype()));
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId value = node->outputs[i];
      values[value] = results[i];
      if (!chooser.BecomesConstant(value)) continue;
      Constant constant;
      if (given.contains(value)) {
        constant.origin = given[value];
      } else {
        constant.origin = Constant::Derived{
            recipe, sources, static_cast<int>(recipe->outputs().size())};
        SJ_RETURN_IF_ERROR(recipe->AddOutput(results[i]));
      }
      rewriter.Replace(value,
                       rewriter.AddConstant(program.type(value), constant));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Program> Hoist(const Program& program) {
  const HoistChooser chooser(program);
  Rewriter rewriter(program);
  for (const std::vector<const Node*>& part :
       ConnectedParts(program, chooser)) {
    SJ_RETURN_IF_ERROR(AddRecipe(program, chooser, part, rewriter));
  }
  for (const Node& node : program.nodes()) {
    if (chooser.Stays(node)) rewriter.Keep(node);
  }
  return std::move(rewriter).Finish();
}

}  // namespace sj
