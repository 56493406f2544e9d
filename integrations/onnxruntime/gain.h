// Which nodes are better left to ONNX Runtime, though they could be run here.
// It asks a plug-in before it fuses most of its own nodes, so to take one can
// slow its neighbours.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GAIN_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GAIN_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/hints.h"

namespace shapejit::ort {

// The nodes after a convolution that is left. ONNX Runtime fuses those into it,
// or keeps them in its own layout of images. The methods take units, in the
// graph's order.
class Followers {
 public:
  // The convolution that a unit follows, or null.
  const Node* LeaderOf(const Graph& graph,
                       std::span<const Node* const> unit) const;
  void NoteLeft(const Graph& graph, std::span<const Node* const> unit);

 private:
  std::map<std::string, const Node*> leaders_;  // By value.
};

// Those of a partition's connected parts that do too little to pay for entering
// it, and for the copy of what ONNX Runtime would only have reshaped.
std::vector<const Node*> NodesWithoutGain(
    const Graph& graph, std::span<const Node* const> partition, Hints& hints);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_GAIN_H_
