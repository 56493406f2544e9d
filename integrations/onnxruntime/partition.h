// Divides a graph between shapejit and ONNX Runtime.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PARTITION_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// Nodes that become one program, each after those that it reads.
using Partition = std::vector<const Node*>;

// No path leaves a partition and comes back to it, and each has an output.
// No computed f16 value enters or leaves one, but as an output of the model.
// `refuse` is told of each node that is in none, and why. `warn` is told where
// one node has cost others their place.
std::vector<Partition> FindPartitions(
    const Graph& graph,
    const std::function<void(const Node&, const std::string&)>& refuse,
    const std::function<void(const std::string&)>& warn);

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
