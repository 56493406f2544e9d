// A product with the transpose of dequantised weights, and a gather of their
// rows. Both can read the codes instead.

#include "graph/quantized.h"

#include "graph/passes/recognize/families.h"

namespace sj {
namespace {

std::vector<Drafted> DraftedWeightsOf(const Node& dequantize,
                                      const Draft& draft) {
  std::vector<Drafted> tensors;
  for (const ValueId part : QuantizedWeightsOf(dequantize)) {
    tensors.push_back(draft[part]);
  }
  return tensors;
}

}  // namespace

Drafted RecognizeQuantizedProduct(const Term& term, Draft& draft) {
  const Term right = term.Argument("matmul", 1);
  const Node* const source = right.Argument("transpose").From("dequantize");
  if (source == nullptr ||
      std::ranges::is_sorted(PermutationOf(*right.producer()))) {
    return std::nullopt;
  }
  std::vector<Drafted> tensors = DraftedWeightsOf(*source, draft);
  tensors.insert(tensors.begin(), draft[term.Argument("matmul")]);
  return draft.Add("quantized_matmul", tensors, QuantizedAttributesOf(*source));
}

Drafted RecognizeQuantizedGather(const Term& term, Draft& draft) {
  const Node* const source = term.Argument("gather").From("dequantize");
  if (source == nullptr ||
      WrapAxis(term.producer()->call().Int("axis"), 2) != 0) {
    return std::nullopt;
  }
  std::vector<Drafted> tensors = DraftedWeightsOf(*source, draft);
  tensors.insert(tensors.begin() + 2,
                 draft[term.producer()->Tensor("indices")]);
  std::vector<NamedArgument> attributes = QuantizedAttributesOf(*source);
  attributes.push_back({"width", source->call()["width"]});
  attributes.push_back({"dtype", source->call()["dtype"]});
  return draft.Add("quantized_gather", tensors, std::move(attributes));
}

}  // namespace sj
