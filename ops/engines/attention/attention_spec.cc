#include "ops/engines/attention/attention_spec.h"

#include <utility>

#include "ops/engines/attention/heads.h"

namespace sj {

std::optional<int64_t> GroupOfAttention(const Call& call) {
  const Dim& heads = call.Tensor("query").type.shape[kHeadDim];
  const Dim& key_heads = call.Tensor("key").type.shape[kHeadDim];
  if (Eq(heads, key_heads).IsProved()) return 1;
  if (!heads.constant() || key_heads.constant().value_or(0) == 0) {
    return std::nullopt;
  }
  return *heads.constant() / *key_heads.constant();
}

KernelSpec AttentionSpec(const Call& call, const Lowering& lowering,
                         std::string header, std::vector<std::string> kernels) {
  const TensorType& key = call.Tensor("key").type;
  const TensorType& value = call.Tensor("value").type;
  const Operand* const mask = call.FindTensor("mask");
  const std::optional<int64_t> group = GroupOfAttention(call);
  return KernelSpec(std::move(header), std::move(kernels))
      .SetType("Query", call.Tensor("query").type.dtype)
      .SetType("Key", key.dtype)
      .SetType("Value", value.dtype)
      .SetType("Mask", mask != nullptr ? mask->type.dtype : DType::kBool)
      .SetFact("KeySize", lowering.FactOf(key.shape[kElementDim]))
      .SetFact("ValueSize", lowering.FactOf(value.shape[kElementDim]))
      .SetFact("Group", group ? lowering.FactOf(*group) : Fact());
}

}  // namespace sj
