// Lets a product with the transpose of dequantised weights, and a gather of
// their rows, read the codes instead. The product then sums in another order,
// and does not round the weights, so only a relaxed plan does this.

#include <optional>
#include <utility>
#include <vector>

#include "graph/passes/quantized.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"

namespace sj {
namespace {

std::optional<ValueId> AsQuantizedProduct(const Program& program,
                                          const Node& matmul,
                                          Rewriter& rewriter) {
  const ValueId input = matmul.Tensor("input");
  const std::optional<ValueId> weights =
      Untransposed(program, matmul.Tensor("other"));
  const Node* const source =
      weights ? Term(program, *weights).From("dequantize") : nullptr;
  const DType dtype = program.type(input).dtype;
  if (source == nullptr || !kQuantizableDTypes.Contains(dtype) ||
      dtype != program.type(matmul.result()).dtype) {
    return std::nullopt;
  }
  std::vector<ValueId> tensors = {rewriter[input]};
  for (const ValueId part : QuantizedWeightsOf(*source)) {
    tensors.push_back(rewriter[part]);
  }
  return rewriter.Add("quantized_matmul", tensors,
                      QuantizedAttributesOf(*source));
}

std::optional<ValueId> AsQuantizedGather(const Program& program,
                                         const Node& gather,
                                         Rewriter& rewriter) {
  const Node* const source =
      Term(program, gather.Tensor("input")).From("dequantize");
  if (source == nullptr || WrapAxis(gather.call().Int("axis"), 2) != 0) {
    return std::nullopt;
  }
  std::vector<ValueId> tensors = QuantizedWeightsOf(*source);
  tensors.insert(tensors.begin() + 2, gather.Tensor("indices"));
  for (ValueId& tensor : tensors) tensor = rewriter[tensor];
  std::vector<NamedArgument> attributes = QuantizedAttributesOf(*source);
  attributes.push_back({"width", source->call()["width"]});
  attributes.push_back({"dtype", source->call()["dtype"]});
  return rewriter.Add("quantized_gather", tensors, std::move(attributes));
}

}  // namespace

absl::StatusOr<Program> RecognizeQuantized(const Program& program) {
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    std::optional<ValueId> replacement;
    if (node.op().name == "matmul") {
      replacement = AsQuantizedProduct(program, node, rewriter);
    } else if (node.op().name == "gather") {
      replacement = AsQuantizedGather(program, node, rewriter);
    }
    if (replacement) {
      rewriter.Replace(node.result(), *replacement);
    } else {
      rewriter.Keep(node);
    }
  }
  SJ_ASSIGN_OR_RETURN(const Program result, std::move(rewriter).Finish());
  return RemoveDeadNodes(result);
}

}  // namespace sj
