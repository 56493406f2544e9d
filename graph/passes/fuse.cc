// Puts nodes in groups that share their kernels. fuse/stages.h has the stages.

#include <optional>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "graph/passes/passes.h"
#include "graph/rewriter.h"

namespace sj {

absl::StatusOr<Program> Fuse(const Program& program,
                             const std::vector<bool>& strided) {
  std::optional<Program> moved;
  const Program* latest = &program;
  for (const auto plan : {PlanSinkingViews, PlanLiftingChains}) {
    const Moves moves = plan(*latest, strided);
    if (moves.empty()) continue;
    SJ_ASSIGN_OR_RETURN(moved, MakeMoves(*latest, moves));
    latest = &*moved;
  }
  Rewriter rewriter(*latest);
  for (const NodeList& group : JoinChains(*latest, GroupNodes(*latest))) {
    for (const Node* node : group) {
      rewriter.Keep(*node, /*joins_next=*/node != group.back());
    }
  }
  return std::move(rewriter).Finish();
}

}  // namespace sj
