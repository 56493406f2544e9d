#ifndef SHAPEJIT_GRAPH_GROUP_H_
#define SHAPEJIT_GRAPH_GROUP_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "graph/program.h"

namespace sj {

// Neighbouring nodes that run as one step. If it has a main node, only the last
// has results that others read.
struct Group {
  explicit Group(absl::Span<const Node> all);

  // What the step is named for.
  const Node& leader() const { return main != nullptr ? *main : nodes.front(); }
  // As in "matmul(input f32[n,8], other f32[8,8]) -> add, relu".
  std::string ToString() const;

  absl::Span<const Node> nodes;
  // Elementwise nodes that compute the first tensor of `main`.
  absl::Span<const Node> prologue;
  // Null for a chain of several elementwise nodes, which is all epilogue.
  const Node* main = nullptr;
  // Elementwise nodes that compute the result.
  absl::Span<const Node> epilogue;
};

std::vector<Group> GroupsOf(const Program& program);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_GROUP_H_
