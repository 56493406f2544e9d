#include "ops/engines/largest.h"

#include <algorithm>

#include "templates/common/largest_args.h"

namespace sj {
namespace {

constexpr int64_t kMaxPartials = 1024;

}  // namespace

Largest::Largest(Lowering& lowering, DType dtype, bool refuse_negative)
    : partials_(lowering.AddScratch({DType::kI64, {kMaxPartials + 1}})),
      kernels_(lowering.AddKernels(
          KernelSpec(lowering.Template("largest.h"),
                     {"Largest", "LargestOfPartials"})
              .SetType("Element", dtype)
              .SetBool("kRefuseNegative", refuse_negative))) {}

absl::StatusOr<int64_t> Largest::Find(Launch& launch,
                                      const TensorView& elements) const {
  Geometry geometry = launch.Spread(elements.count, SizeOf(elements.dtype));
  geometry.blocks = std::min(geometry.blocks, kMaxPartials);
  int64_t* const partials = DataOf<int64_t>(launch[partials_]);
  SJ_RETURN_IF_ERROR(
      launch.Run(kernels_[0], geometry,
                 kernel::LargestArgs{elements.data, elements.count, partials,
                                     launch.fault_sink()}));
  if (geometry.blocks == 1) return launch.ReadBack(partials);
  int64_t* const result = partials + kMaxPartials;
  SJ_RETURN_IF_ERROR(
      launch.Run(kernels_[1], {1, geometry.threads},
                 kernel::LargestArgs{partials, geometry.blocks, result}));
  return launch.ReadBack(result);
}

}  // namespace sj
