#include "graph/quantized.h"

namespace sj {

std::vector<ValueId> QuantizedWeightsOf(const Node& node) {
  std::vector<ValueId> parts = {node.Tensor("codes"), node.Tensor("scales")};
  if (node.call().Has("zero_points")) {
    parts.push_back(node.Tensor("zero_points"));
  }
  return parts;
}

std::vector<NamedArgument> QuantizedAttributesOf(const Node& node) {
  return {{"bits", node.call()["bits"]},
          {"block_size", node.call()["block_size"]}};
}

std::optional<QuantizedPanels> PanelsMadeBy(const Program& recipe) {
  if (recipe.nodes().size() != 1) return std::nullopt;
  const Call& call = recipe.nodes().front().call();
  if (call.op().name != "pack_quantized") return std::nullopt;
  const Shape& codes = call.Tensor("codes").type.shape;
  return QuantizedPanels{Quantization::Of(call), codes[0].offset(),
                         codes[1].offset(),
                         call.Tensor("scales").type.shape[1].offset()};
}

}  // namespace sj
