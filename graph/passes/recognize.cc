// Finds the operators that exporters and models spell out, and puts them
// together again: layer_norm, rms_norm, gelu and silu. Those round once, so
// only a relaxed plan does this.
//
// A match looks back from the last node of a group, and replaces only that one.
// The others stay for as long as something else reads them.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// A call that gives the value. Its first tensor has the value's type.
struct Match {
  std::string op;
  std::vector<ValueId> tensors;
  std::vector<NamedArgument> attributes;
};

Term Dividend(const Term& term, int position = 0) {
  const Node* node = term.From("div");
  if (node == nullptr || node->call().Has("rounding_mode")) return {};
  return term.Argument("div", position);
}

Term Divisor(const Term& term) { return Dividend(term, 1); }

Term BaseOf(const Term& term, double exponent) {
  if (term.Argument("pow", 1).number() != exponent) return {};
  return term.Argument("pow");
}

// b, for 1 / b.
Term Denominator(const Term& term) {
  return Dividend(term).number() == 1 ? Divisor(term) : BaseOf(term, -1);
}

// v, for sqrt(v).
Term Radicand(const Term& term) {
  return term.From("sqrt") != nullptr ? term.Argument("sqrt")
                                      : BaseOf(term, 0.5);
}

// The ways to read a term as d / sqrt(v).
std::vector<std::pair<Term, Term>> QuotientsByRoot(const Term& term) {
  std::vector<std::pair<Term, Term>> ways = {
      {Dividend(term), Radicand(Divisor(term))}};
  for (const auto& [d, factor] : term.BothWays("mul")) {
    for (const Term& v : {factor.Argument("rsqrt"), BaseOf(factor, -0.5),
                          Radicand(Denominator(factor))}) {
      ways.emplace_back(d, v);
    }
  }
  return ways;
}

bool IsSquareOf(const Term& term, const Term& x) {
  return BaseOf(term, 2) == x ||
         (term.Argument("mul", 0) == x && term.Argument("mul", 1) == x);
}

// If the term averages over the last dims and keeps them, the first of those.
std::optional<int64_t> RowDim(const Term& term) {
  const Node* mean = term.From("mean");
  if (mean == nullptr || !mean->call().Bool("keepdim")) return std::nullopt;
  const int rank = term.type().rank();
  if (rank == 0) return std::nullopt;
  if (!mean->call().Has("dim")) return 0;
  std::set<int> dims;
  for (const int64_t d : mean->call().Ints("dim"))
    dims.insert(WrapAxis(d, rank));
  const int64_t first = rank - std::ssize(dims);
  return *dims.begin() == first ? std::optional(first) : std::nullopt;
}

// d / sqrt(mean(d * d) + eps), in which d may be x - mean(x).
std::optional<Match> MatchNorm(const Term& term) {
  for (const auto& [d, radicand] : QuotientsByRoot(term)) {
    for (const auto& [variance, addend] : radicand.BothWays("add")) {
      const std::optional<int64_t> dim = RowDim(variance);
      const double eps = addend.number().value_or(-1);
      if (!dim || !std::isfinite(eps) || eps < 0 ||
          !IsSquareOf(variance.Argument("mean"), d)) {
        continue;
      }
      const Term x = d.Argument("sub", 0);
      const Term centre = d.Argument("sub", 1);
      const bool centred =
          RowDim(centre) == dim && centre.Argument("mean") == x;
      return Match{centred ? "layer_norm" : "rms_norm",
                   {centred ? x.value() : d.value()},
                   {{"eps", eps}, {"dim", *dim}}};
    }
  }
  return std::nullopt;
}

// A norm of no weights, times a row or plus one. Fusion would give that the
// same single pass, but a kernel of its own.
std::optional<Match> MatchAffineNorm(const Term& term, const Uses& uses,
                                     size_t tensors) {
  if (tensors == 1) return MatchNorm(term);
  for (const auto& [inner, row] : term.BothWays(tensors == 2 ? "mul" : "add")) {
    if (!inner.is_value() || !row.is_value() ||
        uses.SoleReader(inner.value()) == nullptr ||
        !kFloatDTypes.Contains(row.type().dtype)) {
      continue;
    }
    std::optional<Match> norm = MatchAffineNorm(inner, uses, tensors - 1);
    if (!norm || (tensors == 3 && norm->op != "layer_norm") ||
        !IsProvedSame(inner.type(), term.type())) {
      continue;
    }
    const Shape& shape = term.type().shape;
    const int64_t dim = std::get<int64_t>(norm->attributes.back().value);
    if (!IsProvedSame(row.type().shape,
                      Shape(shape.begin() + dim, shape.end()))) {
      continue;
    }
    norm->tensors.push_back(row.value());
    return norm;
  }
  return std::nullopt;
}

// How far a constant may be from its true value: a file may hold it as an f32.
double ToleranceFor(const Term& x) {
  return x.type().dtype == DType::kF64 ? 0x1p-51 : 0x1p-23;
}

// Whether the term is x / sqrt(2).
bool IsErfArgument(const Term& term, const Term& x) {
  const double tolerance = ToleranceFor(x);
  return term.Beside("mul", 1 / std::numbers::sqrt2, tolerance) == x ||
         (Dividend(term) == x &&
          term.Beside("div", std::numbers::sqrt2, tolerance) == x);
}

bool IsCubeOf(const Term& term, const Term& x) {
  return BaseOf(term, 3) == x ||
         std::ranges::any_of(term.BothWays("mul"), [&](const auto& factors) {
           return factors.first == x && IsSquareOf(factors.second, x);
         });
}

// Whether the term is sqrt(2 / pi) * (x + 0.044715 * x^3).
bool IsTanhArgument(const Term& term, const Term& x) {
  const double tolerance = ToleranceFor(x);
  const Term sum =
      term.Beside("mul", std::sqrt(2 / std::numbers::pi), tolerance);
  return std::ranges::any_of(sum.BothWays("add"), [&](const auto& addends) {
    return addends.first == x &&
           IsCubeOf(addends.second.Beside("mul", 0.044715, tolerance), x);
  });
}

// x * 0.5 * (1 + erf(...)) or the same with tanh, with the factors in any
// order.
std::optional<Match> MatchGelu(const Term& term) {
  for (const auto& [product, last] : term.BothWays("mul")) {
    for (const auto& [a, b] : product.BothWays("mul")) {
      for (const auto& [x, half, gate] :
           {std::array{a, b, last}, {a, last, b}, {last, a, b}}) {
        if (half.number() != 0.5 || !x.is_value()) continue;
        const Term curve = gate.Beside("add", 1);
        if (IsErfArgument(curve.Argument("erf"), x)) {
          return Match{"gelu", {x.value()}};
        }
        if (IsTanhArgument(curve.Argument("tanh"), x)) {
          return Match{
              "gelu", {x.value()}, {{"approximate", std::string("tanh")}}};
        }
      }
    }
  }
  return std::nullopt;
}

// x * sigmoid(x).
std::optional<Match> MatchSilu(const Term& term) {
  for (const auto& [x, gate] : term.BothWays("mul")) {
    if (gate.Argument("sigmoid") == x) return Match{"silu", {x.value()}};
  }
  return std::nullopt;
}

std::optional<Match> MatchAny(const Program& program, const Uses& uses,
                              ValueId value) {
  const Term term(program, value);
  if (!kFloatDTypes.Contains(term.type().dtype)) return std::nullopt;
  for (const std::optional<Match>& match :
       {MatchAffineNorm(term, uses, 3), MatchAffineNorm(term, uses, 2),
        MatchNorm(term), MatchGelu(term), MatchSilu(term)}) {
    if (match &&
        IsProvedSame(program.type(match->tensors.front()), term.type())) {
      return match;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Program> Recognize(const Program& program) {
  const Uses uses(program);
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    std::optional<Match> match;
    if (node.op().element) match = MatchAny(program, uses, node.result());
    if (!match) {
      rewriter.Keep(node);
      continue;
    }
    for (ValueId& tensor : match->tensors) tensor = rewriter[tensor];
    rewriter.Replace(node.result(), rewriter.Add(match->op, match->tensors,
                                                 std::move(match->attributes)));
  }
  SJ_ASSIGN_OR_RETURN(const Program result, std::move(rewriter).Finish());
  return RemoveDeadNodes(result);
}

}  // namespace sj
