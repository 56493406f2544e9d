#include "shape/dim.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iterator>
#include <numeric>
#include <set>
#include <utility>

namespace sj {
namespace {

std::strong_ordering CompareAtoms(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Atom::Kind::kSymbol) return a->id <=> b->id;
  // Sets that have grown one from another differ only at their ends.
  if (a->operands.size() != b->operands.size()) {
    return a->operands.size() <=> b->operands.size();
  }
  return std::lexicographical_compare_three_way(
      a->operands.begin(), a->operands.end(), b->operands.begin(),
      b->operands.end(), CompareForms);
}

std::strong_ordering CompareFactors(const Dim::Term& a, const Dim::Term& b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      CompareAtoms);
}

Dim::Term Multiply(const Dim::Term& a, const Dim::Term& b) {
  Dim::Term product{CheckedMul(a.coefficient, b.coefficient), {}};
  std::ranges::merge(a.factors, b.factors, std::back_inserter(product.factors),
                     [](const AtomPtr& x, const AtomPtr& y) {
                       return std::is_lt(CompareAtoms(x, y));
                     });
  return product;
}

// The atom, if `dim` is nothing but one atom of this kind.
const Atom* AsAtom(const Dim& dim, Atom::Kind kind) {
  if (dim.offset() != 0 || dim.terms().size() != 1) return nullptr;
  const Dim::Term& term = dim.terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors.front()->kind == kind ? term.factors.front().get()
                                            : nullptr;
}

// What `dim` adds to the operands of a function of this kind.
absl::Span<const Dim> OperandsOf(const Dim& dim, Atom::Kind kind) {
  const Atom* atom = AsAtom(dim, kind);
  return atom != nullptr ? absl::MakeConstSpan(atom->operands)
                         : absl::MakeConstSpan(&dim, 1);
}

// Applies kMax or kBroadcast. Both are associative, commutative and idempotent,
// so the canonical form is a sorted set of operands.
Dim ApplyToSet(Atom::Kind kind, const Dim& a, const Dim& b, Range range) {
  const absl::Span<const Dim> left = OperandsOf(a, kind);
  const absl::Span<const Dim> right = OperandsOf(b, kind);
  std::vector<Dim> operands;
  operands.reserve(left.size() + right.size());
  std::ranges::set_union(left, right, std::back_inserter(operands), FormLess());
  // Shared, a form compares equal at once.
  if (operands.size() == left.size()) return a;
  if (operands.size() == right.size()) return b;
  return Dim(std::make_shared<const Atom>(
      Atom{.kind = kind,
           .range = range,
           .divisor = std::gcd(a.divisor(), b.divisor()),
           .operands = std::move(operands)}));
}

// In halves, since one at a time would copy a growing set again and again.
Dim BindSet(Atom::Kind kind, absl::Span<const Dim> operands,
            const Bindings& bindings) {
  if (operands.size() == 1) return operands.front().Bind(bindings);
  const size_t half = operands.size() / 2;
  const Dim a = BindSet(kind, operands.first(half), bindings);
  const Dim b = BindSet(kind, operands.subspan(half), bindings);
  return kind == Atom::Kind::kMax ? Max(a, b) : BroadcastOf(a, b);
}

Dim BindAtom(const AtomPtr& atom, const Bindings& bindings) {
  switch (atom->kind) {
    case Atom::Kind::kFloorDiv:
      return FloorDiv(atom->operands.front().Bind(bindings),
                      atom->operands.back().offset());
    case Atom::Kind::kScale:
      return Scale(atom->operands.front().Bind(bindings), atom->factor());
    case Atom::Kind::kMax:
    case Atom::Kind::kBroadcast:
      return BindSet(atom->kind, atom->operands, bindings);
    case Atom::Kind::kSymbol:
      break;
  }
  const auto found = bindings.find(atom->id);
  return found == bindings.end() ? Dim(atom) : Dim(found->second);
}

void CollectSymbols(const Dim& dim, std::set<const Atom*>& seen,
                    std::vector<const Atom*>& symbols) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (!seen.insert(atom.get()).second) continue;
      if (atom->kind == Atom::Kind::kSymbol) symbols.push_back(atom.get());
      for (const Dim& operand : atom->operands) {
        CollectSymbols(operand, seen, symbols);
      }
    }
  }
}

}  // namespace

Dim::Dim(AtomPtr atom) : Dim(0, {Term{1, {std::move(atom)}}}) {}

Dim::Dim(int64_t offset, std::vector<Term> terms) : offset_(offset) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::is_lt(CompareFactors(a, b));
  });
  size_t count = 0;
  for (Term& term : terms) {
    if (count > 0 && std::is_eq(CompareFactors(terms[count - 1], term))) {
      terms[count - 1].coefficient =
          CheckedAdd(terms[count - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[count++], term);
    }
    if (terms[count - 1].coefficient == kOverflow) offset_ = kOverflow;
  }
  terms.resize(count);
  std::erase_if(terms, [](const Term& t) { return t.coefficient == 0; });
  if (!terms.empty() && !overflowed()) {
    terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  }
}

Dim Dim::Symbol(std::string name, Range range, int64_t divisor) {
  static constinit std::atomic<uint64_t> next_id = 0;
  range.min += (divisor - range.min % divisor) % divisor;
  if (range.max != kUnbounded) range.max -= range.max % divisor;
  return Dim(std::make_shared<const Atom>(Atom{.range = range,
                                               .divisor = divisor,
                                               .id = next_id++,
                                               .name = std::move(name)}));
}

std::optional<int64_t> Dim::constant() const {
  if (terms_ != nullptr || overflowed()) return std::nullopt;
  return offset_;
}

const Atom* Dim::symbol() const { return AsAtom(*this, Atom::Kind::kSymbol); }

absl::Span<const Dim::Term> Dim::terms() const {
  if (terms_ == nullptr) return {};
  return *terms_;
}

Range Dim::range() const {
  if (overflowed()) return {-kUnbounded, kUnbounded};
  Range sum = {offset_, offset_};
  for (const Term& term : terms()) {
    Range product = {term.coefficient, term.coefficient};
    for (const AtomPtr& atom : term.factors) product = product * atom->range;
    sum = sum + product;
  }
  return sum;
}

int64_t Dim::divisor() const {
  if (overflowed()) return 1;
  int64_t common = std::abs(offset_);
  for (const Term& term : terms()) {
    int64_t product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const int64_t larger = CheckedMul(product, atom->divisor);
      if (larger != kOverflow) product = larger;
    }
    common = std::gcd(common, product);
  }
  return common;
}

std::vector<const Atom*> Dim::Symbols() const {
  std::set<const Atom*> seen;
  std::vector<const Atom*> symbols;
  CollectSymbols(*this, seen, symbols);
  return symbols;
}

Dim Dim::Bind(const Bindings& bindings) const {
  if (terms_ == nullptr) return *this;
  std::vector<Dim> summands = {offset_};
  for (const Term& term : terms()) {
    Dim product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      product = product * BindAtom(atom, bindings);
    }
    summands.push_back(std::move(product));
  }
  return Sum(summands);
}

Dim Sum(absl::Span<const Dim> dims) {
  int64_t offset = 0;
  size_t count = 0;
  const Dim* with_terms = nullptr;
  for (const Dim& dim : dims) {
    offset = CheckedAdd(offset, dim.offset());
    count += dim.terms().size();
    if (!dim.terms().empty()) with_terms = &dim;
  }
  if (with_terms == nullptr || offset == kOverflow) return offset;
  if (count == with_terms->terms().size()) {
    Dim shifted = *with_terms;
    shifted.offset_ = offset;
    return shifted;
  }
  std::vector<Dim::Term> terms;
  terms.reserve(count);
  for (const Dim& dim : dims) {
    terms.insert(terms.end(), dim.terms().begin(), dim.terms().end());
  }
  return {offset, std::move(terms)};
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.constant() == 1) return b;
  if (b.constant() == 1) return a;
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : a.terms()) {
    if (b.offset() != 0) terms.push_back(Multiply(x, {b.offset(), {}}));
    for (const Dim::Term& y : b.terms()) terms.push_back(Multiply(x, y));
  }
  for (const Dim::Term& y : b.terms()) {
    if (a.offset() != 0) terms.push_back(Multiply(y, {a.offset(), {}}));
  }
  return {CheckedMul(a.offset(), b.offset()), std::move(terms)};
}

Dim Product(absl::Span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

Dim FloorDiv(const Dim& dim, int64_t divisor) {
  if (dim.overflowed() || divisor == 1) return dim;
  // Whole multiples of the divisor come out of the division.
  std::vector<Dim::Term> whole;
  std::vector<Dim::Term> rest;
  for (const Dim::Term& term : dim.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
    }
  }
  const int64_t left_over = dim.offset() % divisor;
  const Dim quotient(CheckedFloorDiv(dim.offset(), divisor), std::move(whole));
  const Dim remainder(left_over < 0 ? left_over + divisor : left_over,
                      std::move(rest));

  Range range = remainder.range();
  if (range.min != -kUnbounded) range.min = CheckedFloorDiv(range.min, divisor);
  if (range.max != kUnbounded) range.max = CheckedFloorDiv(range.max, divisor);
  if (range.min == range.max) return quotient + range.min;
  const int64_t known = remainder.divisor();
  return quotient + Dim(std::make_shared<const Atom>(Atom{
                        .kind = Atom::Kind::kFloorDiv,
                        .range = range,
                        .divisor = known % divisor == 0 ? known / divisor : 1,
                        .operands = {remainder, divisor}}));
}

Dim CeilDiv(const Dim& dim, int64_t divisor) {
  // Unlike adding divisor - 1, this cannot overflow for any size.
  return FloorDiv(dim * -1, divisor) * -1;
}

Dim Scale(const Dim& dim, double factor) {
  if (factor == std::floor(factor) && factor < 0x1p63) {
    return dim * static_cast<int64_t>(factor);
  }
  if (dim.terms().empty()) return CheckedScale(dim.offset(), factor);
  // Rounding keeps the order of values, so bounds scale to bounds.
  const auto scale_bound = [factor](int64_t bound) {
    const int64_t scaled = CheckedScale(bound, factor);
    if (scaled != kOverflow && std::abs(bound) != kUnbounded) return scaled;
    return bound < 0 ? -kUnbounded : kUnbounded;
  };
  const Range range = {scale_bound(dim.range().min),
                       scale_bound(dim.range().max)};
  if (range.min == range.max) {
    return std::abs(range.min) == kUnbounded ? kOverflow : range.min;
  }
  return Dim(std::make_shared<const Atom>(
      Atom{.kind = Atom::Kind::kScale,
           .range = range,
           .operands = {dim, std::bit_cast<int64_t>(factor)}}));
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.overflowed() || b.overflowed()) return kOverflow;
  if (a.constant() && b.constant()) return std::max(a.offset(), b.offset());
  const Range difference = (a - b).range();
  if (difference.min >= 0) return a;
  if (difference.max <= 0) return b;
  const Range x = a.range();
  const Range y = b.range();
  return ApplyToSet(Atom::Kind::kMax, a, b,
                    {std::max(x.min, y.min), std::max(x.max, y.max)});
}

Dim Min(const Dim& a, const Dim& b) { return Max(a * -1, b * -1) * -1; }

Dim BroadcastOf(const Dim& a, const Dim& b) {
  if (a.overflowed() || b.overflowed()) return kOverflow;
  if (a.constant() == 0 || b.constant() == 0) return 0;
  const Range x = a.range();
  const Range y = b.range();
  if (!x.Contains(0) && !y.Contains(0)) return Max(a, b);
  if (a.constant() == 1 && y.min >= 0) return b;
  if (b.constant() == 1 && x.min >= 0) return a;
  return ApplyToSet(
      Atom::Kind::kBroadcast, a, b,
      {std::min<int64_t>(0, std::max(x.min, y.min)), std::max(x.max, y.max)});
}

std::strong_ordering CompareForms(const Dim& a, const Dim& b) {
  if (a.terms().data() != b.terms().data()) {
    const std::strong_ordering order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        [](const Dim::Term& x, const Dim::Term& y) {
          const std::strong_ordering factors = CompareFactors(x, y);
          return std::is_eq(factors) ? x.coefficient <=> y.coefficient
                                     : factors;
        });
    if (std::is_neq(order)) return order;
  }
  return a.offset() <=> b.offset();
}

}  // namespace sj
