// Makes each output the result of a node of its own, so that a kernel writes
// it. An input, a constant or a result that is returned again is copied.

#include <map>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"

namespace sj {

absl::StatusOr<Program> CopyOutputsLast(const Program& program,
                                        absl::Span<const int> outputs) {
  std::map<ValueId, ValueId> stored;
  for (const int index : outputs) stored[program.outputs()[index].value] = -1;
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    rewriter.Keep(node, node.joins_next);
    // A view would be read at the end, when its source may have changed.
    if (node.op().index_map && stored.contains(node.result())) {
      stored[node.result()] = rewriter.Add("copy", {rewriter[node.result()]});
    }
  }
  for (const int index : outputs) {
    const ValueId value = program.outputs()[index].value;
    rewriter.ReplaceOutput(
        index, rewriter.Add("copy", {stored[value] >= 0 ? stored[value]
                                                        : rewriter[value]}));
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
