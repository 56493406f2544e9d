// Puts nodes in groups that share their kernels. fuse/stages.h has the stages.

#include <optional>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "graph/passes/passes.h"
#include "graph/rewriter.h"

namespace sj {

absl::StatusOr<Program> Fuse(const Program& source,
                             const std::vector<bool>& strided) {
  std::optional<Program> moved;
  const Program* program = &source;
  for (const auto plan : {PlanSinkingViews, PlanLiftingChains}) {
    const Moves moves = plan(*program, strided);
    if (moves.empty()) continue;
    SJ_ASSIGN_OR_RETURN(moved, MakeMoves(*program, moves));
    program = &*moved;
  }
  Rewriter rewriter(*program);
  for (const NodeList& group : JoinChains(*program, GroupNodes(*program))) {
    for (const Node* node : group) {
      rewriter.Keep(*node, /*joins_next=*/node != group.back());
    }
  }
  return std::move(rewriter).Finish();
}

}  // namespace sj
