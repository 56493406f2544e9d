#include "ops/core/lowering.h"

#include <algorithm>

namespace sj {

Fact Lowering::FactOf(const Dim& size) const {
  if (!specialize()) return {};
  const Range range = size.range();
  if (range.min == range.max) return Fact::Exactly(range.min);
  // A fact that no kernel could use would only cause another compile.
  const int64_t divisor = size.divisor();
  if (range.min <= 2 && range.max == kUnbounded && divisor % 2 != 0) return {};
  return {std::max<int64_t>(range.min, 0), range.max, divisor};
}

KernelSet Lowering::AddKernels(KernelSpec spec) {
  const KernelSet set = {kernel_count_};
  kernel_count_ += static_cast<int>(spec.Symbols().size());
  needs_.kernels.push_back(std::move(spec));
  return set;
}

Operand Lowering::AddScratch(TensorType type) {
  needs_.scratch.push_back(type);
  return {outputs_.back().index + static_cast<int>(needs_.scratch.size()),
          std::move(type)};
}

SizeId Lowering::AddSize(Dim size) {
  needs_.sizes.push_back(std::move(size));
  return {static_cast<int>(needs_.sizes.size()) - 1};
}

void Lowering::AllowInPlace(const Operand& input) {
  if (!input.is_scalar()) needs_.in_place_inputs.push_back(input.index);
}

}  // namespace sj
