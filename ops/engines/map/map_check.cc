#include "ops/engines/map/map_check.h"

namespace sj {

MapCheck::MapCheck(Lowering& lowering, absl::Span<const ElementCheck> checks) {
  for (const auto& [input, predicate, fault_source] : checks) {
    Pass& pass = passes_.emplace_back(Pass{.fault_source = fault_source});
    if (input.is_scalar()) continue;
    pass.kernel.emplace(
        lowering, KernelSpec(lowering.Template("map_check.h"), {"MapCheck"}),
        MapFunction{"common/functors.h", predicate}, std::vector{input},
        input.type.dtype, DType::kBool,
        std::vector{Operand{.type = {DType::kBool, input.type.shape}}});
    if (lowering.target().is_gpu() && !failed_) {
      failed_ = lowering.AddScratch({.dtype = DType::kI32});
    }
  }
}

absl::Status MapCheck::Run(Launch& launch) const {
  kernel::MapArgs args;
  args.fault = launch.fault_sink();
  args.failed = Failed(launch);
  if (args.failed != nullptr) {
    SJ_RETURN_IF_ERROR(
        launch.stream().Fill(args.failed, 0, sizeof(*args.failed)));
  }
  for (const auto& [fault_source, kernel] : passes_) {
    if (!kernel) return ToStatus({.source = fault_source});
    const TensorView& input = launch[kernel->inputs().front()];
    args.fault.source = fault_source;
    const Geometry geometry =
        kernel->FillArgs(launch, {&input, 1}, input.shape(), args);
    SJ_RETURN_IF_ERROR(launch.Run((*kernel)[0], geometry, args));
  }
  return absl::OkStatus();
}

}  // namespace sj
