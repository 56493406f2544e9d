#include "ops/engines/map/map_sum.h"

#include <algorithm>
#include <utility>

#include "templates/common/map_sum_args.h"

namespace sj {
namespace {

constexpr int64_t kMaxPartialSums = 2048;

}  // namespace

MapSum::MapSum(Lowering& lowering, const MapFunction& function,
               std::vector<Operand> inputs, DType operand_dtype,
               const TensorType& values)
    : partials_(lowering.AddScratch({DType::kF64, {kMaxPartialSums}})),
      failed_(lowering.AddScratch({.dtype = DType::kI32})),
      kernel_(lowering,
              {lowering.Template("map_sum.h"), {"MapSum", "MapSumFinish"}},
              function, std::move(inputs), operand_dtype, values.dtype,
              {{.type = values}}) {}

absl::Status MapSum::Run(Launch& launch, absl::Span<const TensorView> inputs,
                         absl::Span<const int64_t> shape, void* output,
                         bool mean) const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;

  kernel::MapArgs args;
  args.partials = DataOf<double>(launch[partials_]);
  args.fault = launch.fault_sink();
  args.failed = DataOf<uint32_t>(launch[failed_]);
  SJ_RETURN_IF_ERROR(
      launch.stream().Fill(args.failed, 0, sizeof(*args.failed)));
  int64_t partials = 0;
  if (count > 0) {
    Geometry geometry = kernel_.FillArgs(launch, inputs, shape, args);
    partials = geometry.blocks = std::min(geometry.blocks, kMaxPartialSums);
    SJ_RETURN_IF_ERROR(launch.Run(kernel_[0], geometry, args));
  }
  return launch.Run(
      kernel_[1], {1, kernel::kBlockThreads},
      kernel::MapSumFinishArgs{args.partials, partials,
                               mean ? static_cast<double>(count) : 1, output,
                               args.failed});
}

}  // namespace sj
