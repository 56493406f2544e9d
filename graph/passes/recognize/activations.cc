// gelu and silu.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>

#include "graph/passes/recognize/families.h"

namespace sj {
namespace {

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

}  // namespace

// x * 0.5 * (1 + erf(...)) or the same with tanh, with the factors in any
// order.
Drafted RecognizeGelu(const Term& term, Draft& draft) {
  for (const auto& [product, last] : term.BothWays("mul")) {
    for (const auto& [a, b] : product.BothWays("mul")) {
      for (const auto& [x, half, gate] :
           {std::array{a, b, last}, {a, last, b}, {last, a, b}}) {
        if (half.number() != 0.5 || !draft.Fits(draft[x], term)) continue;
        const Term curve = gate.Beside("add", 1);
        if (IsErfArgument(curve.Argument("erf"), x)) {
          return draft.Add("gelu", {draft[x]});
        }
        if (IsTanhArgument(curve.Argument("tanh"), x)) {
          return draft.Add("gelu", {draft[x]},
                           {{"approximate", std::string("tanh")}});
        }
      }
    }
  }
  return std::nullopt;
}

// x * sigmoid(x).
Drafted RecognizeSilu(const Term& term, Draft& draft) {
  for (const auto& [x, gate] : term.BothWays("mul")) {
    if (gate.Argument("sigmoid") == x && draft.Fits(draft[x], term)) {
      return draft.Add("silu", {draft[x]});
    }
  }
  return std::nullopt;
}

}  // namespace sj
