// What the nodes of a program say about quantised weights.

#ifndef SHAPEJIT_GRAPH_QUANTIZED_H_
#define SHAPEJIT_GRAPH_QUANTIZED_H_

#include <optional>
#include <vector>

#include "graph/program.h"
#include "ops/engines/quantized/panels.h"

namespace sj {

// The codes, the scales and any zero points that a node reads.
std::vector<ValueId> QuantizedWeightsOf(const Node& node);
// The bits and the block_size that it was given.
std::vector<NamedArgument> QuantizedAttributesOf(const Node& node);

// The form that a recipe gives its sources, if it packs quantised weights.
std::optional<QuantizedPanels> PanelsMadeBy(const Program& recipe);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_QUANTIZED_H_
