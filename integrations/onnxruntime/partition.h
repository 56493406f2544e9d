// Divides a graph between shapejit and ONNX Runtime.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/hints.h"

namespace shapejit::ort {

// Nodes that become one program, each after those that it reads.
using Partition = std::vector<const Node*>;

// Why each node is left to ONNX Runtime.
using Refusals = std::map<const Node*, std::string>;

struct DivisionOptions {
  // Kinds of node to leave, with or without their domains.
  std::set<std::string> leave;
  // Whether to claim even what gains nothing.
  bool claims_all = false;
  bool is_subgraph = false;
};

struct Division {
  // No path leaves a partition and comes back to it, and each has an output. No
  // computed f16 value enters or leaves one, but as an output of the graph.
  std::vector<Partition> partitions;
  Refusals refusals;  // For all other nodes.
  // Where one node has cost others their place.
  std::vector<std::string> warnings;
  Hints hints;
};

Division Divide(const Graph& graph, const DivisionOptions& options);

// The constants that are better left with ONNX Runtime, and read in place.
//
// It keeps either all of a partition's constants or none, and a plan copies
// each one that it is given. So this is the large tables that are only looked
// up, if they outweigh the rest, and otherwise nothing. What it has mapped from
// a file takes no memory to keep, and so does not count among the rest.
std::set<std::string> TablesToBorrow(const Graph& graph,
                                     const Partition& partition);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_
