// Finds the operators that exporters and models spell out, and puts them
// together again. Those round less often, so only a relaxed plan does this.
// recognize/families.h lists them.
//
// A match looks back from the last node of a group, and replaces only that one.
// The others stay for as long as something else reads them.

#include <array>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"
#include "graph/passes/recognize/families.h"
#include "graph/rewriter.h"
#include "graph/uses.h"

namespace sj {
namespace {

constexpr std::array kRecognizers = {
    RecognizeNorm,
    RecognizeGelu,
    RecognizeSilu,
    RecognizeRotary,
    RecognizeAttention,
    RecognizeGroupedHeads,
    RecognizeQuantizedProduct,
    RecognizeQuantizedGather,
    RecognizeScaledConvolution,
};

Drafted ReplacementFor(const Term& term, Draft& draft) {
  if (!kFloatDTypes.Contains(term.type().dtype)) return std::nullopt;
  for (const auto recognize : kRecognizers) {
    const Drafted result = recognize(term, draft);
    if (draft.Fits(result, term)) return result;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Program> Recognize(const Program& program) {
  const Uses uses(program);
  Rewriter rewriter(program);
  Draft draft(uses, rewriter);
  for (const Node& node : program.nodes()) {
    const Drafted result = ReplacementFor({program, node.result()}, draft);
    result ? rewriter.Replace(node.result(), *result) : rewriter.Keep(node);
  }
  SJ_ASSIGN_OR_RETURN(const Program result, std::move(rewriter).Finish());
  // Each match has made its own views, masks and tables, which layers share.
  return Simplify(result);
}

}  // namespace sj
