#include "shape/broadcast.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "shape/form_limits.h"

namespace sj {
namespace {

// As min(n,512) is whenever n is, and min(m+n,512) whenever m+n is.
bool IsOneWhenever(const Dim& dim, const Dim& other) {
  if (const Atom* symbol = other.symbol()) {
    // Binding takes as long as the form is, and a long one is hardly ever so.
    constexpr FormLimits kShort = {.factors = 64};
    return IsWithin(dim, kShort) && dim.Bind({{symbol->id, 1}}).constant() == 1;
  }
  const int64_t most = dim.range().max;
  return most >= 1 && most != kUnbounded &&
         std::is_eq(CompareForms(dim, Min(other, most)));
}

bool IsZeroOrOne(const Dim& dim) {
  const Range range = dim.range();
  return range.min >= 0 && range.max <= 1;
}

bool AreSurelyCompatible(const Dim& a, const Dim& b) {
  return (IsZeroOrOne(a) && IsZeroOrOne(b)) ||
         (!a.overflowed() && std::is_eq(CompareForms(a, b)));
}

// A broadcast depends only on its largest operand, and on whether one is 0. So
// one that lies between two others changes nothing.
bool IsRedundant(const Dim& operand, absl::Span<const Dim> others) {
  const auto is_below = [&](const Dim& other) {
    return other.range().min >= 0 && Le(other, operand).IsProved();
  };
  const auto is_above = [&](const Dim& other) {
    return (IsZeroOrOne(operand) && other.range().min >= 0) ||
           Le(operand, other).IsProved();
  };
  return (operand.range().min > 0 || std::ranges::any_of(others, is_below)) &&
         std::ranges::any_of(others, is_above);
}

// Keeps a size small however many slices of one dim have been combined.
Dim WithoutRedundantOperands(const Dim& broadcast) {
  // Each pair takes a proof. Among so many, there is evidently no order.
  constexpr size_t kMostOperands = 6;
  if (broadcast.offset() != 0 || broadcast.terms().size() != 1)
    return broadcast;
  const auto& [coefficient, factors] = broadcast.terms().front();
  const Atom& atom = *factors.front();
  if (coefficient != 1 || factors.size() != 1 ||
      atom.kind != Atom::Kind::kBroadcast ||
      atom.operands.size() > kMostOperands) {
    return broadcast;
  }
  std::vector<Dim> kept = atom.operands;
  for (size_t i = kept.size(); i-- > 0;) {
    const Dim operand = kept[i];
    const auto place = kept.erase(kept.begin() + i);
    if (!IsRedundant(operand, kept)) kept.insert(place, operand);
  }
  if (kept.size() == atom.operands.size()) return broadcast;
  return std::accumulate(kept.begin() + 1, kept.end(), kept.front(),
                         BroadcastOf);
}

// Given that `a` and `b` are compatible, one that cannot be 1 by itself is the
// result.
Dim BroadcastDim(const Dim& a, const Dim& b) {
  if (std::is_eq(CompareForms(a, b)) || b.constant() == 1) return a;
  if (a.constant() == 1) return b;
  const bool a_decides = Eq(a, 1).truth() == Truth::kFalse;
  const bool b_decides = Eq(b, 1).truth() == Truth::kFalse;
  if (b_decides && (!a_decides || b.constant())) return b;
  if (a_decides || IsOneWhenever(b, a)) return a;
  if (IsOneWhenever(a, b)) return b;
  // Neither is 0, so the result is the larger.
  if (a.range().min > 0 && b.range().min > 0) {
    if (Le(b, a).IsProved()) return a;
    if (Le(a, b).IsProved()) return b;
  }
  return WithoutRedundantOperands(BroadcastOf(a, b));
}

}  // namespace

bool IsProvedSame(const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [](const Dim& x, const Dim& y) { return Eq(x, y).IsProved(); });
}

absl::StatusOr<Shape> Broadcast(Rules& rules, absl::string_view a_name,
                                const Shape& a, absl::string_view b_name,
                                const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t from_end = std::min(a.size(), b.size()); from_end > 0;
       --from_end) {
    const size_t i = a.size() - from_end;
    const size_t j = b.size() - from_end;
    if (!AreSurelyCompatible(a[i], b[j])) {
      SJ_RETURN_IF_ERROR(rules.Require(ExpandsTo(a[i], b[j]) | Eq(b[j], 1),
                                       a_name, " dim ", i, " (", a[i], ") and ",
                                       b_name, " dim ", j, " (", b[j],
                                       ") must be equal, or one of them 1"));
    }
    result[result.size() - from_end] = BroadcastDim(a[i], b[j]);
  }
  return result;
}

}  // namespace sj
