#include "graph/uses.h"

namespace sj {

Uses::Uses(const Program& program)
    : readers_(program.value_count()), is_output_(program.value_count()) {
  for (const Node& node : program.nodes()) {
    for (const ValueId input : node.inputs) {
      std::vector<const Node*>& readers = readers_[input];
      if (readers.empty() || readers.back() != &node) readers.push_back(&node);
    }
  }
  for (const Program::Output& output : program.outputs()) {
    is_output_[output.value] = true;
  }
}

}  // namespace sj
