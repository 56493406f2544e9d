#include "shape/broadcast.h"

#include <algorithm>

namespace sj {
namespace {

// As min(n,512) is whenever n is.
bool IsOneWhenever(const Dim& dim, const Dim& other) {
  const Atom* symbol = other.symbol();
  return symbol != nullptr && dim.Bind({{symbol->id, 1}}).constant() == 1;
}

// Given that `a` and `b` are compatible, one that cannot be 1 by itself is the
// result.
Dim BroadcastDim(const Dim& a, const Dim& b) {
  const bool a_decides = Eq(a, 1).truth() == Truth::kFalse;
  const bool b_decides = Eq(b, 1).truth() == Truth::kFalse;
  if (b_decides && (!a_decides || b.constant())) return b;
  if (a_decides || IsOneWhenever(b, a)) return a;
  return IsOneWhenever(a, b) ? b : BroadcastOf(a, b);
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
    SJ_RETURN_IF_ERROR(rules.Require(ExpandsTo(a[i], b[j]) | Eq(b[j], 1),
                                     a_name, " dim ", i, " (", a[i], ") and ",
                                     b_name, " dim ", j, " (", b[j],
                                     ") must be equal, or one of them 1"));
    result[result.size() - from_end] = BroadcastDim(a[i], b[j]);
  }
  return result;
}

}  // namespace sj
