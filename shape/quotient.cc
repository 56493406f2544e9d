#include "shape/quotient.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace sj {
namespace {

// Sorted. A sum counts as one factor.
std::vector<Dim> FactorsOf(absl::Span<const Dim> dims) {
  std::vector<Dim> factors;
  for (const Dim& dim : dims) {
    if (dim.offset() != 0 || dim.terms().size() != 1) {
      factors.push_back(dim);
      continue;
    }
    const Dim::Term& term = dim.terms().front();
    factors.emplace_back(term.coefficient);
    for (const AtomPtr& atom : term.factors) factors.emplace_back(atom);
  }
  std::ranges::sort(factors, FormLess());
  return factors;
}

Dim ProductWithout(const std::vector<Dim>& factors,
                   const std::vector<Dim>& cancelled) {
  std::vector<Dim> rest;
  std::ranges::set_difference(factors, cancelled, std::back_inserter(rest),
                              FormLess());
  return Product(rest);
}

}  // namespace

std::optional<Dim> QuotientOfProducts(absl::Span<const Dim> above,
                                      absl::Span<const Dim> below) {
  if (Product(below).constant() == 0) return std::nullopt;
  const std::vector<Dim> top = FactorsOf(above);
  const std::vector<Dim> bottom = FactorsOf(below);
  const int64_t divisor = ProductWithout(bottom, top).constant().value_or(0);
  if (divisor <= 0) return std::nullopt;
  return FloorDiv(ProductWithout(top, bottom), divisor);
}

}  // namespace sj
