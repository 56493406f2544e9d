// A convolution whose channels are then scaled by constants, as by a batch
// norm. Its weights can be scaled instead, once.

#include <vector>

#include "graph/passes/recognize/families.h"
#include "shape/broadcast.h"

namespace sj {

Drafted RecognizeScaledConvolution(const Term& term, Draft& draft) {
  for (const auto& [sums, scales] : term.BothWays("mul")) {
    const Node* const node = sums.From("convolution");
    if (node == nullptr || !scales.is_value() || !scales.is_invariant() ||
        draft.uses().SoleReader(sums.value()) == nullptr ||
        node->call().Bool("transposed")) {
      continue;
    }
    const Term weight = sums.Other(node->Tensor("weight"));
    const int rank = weight.type().rank();
    const Dim columns = weight.type().shape[0];
    Shape by_channel(rank, 1);
    by_channel[1] = columns;
    // Narrow weights would be rounded again.
    if (!weight.is_invariant() || SizeOf(weight.type().dtype) < 4 ||
        scales.type().rank() > rank ||
        !IsProvedSame(PaddedTo(rank, scales.type().shape), by_channel)) {
      continue;
    }
    std::swap(by_channel[0], by_channel[1]);
    std::vector<Drafted> tensors;
    tensors.reserve(node->inputs.size());
    for (const ValueId input : node->inputs) tensors.push_back(draft[input]);
    const auto scale = [&](const Operand& operand, const Shape& shape) {
      Drafted& tensor = tensors[operand.index];
      tensor = draft.Add("mul", {tensor, draft.Reshape(draft[scales], shape)});
    };
    scale(node->call().Tensor("weight"), by_channel);
    if (node->call().Has("bias")) scale(node->call().Tensor("bias"), {columns});
    return draft.Repeat(node->call(), tensors);
  }
  return std::nullopt;
}

}  // namespace sj
