// Lowers a group of nodes as if it were one.

#ifndef SHAPEJIT_PLAN_LOWER_H_
#define SHAPEJIT_PLAN_LOWER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "graph/passes/fuse.h"
#include "graph/program.h"
#include "ops/core/lowering.h"

namespace sj {

struct LoweredGroup {
  // The value behind each operand that comes before the outputs.
  std::vector<ValueId> inputs;
  // The one among those that a prologue computes, and no memory holds.
  std::optional<ValueId> computed;
  bool is_fused = false;
  Launcher launcher;
  Needs needs;
};

// Says what is known of a value, in an Operand whose index is not set.
using OperandOf = absl::FunctionRef<Operand(ValueId)>;

// The node's call, with its tensors marked as strided or constant.
Call CallWithLayouts(const Program::Node& node, OperandOf operand_of);

absl::StatusOr<LoweredGroup> Lower(const Group& group, OperandOf operand_of,
                                   const LoweringOptions& options);

// As in "matmul(input f32[n,8], other f32[8,8]) -> add, relu".
std::string Describe(const Group& group);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_LOWER_H_
