// What nodes suggest about the shapes of values for which none is declared.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RANKS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RANKS_H_

#include <cstddef>
#include <optional>
#include <string>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// Whether its first result has the shape of its first input. It answers only
// for kinds of node that may well be left.
bool KeepsShape(const Node& node);

// Of a result, where that does not follow those of the inputs.
std::optional<size_t> FixedRank(const Node& node, size_t result);

// The rank that the nodes after a value need it to have. If they allow several,
// it is the nearest to `likely`.
size_t RankForReaders(const Graph& graph, const std::string& name,
                      size_t likely);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RANKS_H_
