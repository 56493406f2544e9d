// The stages of the pass `fuse`, in their order. The first two get views out
// from between elementwise nodes, so that the others need not know of them.
// Each has a file that says more, and takes time linear in the nodes.

#ifndef SHAPEJIT_GRAPH_PASSES_FUSE_STAGES_H_
#define SHAPEJIT_GRAPH_PASSES_FUSE_STAGES_H_

#include <cstddef>
#include <vector>

#include "graph/passes/fuse/moves.h"
#include "graph/program.h"

namespace sj {

// Bounds the time that one kernel takes to compile.
inline constexpr size_t kMaxChainNodes = 32;
// The most views that a node is moved past.
inline constexpr size_t kMaxViewsPassed = 6;

using NodeList = std::vector<const Node*>;

// `strided` is as for Fuse.
Moves PlanSinkingViews(const Program& program,
                       const std::vector<bool>& strided);
Moves PlanLiftingChains(const Program& program,
                        const std::vector<bool>& strided);
// The groups, and the nodes of each, are in an order in which they can run.
std::vector<NodeList> GroupNodes(const Program& program);
std::vector<NodeList> JoinChains(const Program& program,
                                 std::vector<NodeList> groups);

// For each value, whether it is an input or a view of one. An output may take
// an input's memory once that has been read, so the reading of these must not
// move past the writing of an output.
std::vector<bool> ViewsOfInputs(const Program& program);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_FUSE_STAGES_H_
