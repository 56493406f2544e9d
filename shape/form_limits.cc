#include "shape/form_limits.h"

namespace sj {
namespace {

bool CountForm(const Dim& dim, const FormLimits& limits, int64_t depth,
               int64_t& factors, int64_t& functions) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (++factors > limits.factors) return false;
      if (atom->operands.empty()) continue;
      if (depth == 0) functions = 0;
      if (depth == limits.depth || ++functions > limits.functions) return false;
      for (const Dim& operand : atom->operands) {
        if (!CountForm(operand, limits, depth + 1, factors, functions)) {
          return false;
        }
      }
    }
  }
  return true;
}

}  // namespace

bool IsWithin(const Dim& dim, FormLimits limits) {
  int64_t factors = 0;
  int64_t functions = 0;
  return CountForm(dim, limits, 0, factors, functions);
}

}  // namespace sj
