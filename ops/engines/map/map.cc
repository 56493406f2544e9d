#include "ops/engines/map/map.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sj {
namespace {

MapKernel MakeCopyKernel(Lowering& lowering, DType from, DType to) {
  // One kernel moves all dtypes of a size, in all layouts.
  if (from == to) from = to = IntegerOfSameSize(to);
  return {lowering,
          {lowering.Template("map.h"), {"Map"}},
          {"common/functors.h", "Identity"},
          {{.type = {.dtype = from}, .strided = true}},
          to,
          to,
          {.type = {.dtype = to}, .strided = true}};
}

MapKernel MakeChainKernel(Lowering& lowering, const Expression& chain) {
  KernelSpec spec(lowering.Template("map.h"), {"Map"});
  chain.AddTo(spec, "Chain");
  return {lowering,
          std::move(spec),
          {"common/fused.h", "Chain", chain.cost()},
          {chain.inputs().begin(), chain.inputs().end()},
          chain.widest_dtype(),
          chain.dtype(),
          lowering.output()};
}

}  // namespace

DType IntegerOfSameSize(DType dtype) {
  return *std::ranges::find_if(kDTypes, [&](DType other) {
    return KindOf(other) == DTypeKind::kInteger &&
           SizeOf(other) == SizeOf(dtype);
  });
}

Map::Map(Lowering& lowering, MapKernel kernel,
         absl::Span<const ElementCheck> checks)
    : output_(lowering.output()),
      kernel_(std::move(kernel)),
      check_(lowering, checks) {
  for (const Operand& input : kernel_.inputs()) lowering.AllowInPlace(input);
}

Map::Map(Lowering& lowering, const Element& element)
    : Map(lowering,
          {lowering,
           {lowering.Template("map.h"), {"Map"}},
           element.function,
           element.inputs,
           element.operand_dtype,
           element.result_dtype,
           lowering.output()},
          element.checks) {}

Map::Map(Lowering& lowering, const Expression& chain)
    : Map(lowering, MakeChainKernel(lowering, chain), chain.checks()) {}

[[gnu::flatten]] absl::Status Map::operator()(Launch& launch) const {
  std::array<TensorView, kernel::kMaxOperands - 1> views;
  size_t count = 0;
  for (const Operand& input : kernel_.inputs()) views[count++] = launch[input];
  return Run(launch, {views.data(), count});
}

absl::Status Map::Run(Launch& launch,
                      absl::Span<const TensorView> inputs) const {
  const TensorView& output = launch[output_];
  // With no results, no element of an input is used.
  if (output.count == 0) return absl::OkStatus();
  if (!check_.empty()) SJ_RETURN_IF_ERROR(check_.Run(launch));
  return kernel_.Run(launch, inputs, output, check_.Failed(launch));
}

Copier::Copier(Lowering& lowering, DType from, DType to)
    : kernel_(MakeCopyKernel(lowering, from, to)) {}

}  // namespace sj
