#include "graph/passes/fuse/moves.h"

#include <algorithm>
#include <compare>
#include <functional>
#include <utility>

#include "graph/pattern.h"
#include "graph/rewriter.h"

namespace sj {
namespace {

// Stricter than a proof, so that inference finds the same forms again.
bool IsSameForm(const Dim& a, const Dim& b) {
  return std::is_eq(CompareForms(a, b));
}

bool IsUnit(const Dim& size) { return size.constant() == 1; }

// The shape of an operand, with as many dims as what it broadcasts to. Nothing
// unless each of them is known to be either that size or 1.
std::optional<Shape> AlignedTo(const Shape& whole, const Shape& own) {
  Shape aligned(whole.size() - own.size(), 1);
  aligned.insert(aligned.end(), own.begin(), own.end());
  for (size_t d = 0; d < whole.size(); ++d) {
    if (!IsUnit(aligned[d]) && !IsSameForm(aligned[d], whole[d])) return {};
  }
  return aligned;
}

// A reshape maps runs of dims to runs of the same count. An operand can follow
// if it has each run either whole or not at all.
std::optional<Shape> ReshapedOperand(const ViewChange& change,
                                     const Shape& own) {
  const auto& [kind, from, to, order, call] = change;
  if (std::ranges::equal(own, from, IsSameForm)) return to;
  Shape result(to.size(), 1);
  size_t first_from = 0;
  size_t first_to = 0;
  Dim count = 1;
  bool whole = true;
  bool absent = true;
  for (size_t d = 0; d < from.size(); ++d) {
    count = count * from[d];
    whole = whole && IsSameForm(own[d], from[d]);
    absent = absent && IsUnit(own[d]);
    if (!whole && !absent) return {};
    Dim other = 1;
    size_t end = first_to;
    while (end < to.size() && !IsSameForm(other, count))
      other = other * to[end++];
    if (!IsSameForm(other, count)) continue;
    for (; first_to < end; ++first_to) {
      if (whole) result[first_to] = to[first_to];
    }
    first_from = d + 1;
    count = 1;
    whole = absent = true;
  }
  const bool is_done =
      first_from == from.size() &&
      std::ranges::all_of(absl::MakeConstSpan(to).subspan(first_to), IsUnit);
  return is_done ? std::optional(result) : std::nullopt;
}

// The shape that an aligned operand has after the change.
std::optional<Shape> ChangedOperand(const ViewChange& change,
                                    const Shape& own) {
  using enum ViewChange::Kind;
  if (change.kind == kReshape) return ReshapedOperand(change, own);
  Shape result = change.to;
  const size_t added = result.size() - own.size();
  for (size_t d = 0; d < own.size(); ++d) {
    const size_t source = change.kind == kTranspose ? change.order[d] : d;
    const Dim& whole = change.from[source];
    Dim& size = result[added + d];
    // Only a run would tell whether such a dim is stretched.
    if (change.kind == kExpand && !IsUnit(whole) && !IsSameForm(whole, size)) {
      return {};
    }
    if (!IsSameForm(own[source], whole)) size = 1;
  }
  return result;
}

std::optional<IndexMap> MapOf(Call call, bool strided,
                              const TensorType& result) {
  if (strided) call.MarkStrided(0);
  return call.op().index_map(call, result);
}

}  // namespace

std::optional<ViewChange> ViewChange::Of(const Program& program,
                                         const Node& node) {
  if (!node.op().index_map) return {};
  ViewChange change = {.from = program.type(node.inputs.front()).shape,
                       .to = program.type(node.result()).shape,
                       .call = &node.call()};
  const std::string& name = node.op().name;
  if (name == "reshape") {
    change.kind = Kind::kReshape;
  } else if (name == "transpose") {
    change.kind = Kind::kTranspose;
    change.order = PermutationOf(node);
  } else if (name == "slice") {
    change.kind = Kind::kSlice;
  } else if (name == "expand") {
    change.kind = Kind::kExpand;
  } else {
    return {};
  }
  // An operand with no dims stays as it is, so some other must have them.
  if (change.from.empty()) return {};
  return change;
}

ViewChange ViewChange::Inverse() const {
  ViewChange inverse = {kind, to, from, order, call};
  for (int64_t d = 0; d < std::ssize(order); ++d) inverse.order[order[d]] = d;
  return inverse;
}

Router::Router(const Program& program, const std::vector<bool>& strided)
    : program_(program), strided_(program.value_count()) {
  std::vector<ValueId> flagged(program.inputs().begin(),
                               program.inputs().end());
  std::vector<bool> is_output(program.value_count());
  for (const Program::Output& output : program.outputs()) {
    flagged.push_back(output.value);
    is_output[output.value] = true;
  }
  for (size_t i = 0; i < std::min(strided.size(), flagged.size()); ++i) {
    strided_[flagged[i]] = strided[i];
  }
  for (const Node& node : program.nodes()) {
    if (!node.op().index_map || is_output[node.result()]) continue;
    const bool source = strided_[node.inputs.front()];
    const auto map = MapOf(node.call(), source, program.type(node.result()));
    strided_[node.result()] = map && (source || !map->keeps_contiguity);
  }
}

bool Router::Copies(const Node& view) const {
  return !MapOf(view.call(), strided_[view.inputs.front()],
                program_.type(view.result()));
}

std::optional<Route> Router::Find(Route start,
                                  absl::Span<const ViewChange> changes) const {
  for (const ViewChange& change : changes) {
    if (!Follow(change, start)) return {};
  }
  return start;
}

bool Router::Follow(const ViewChange& change, Route& route) const {
  using enum ViewChange::Kind;
  const size_t rank = route.type.shape.size();
  if (rank == 0) return true;
  const std::optional<Shape> own = AlignedTo(change.from, route.type.shape);
  std::optional<Shape> shape = own ? ChangedOperand(change, *own) : own;
  if (!shape) return false;
  const auto with_shape = [&](absl::string_view name, const Shape& sizes) {
    return Append(name, {{"shape", SizeArgument(sizes)}}, sizes, route);
  };
  // Those of full rank give the result its shape, and others need only fit it.
  const bool is_short = rank < own->size();
  if (change.kind == kExpand) return is_short || with_shape("expand", *shape);
  if (change.kind == kSlice) {
    const auto whole_rank = static_cast<int>(own->size());
    const int dim = WrapAxis(change.call->Int("dim"), whole_rank);
    if (own->size() - dim > rank ||
        !IsSameForm((*own)[dim], change.from[dim])) {
      return true;
    }
    shape->erase(shape->begin(), shape->end() - rank);
    const Call& slice = *change.call;
    return Append("slice",
                  {{"dim", int64_t{dim - whole_rank}},
                   {"start", slice["start"]},
                   {"end", slice["end"]},
                   {"step", slice["step"]}},
                  *std::move(shape), route);
  }
  if (change.kind == kTranspose) {
    const auto last = absl::MakeConstSpan(change.order).last(rank);
    if (is_short && std::cmp_equal(last.front(), own->size() - rank) &&
        std::ranges::is_sorted(last)) {
      return true;
    }
    return (!is_short || with_shape("expand", *own)) &&
           Append("transpose", {{"dims", change.order}}, *std::move(shape),
                  route);
  }
  while (is_short && shape->size() > rank && IsUnit(shape->front())) {
    shape->erase(shape->begin());
  }
  return std::ranges::equal(*shape, route.type.shape, IsSameForm) ||
         with_shape("reshape", *shape);
}

bool Router::Append(absl::string_view op_name,
                    std::vector<NamedArgument> attributes, Shape shape,
                    Route& route) const {
  attributes.push_back({"", TensorArgument{0}});
  absl::StatusOr<Call> call = Call::Bind(*FindOp(op_name).value(), attributes,
                                         {route.type}, {}, program_.symbols());
  // Inference refuses sizes that have grown too complicated.
  if (!call.ok() || !Inference::Run(*call).ok()) return false;
  route.type.shape = std::move(shape);
  const std::optional<IndexMap> map = MapOf(*call, route.strided, route.type);
  if (!map) return false;
  route.strided = route.strided || !map->keeps_contiguity;
  route.calls.push_back(*std::move(call));
  return true;
}

bool IsMovable(const Program& program, const Node& node) {
  return node.op().element && !node.MayFault() && !node.call().out_dtype() &&
         program.type(node.result()).rank() > 0;
}

absl::StatusOr<Program> MakeMoves(const Program& program, const Moves& moves) {
  Rewriter rewriter(program);
  const auto follow = [&](ValueId value, const Route& route) {
    for (const Call& call : route.calls) value = rewriter.Repeat(call, {value});
    return value;
  };
  std::map<ValueId, ValueId> moved;
  std::map<const void*, std::map<ValueId, ValueId>> viewed;
  for (const Node& node : program.nodes()) {
    const auto found = moves.find(&node);
    if (found == moves.end()) {
      rewriter.Keep(node);
      continue;
    }
    const Move& move = found->second;
    std::vector<ValueId> inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      ValueId& input = inputs[i];
      if (moved.contains(input)) {
        input = moved[input];
        continue;
      }
      const auto [known, is_new] = viewed[move.changes].try_emplace(input);
      if (is_new) known->second = follow(rewriter[input], move.inputs[i]);
      input = known->second;
    }
    const ValueId result =
        node.op().element ? rewriter.Repeat(node.call(), inputs) : inputs[0];
    if (move.exit) {
      rewriter.Replace(node.result(), follow(result, *move.exit));
    } else {
      moved[node.result()] = result;
    }
  }
  return std::move(rewriter).Finish();
}

}  // namespace sj
