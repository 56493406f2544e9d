// Where f16 values are rounded.
//
// The CPU provider runs an f16 graph in f32, and models have come to rely on
// that. So a value that a node computes stays an f32, for every node that reads
// it, until the model outputs it.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PRECISION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PRECISION_H_

#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// The f16 values that nodes move or cast, and that none computes with. The CPU
// provider rounds a cast to f16 for the first kind of reader and not the
// second, but here all readers see one number.
std::set<std::string> ValuesOnlyMovedOrCast(const Graph& graph);

// The groups of nodes that pass computed f16 values to each other. Each must
// run in one place, since a partition's inputs and outputs are real f16.
std::vector<std::vector<const Node*>> UnroundedGroups(const Graph& graph);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PRECISION_H_
