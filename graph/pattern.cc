#include "graph/pattern.h"

#include <cmath>
#include <numeric>

namespace sj {

const Node* Term::producer() const {
  return is_value() ? program_->producer(value_) : nullptr;
}

const Node* Term::From(absl::string_view op_name) const {
  const Node* node = producer();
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

Term Dividend(const Term& term) {
  const Node* node = term.From("div");
  if (node == nullptr || node->call().Has("rounding_mode")) return {};
  return term.Argument("div");
}

Term Divisor(const Term& term) {
  const Node* node = term.From("div");
  if (node == nullptr || node->call().Has("rounding_mode")) return {};
  return term.Argument("div", 1);
}

Term BaseOf(const Term& term, double exponent) {
  if (term.Argument("pow", 1).number() != exponent) return {};
  return term.Argument("pow");
}

bool IsSquareOf(const Term& term, const Term& x) {
  return BaseOf(term, 2) == x ||
         (term.Argument("mul", 0) == x && term.Argument("mul", 1) == x);
}

std::pair<Term, double> Unscaled(const Term& term) {
  for (const auto& [x, factor] : term.BothWays("mul")) {
    if (x.is_value() && factor.number()) return {x, *factor.number()};
  }
  const double divisor = Divisor(term).number().value_or(0);
  if (divisor != 0 && Dividend(term).is_value()) {
    return {Dividend(term), 1 / divisor};
  }
  return {term, 1};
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
