#include "ops/engines/index_check.h"

#include "ops/engines/loop_nest.h"
#include "templates/common/index_check_args.h"

namespace sj {

absl::Status CheckIndices(Launch& launch, KernelSet::Id kernel,
                          const TensorView& indices, int64_t axis_size,
                          uint32_t* failed) {
  kernel::IndexCheckArgs args;
  kernel::Nest& nest = args.nest;
  if (indices.contiguous()) {
    nest.rank = 1;
    nest.count = nest.sizes[0] = indices.count;
    nest.strides[0][0] = 1;
  } else {
    const DimArray strides = BroadcastStrides(indices, indices.rank);
    DimArray sizes;
    for (int d = 0; d < indices.rank; ++d) {
      sizes[d] = strides[d] == 0 ? 1 : indices.sizes[d];
    }
    BuildNest(absl::MakeSpan(sizes).first(indices.rank), {strides},
              LoopOrder::kFirstOperand, nest);
  }
  args.indices = indices.data;
  args.axis_size = axis_size;
  args.fault = launch.fault_sink();
  if (!launch.device().target.is_gpu()) {
    return launch.Run(kernel, {launch.TasksFor(nest.count, 8)}, args);
  }
  args.failed = failed;
  args.narrow = IsNarrow(nest, 1);
  SJ_RETURN_IF_ERROR(launch.stream().Fill(failed, 0, sizeof(*failed)));
  return launch.Run(kernel, launch.GridFor(nest.count), args);
}

}  // namespace sj
