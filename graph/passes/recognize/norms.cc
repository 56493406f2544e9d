// layer_norm and rms_norm.

#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/recognize/families.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

struct NormCall {
  std::string op;
  std::vector<ValueId> tensors;  // The source's.
  std::vector<NamedArgument> attributes;
};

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
std::optional<NormCall> MatchNorm(const Term& term) {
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
      return NormCall{centred ? "layer_norm" : "rms_norm",
                      {centred ? x.value() : d.value()},
                      {{"eps", eps}, {"dim", *dim}}};
    }
  }
  return std::nullopt;
}

// A norm of no weights, times a row or plus one. Fusion would give that the
// same single pass, but a kernel of its own.
std::optional<NormCall> MatchAffineNorm(const Term& term, const Uses& uses,
                                        size_t tensors) {
  if (tensors == 1) return MatchNorm(term);
  for (const auto& [inner, row] : term.BothWays(tensors == 2 ? "mul" : "add")) {
    if (!inner.is_value() || !row.is_value() ||
        uses.SoleReader(inner.value()) == nullptr ||
        !kFloatDTypes.Contains(row.type().dtype)) {
      continue;
    }
    std::optional<NormCall> norm = MatchAffineNorm(inner, uses, tensors - 1);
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

}  // namespace

Drafted RecognizeNorm(const Term& term, Draft& draft) {
  for (const size_t count : {3, 2, 1}) {
    std::optional<NormCall> norm = MatchAffineNorm(term, draft.uses(), count);
    if (!norm) continue;
    std::vector<Drafted> tensors;
    tensors.reserve(count);
    for (const ValueId id : norm->tensors) tensors.push_back(draft[id]);
    if (const Drafted result =
            draft.Add(norm->op, tensors, std::move(norm->attributes));
        draft.Fits(result, term) && draft.Fits(tensors.front(), term)) {
      return result;
    }
  }
  return std::nullopt;
}

}  // namespace sj
