// Finds the operators that exporters take apart, and puts them together again.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PATTERNS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PATTERNS_H_

#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// Nodes that give the same `outputs` as the graph's, all of which must
// translate. A group that spells out LayerNormalization, RMSNormalization or
// Gelu is that one node, and nodes that no output needs are left out.
std::vector<Node> Recompose(const Graph& graph,
                            const std::vector<std::string>& outputs);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_PATTERNS_H_
