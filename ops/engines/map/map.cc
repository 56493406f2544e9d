#include "ops/engines/map/map.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sj {
namespace {

using Views = std::array<TensorView, kernel::kMaxChainTensors>;

absl::Span<const TensorView> ViewsOf(const Launch& launch,
                                     absl::Span<const Operand> operands,
                                     Views& room) {
  for (size_t i = 0; i < operands.size(); ++i) room[i] = launch[operands[i]];
  return {room.data(), operands.size()};
}

MapKernel MakeCopyKernel(Lowering& lowering, DType from, DType to) {
  // One kernel moves all dtypes of a size, in all layouts.
  if (from == to) from = to = IntegerOfSameSize(to);
  return {lowering,
          {lowering.Template("map.h"), {"Map"}},
          {"common/functors.h", "Identity"},
          {{.type = {.dtype = from}, .strided = true}},
          to,
          to,
          {{.type = {.dtype = to}, .strided = true}}};
}

MapKernel MakeChainKernel(Lowering& lowering, const Expression& chain,
                          absl::Span<const Operand> outputs) {
  KernelSpec spec(lowering.Template("map.h"), {"Map"});
  chain.AddTo(spec, "Chain");
  return {lowering,
          std::move(spec),
          {"common/fused.h", "Chain", chain.cost()},
          {chain.inputs().begin(), chain.inputs().end()},
          chain.widest_dtype(),
          chain.dtype(),
          outputs};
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
    : outputs_(lowering.outputs().begin(), lowering.outputs().end()),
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
           lowering.outputs()},
          element.checks) {}

Map::Map(Lowering& lowering, const Expression& chain)
    : Map(lowering, MakeChainKernel(lowering, chain, lowering.outputs()),
          chain.checks()) {}

[[gnu::flatten]] absl::Status Map::operator()(Launch& launch) const {
  Views inputs;
  return Run(launch, ViewsOf(launch, kernel_.inputs(), inputs));
}

absl::Status Map::Run(Launch& launch,
                      absl::Span<const TensorView> inputs) const {
  // With no results, no element of an input is used.
  if (launch[outputs_.front()].count == 0) return absl::OkStatus();
  if (!check_.empty()) SJ_RETURN_IF_ERROR(check_.Run(launch));
  Views outputs;
  return kernel_.Run(launch, inputs, ViewsOf(launch, outputs_, outputs),
                     check_.Failed(launch));
}

ChainWriter::ChainWriter(Lowering& lowering, const Expression& chain,
                         const TensorType& result)
    : kernel_(MakeChainKernel(lowering, chain, {{.type = result}})) {}

absl::Status ChainWriter::Run(Launch& launch, const TensorView& to) const {
  Views inputs;
  return kernel_.Run(launch, ViewsOf(launch, kernel_.inputs(), inputs),
                     {&to, 1}, /*skip=*/nullptr);
}

Copier::Copier(Lowering& lowering, DType from, DType to)
    : kernel_(MakeCopyKernel(lowering, from, to)) {}

}  // namespace sj
