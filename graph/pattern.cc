#include "graph/pattern.h"

#include <cmath>
#include <numeric>

namespace sj {

const Node* Term::From(absl::string_view op_name) const {
  const Node* node = is_value() ? program_->producer(value_) : nullptr;
  return node != nullptr && node->op().name == op_name ? node : nullptr;
}

Term Term::Argument(absl::string_view op_name, int position) const {
  const Node* node = From(op_name);
  if (node == nullptr) return {};
  const std::string& name = node->op().params[position].name;
  if (node->call().FindTensor(name) != nullptr) {
    return {*program_, node->Tensor(name)};
  }
  Term scalar;
  if (IsScalar(node->call()[name])) scalar.number_ = node->call().Number(name);
  return scalar;
}

std::vector<std::pair<Term, Term>> Term::BothWays(
    absl::string_view op_name) const {
  if (From(op_name) == nullptr) return {};
  const Term a = Argument(op_name, 0);
  const Term b = Argument(op_name, 1);
  return {{a, b}, {b, a}};
}

Term Term::Beside(absl::string_view op_name, double number,
                  double tolerance) const {
  for (const auto& [other, scalar] : BothWays(op_name)) {
    if (scalar.number_ &&
        std::abs(*scalar.number_ - number) <= tolerance * std::abs(number)) {
      return other;
    }
  }
  return {};
}

std::optional<ValueId> Untransposed(const Program& program, ValueId value) {
  const Node* node = Term(program, value).From("transpose");
  if (node == nullptr || PermutationOf(*node) != std::vector<int64_t>{1, 0}) {
    return std::nullopt;
  }
  return node->inputs.front();
}

std::vector<int64_t> PermutationOf(const Node& transpose) {
  const Call& call = transpose.call();
  const int rank = call.inputs().front().type.rank();
  std::vector<int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (call.Has("dims")) order = call.Ints("dims");
  for (int64_t& d : order) d = WrapAxis(d, rank);
  return order;
}

std::optional<ValueId> Unwidened(const Program& program, ValueId value) {
  const Term narrow = Term(program, value).Argument("cast");
  const DType wide = program.type(value).dtype;
  if (!narrow.is_value() || narrow.type().weak ||
      SizeOf(narrow.type().dtype) >= SizeOf(wide) ||
      !HoldsAllOf(wide, narrow.type().dtype)) {
    return std::nullopt;
  }
  return narrow.value();
}

}  // namespace sj
