#include "ops/engines/attention/attention_gpu.h"

#include <algorithm>

#include "ops/engines/attention/attention_spec.h"
#include "ops/engines/attention/heads.h"

namespace sj {
namespace {

// Fewer would not fill a fragment.
constexpr int64_t kLeastTensorQueries = 16;
// The keys of a row are cut into parts of at least so many, until there are so
// many blocks for each multiprocessor.
constexpr int64_t kLeastKeysOfPart = 64;
constexpr int64_t kPartsPerMultiprocessor = 8;

}  // namespace

GpuAttention::GpuAttention(const Call& call, const Dim& keys,
                           Lowering& lowering)
    : by_rows_(lowering.AddKernels(
          AttentionSpec(call, lowering, "gpu/attention/rows.h",
                        {"AttendByRows", "JoinAttentionParts"}))) {
  const TensorType& query = call.Tensor("query").type;
  const TensorType& value = call.Tensor("value").type;
  const Dim may_cut = Min(FloorDiv(keys, 2 * kLeastKeysOfPart), 1);
  partials_ = lowering.AddScratch(
      {DType::kF32,
       {may_cut * (kPartsPerMultiprocessor * lowering.concurrency()),
        value.shape[kElementDim] + 2}});
  if (lowering.target().HasTensorCoresFor(query.dtype) &&
      value.dtype == query.dtype &&
      call.Tensor("key").type.dtype == query.dtype &&
      query.shape[kTokenDim].range().max >= kLeastTensorQueries) {
    on_tensor_cores_ = lowering.AddKernels(
        AttentionSpec(call, lowering, "gpu/attention/tensor_attention.h",
                      {"AttendOnTensorCores"}));
  }
}

absl::Status GpuAttention::Run(Launch& launch,
                               const kernel::AttentionArgs& args) const {
  const auto grid_of = [&](int64_t blocks) {
    return Geometry{std::min(blocks, launch.device().max_blocks),
                    kernel::kAttentionThreads};
  };
  const int64_t heads = args.sequences * args.key_heads * args.group;
  if (on_tensor_cores_ && args.queries >= kLeastTensorQueries &&
      std::max(args.key_size, args.value_size) <= kernel::kTensorHeadSize) {
    return launch.Run(
        (*on_tensor_cores_)[0],
        grid_of(heads *
                kernel::CeilDiv<int64_t>(args.queries, kernel::kTensorQueries)),
        args);
  }
  const int64_t rows = heads * args.queries;
  const TensorView& partials = launch[partials_];
  const int64_t parts = std::max<int64_t>(
      std::min(partials.sizes[0] / rows, args.keys / kLeastKeysOfPart), 1);
  const kernel::RowAttentionArgs cut = {args, parts, DataOf<float>(partials)};
  SJ_RETURN_IF_ERROR(launch.Run(by_rows_[0], grid_of(rows * parts), cut));
  if (parts == 1) return absl::OkStatus();
  return launch.Run(by_rows_[1], launch.GridFor(rows * args.value_size), cut);
}

}  // namespace sj
