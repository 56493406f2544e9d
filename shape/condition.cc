#include "shape/condition.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

namespace sj {
namespace {

// Looks for a proof that a dim is not negative: by its range, or else by
// replacing one function in it with a bound on that function. This is no
// general solver, and it gives up after a fixed number of steps.
class Prover {
 public:
  bool NonNegative(const Dim& dim) {
    if (dim.overflowed() || --steps_left_ < 0) return false;
    const Range range = dim.range();
    if (range.min >= 0) return true;
    if (range.max < 0) return false;
    if (const std::optional<Dim> plain = WithoutDivision(dim)) {
      if (NonNegative(*plain)) return true;
    }
    // A maximum that is subtracted goes first. Taking it apart loses nothing,
    // and so leads to no dead end.
    for (const bool lossless : {true, false}) {
      for (const Dim::Term& term : dim.terms()) {
        const AtomPtr& atom = term.factors.front();
        if (term.factors.size() > 1 || atom->kind == Atom::Kind::kSymbol ||
            lossless !=
                (atom->kind == Atom::Kind::kMax && term.coefficient < 0)) {
          continue;
        }
        if (steps_left_ <= 0) return false;
        const Dim rest = dim - Dim(atom) * term.coefficient;
        if (NonNegativeSum(rest, term.coefficient, *atom)) return true;
      }
    }
    return false;
  }

 private:
  // If `dim` is a multiple of floordiv(x, k) - floordiv(y, k), plus a number:
  // a dim that is not negative only if `dim` is not. Division keeps the order.
  static std::optional<Dim> WithoutDivision(const Dim& dim) {
    const absl::Span<const Dim::Term> terms = dim.terms();
    const auto is_quotient = [](const Dim::Term& term) {
      return term.factors.size() == 1 &&
             term.factors.front()->kind == Atom::Kind::kFloorDiv;
    };
    if (terms.size() != 2 || dim.offset() < 0 ||
        terms[0].coefficient != -terms[1].coefficient ||
        !std::ranges::all_of(terms, is_quotient)) {
      return std::nullopt;
    }
    const std::vector<Dim>& x = terms[0].factors.front()->operands;
    const std::vector<Dim>& y = terms[1].factors.front()->operands;
    if (x[1].offset() != y[1].offset()) return std::nullopt;
    return terms[0].coefficient > 0 ? x[0] - y[0] : y[0] - x[0];
  }

  // Proves rest + coefficient * function >= 0.
  bool NonNegativeSum(const Dim& rest, int64_t coefficient,
                      const Atom& function) {
    const auto holds_for = [&](const Dim& operand) {
      return NonNegative(rest + operand * coefficient);
    };
    if (function.kind == Atom::Kind::kMax) {
      return coefficient > 0
                 ? std::ranges::any_of(function.operands, holds_for)
                 : std::ranges::all_of(function.operands, holds_for);
    }
    if (function.kind == Atom::Kind::kFloorDiv) {
      // x - slack <= k * floordiv(x, k) <= x.
      const Dim& x = function.operands[0];
      const int64_t k = function.operands[1].offset();
      const int64_t slack = coefficient > 0 ? k - std::gcd(k, x.divisor()) : 0;
      return NonNegative(rest * k + (x - slack) * coefficient);
    }
    // Nothing is known of a scaled dim but its range.
    if (function.kind == Atom::Kind::kScale) return false;
    // A broadcast is one of its operands.
    return std::ranges::all_of(function.operands, holds_for);
  }

  int steps_left_ = 32;
};

bool NonNegative(const Dim& dim) { return Prover().NonNegative(dim); }

Truth TruthOf(bool value) { return value ? Truth::kTrue : Truth::kFalse; }

Truth JudgeNonNegative(const Dim& dim) {
  if (NonNegative(dim)) return Truth::kTrue;
  return NonNegative(-1 - dim) ? Truth::kFalse : Truth::kUnknown;
}

Truth JudgeZero(const Dim& dim) {
  if (dim.overflowed()) return Truth::kUnknown;
  const int64_t step = (dim - dim.offset()).divisor();
  if (step != 0 && dim.offset() % step != 0) return Truth::kFalse;
  const Truth not_below = JudgeNonNegative(dim);
  if (not_below == Truth::kFalse) return Truth::kFalse;
  return std::min(not_below, JudgeNonNegative(dim * -1));
}

Truth Judge(const Comparison& comparison) {
  const auto& [kind, left, right] = comparison;
  if (left.overflowed() || right.overflowed()) return Truth::kFalse;
  if (kind == Comparison::Kind::kFits) {
    const Range range = left.range();
    const bool bounded = range.min > -kUnbounded && range.max < kUnbounded;
    return bounded || left.constant() ? Truth::kTrue : Truth::kUnknown;
  }
  const bool equality = kind == Comparison::Kind::kEqual;
  if (left.constant() && right.constant()) {
    return TruthOf(equality ? left.offset() == right.offset()
                            : left.offset() <= right.offset());
  }
  if (std::is_eq(CompareForms(left, right))) return Truth::kTrue;
  return equality ? JudgeZero(right - left) : JudgeNonNegative(right - left);
}

}  // namespace

Condition::Condition(Comparison comparison) : truth_(Judge(comparison)) {
  if (truth_ == Truth::kUnknown) undecided_.push_back(std::move(comparison));
}

Condition Condition::Bind(const Bindings& bindings) const {
  if (truth_ != Truth::kUnknown) return *this;
  Condition bound(Truth::kFalse);
  for (const auto& [kind, left, right] : undecided_) {
    bound = std::move(bound) |
            Condition({kind, left.Bind(bindings), right.Bind(bindings)});
  }
  return bound;
}

Condition operator|(Condition a, const Condition& b) {
  if (a.IsProved() || b.IsProved()) return Condition(Truth::kTrue);
  a.truth_ = std::max(a.truth_, b.truth_);
  a.undecided_.insert(a.undecided_.end(), b.undecided_.begin(),
                      b.undecided_.end());
  return a;
}

}  // namespace sj
