// The parts of passes that deal with quantised weights. Each has a file of its
// name, which says what it does.

#ifndef SHAPEJIT_GRAPH_PASSES_QUANTIZED_H_
#define SHAPEJIT_GRAPH_PASSES_QUANTIZED_H_

#include <optional>
#include <vector>

#include "base/status.h"
#include "graph/program.h"
#include "ops/engines/quantized/panels.h"
#include "runtime/target.h"

namespace sj {

absl::StatusOr<Program> RecognizeQuantized(const Program& program);
absl::StatusOr<Program> MergeQuantized(const Program& program);
absl::StatusOr<Program> SelectQuantized(const Program& program,
                                        const Target& target);

// The codes, the scales and any zero points that a node reads.
std::vector<ValueId> QuantizedWeightsOf(const Node& node);
// The bits and the block_size that it was given.
std::vector<NamedArgument> QuantizedAttributesOf(const Node& node);

// The form that a recipe gives its sources, if it packs quantised weights.
std::optional<QuantizedPanels> PanelsMadeBy(const Program& recipe);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_QUANTIZED_H_
