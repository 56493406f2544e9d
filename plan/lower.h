// The first step from a program to a schedule: what each group of nodes
// launches.

#ifndef SHAPEJIT_PLAN_LOWER_H_
#define SHAPEJIT_PLAN_LOWER_H_

#include <optional>
#include <vector>

#include "base/status.h"
#include "graph/group.h"
#include "graph/program.h"
#include "ops/core/index_map.h"
#include "ops/core/lowering.h"

namespace sj {

struct LoweredGroup {
  Group group;
  // The value behind each operand that comes before the scratch.
  std::vector<ValueId> inputs;
  // The last node's results, and then those of a chain's others that are
  // needed.
  std::vector<ValueId> outputs;
  // The input that a prologue computes, and no memory holds.
  std::optional<ValueId> computed;
  // If it launches nothing, and its output is a view of its input.
  std::optional<IndexMap> index_map;
  Launcher launcher;
  Needs needs;
};

// `strided` says for each of the program's inputs and then each of its outputs
// whether it may have any strides. The result points into `program`.
absl::StatusOr<std::vector<LoweredGroup>> LowerGroups(
    const Program& program, const std::vector<bool>& strided,
    const LoweringOptions& options);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_LOWER_H_
