// Decides which of a program's nodes share their kernels.

#ifndef SHAPEJIT_GRAPH_PASSES_FUSE_H_
#define SHAPEJIT_GRAPH_PASSES_FUSE_H_

#include <vector>

#include "graph/program.h"

namespace sj {

// Nodes that run as one step. Only the last has results that others read.
struct Group {
  using Nodes = std::vector<const Program::Node*>;

  // Elementwise nodes that compute the first tensor of `main`.
  Nodes prologue;
  // Null for a chain of several elementwise nodes, which is all epilogue.
  const Program::Node* main = nullptr;
  // Elementwise nodes that compute the result.
  Nodes epilogue;

  const Program::Node& last() const {
    return epilogue.empty() ? *main : *epilogue.back();
  }
};

// Both return groups in the order of their last nodes.
std::vector<Group> KeepApart(const Program& program);

// A node joins those that read its result if they are all in one prologue or
// epilogue, and the result is proved to have the shape that they compute. So no
// element is computed twice.
std::vector<Group> Fuse(const Program& program);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_FUSE_H_
