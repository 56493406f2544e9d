// Makes each output the result of a node of its own, so that a kernel writes
// it. An input, a constant or a result that is returned again is copied.

#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"

namespace sj {

absl::StatusOr<Program> CopyOutputsLast(const Program& program,
                                        absl::Span<const int> outputs) {
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) rewriter.Keep(node, node.joins_next);
  for (const int index : outputs) {
    const ValueId value = program.outputs()[index].value;
    // A view that is an output is a copy, bit for bit.
    rewriter.ReplaceOutput(
        index,
        rewriter.Add("expand", {rewriter[value]},
                     {{"shape", SizeArgument(program.type(value).shape)}}));
  }
  return std::move(rewriter).Finish();
}

absl::StatusOr<Program> CopyOutputs(const Program& program) {
  std::vector<bool> taken(program.value_count());
  std::vector<int> copies;
  // State chooses first, since it may be large and change little.
  for (const bool of_state : {true, false}) {
    for (int i = 0; i < std::ssize(program.outputs()); ++i) {
      const auto& [value, state] = program.outputs()[i];
      if (state.has_value() != of_state) continue;
      if (program.producer(value) == nullptr || taken[value])
        copies.push_back(i);
      taken[value] = true;
    }
  }
  return CopyOutputsLast(program, copies);
}

}  // namespace sj
