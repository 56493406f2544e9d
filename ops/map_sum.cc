#include "ops/map_sum.h"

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
              {.type = values}) {}

absl::Status MapSum::Run(Launch& launch, absl::Span<const TensorView> inputs,
                         absl::Span<const int64_t> shape, void* output,
                         bool mean) const {
  TensorView values = {.sizes = shape.data(),
                       .count = 1,
                       .rank = static_cast<int32_t>(shape.size())};
  for (const int64_t size : shape) values.count *= size;

  kernel::MapSumArgs args;
  args.partials = DataOf<double>(launch[partials_]);
  args.fault = launch.fault_sink();
  args.failed = Failed(launch);
  SJ_RETURN_IF_ERROR(
      launch.stream().Fill(args.failed, 0, sizeof(*args.failed)));
  int64_t partials = 0;
  if (values.count > 0) {
    Geometry geometry = kernel_.FillArgs(launch, inputs, values, args);
    partials = geometry.blocks = std::min(geometry.blocks, kMaxPartialSums);
    SJ_RETURN_IF_ERROR(launch.Run(kernel_[0], geometry, args));
  }
  if (output == nullptr) return absl::OkStatus();
  return launch.Run(
      kernel_[1], {1, kernel::kBlockThreads},
      kernel::MapSumFinishArgs{args.partials, partials,
                               mean ? static_cast<double>(values.count) : 1,
                               output, args.failed});
}

}  // namespace sj
