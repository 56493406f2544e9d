#ifndef SHAPEJIT_GRAPH_USES_H_
#define SHAPEJIT_GRAPH_USES_H_

#include <vector>

#include "absl/types/span.h"
#include "graph/program.h"

namespace sj {

// Who needs each value of a program, which must not change meanwhile.
class Uses {
 public:
  explicit Uses(const Program& program);

  // In order, and each once.
  absl::Span<const Node* const> readers(ValueId value) const {
    return readers_[value];
  }
  bool is_output(ValueId value) const { return is_output_[value]; }
  // Null unless one node reads the value, and nothing else needs it.
  const Node* SoleReader(ValueId value) const {
    return readers_[value].size() == 1 && !is_output(value)
               ? readers_[value].front()
               : nullptr;
  }

 private:
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_output_;
};

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_USES_H_
