#include "ops/engines/attention/past_joiner.h"

#include <algorithm>
#include <cstddef>

#include "ops/engines/attention/heads.h"
#include "templates/common/append_cache_args.h"

namespace sj {
namespace {

kernel::Heads HeadsFrom(const TensorView& view, int64_t token) {
  kernel::Heads heads = HeadsOf(view);
  if (token > 0)
    heads.data = view.data + token * heads.pitch * SizeOf(view.dtype);
  return heads;
}

}  // namespace

PastJoiner::Part::Part(const Call& call, const std::string& name,
                       const Operand& output, Lowering& lowering)
    : past(call.Tensor("past_" + name)),
      update(call.Tensor(name)),
      joined(output),
      kernels(
          lowering.AddKernels(KernelSpec("cpu/append_cache.h", {"AppendCache"})
                                  .SetType("Cache", past.type.dtype)
                                  .SetType("Update", update.type.dtype))) {}

bool PastJoiner::Part::IsWorthLeaving(const Launch& launch) const {
  // The kernel writes past the caches, which could have kept a smaller one.
  constexpr int64_t kLeastBytes = int64_t{128} << 10;
  return launch[past].contiguous() && launch[joined].contiguous() &&
         launch[past].Bytes() >= kLeastBytes;
}

absl::Status PastJoiner::Part::JoinFrom(Launch& launch,
                                        int64_t first_token) const {
  const TensorView& output = launch[joined];
  if (output.count == 0) return absl::OkStatus();
  const int64_t cached = launch[past].sizes[kTokenDim] - first_token;
  const kernel::AppendCacheArgs args = {
      .cache = HeadsFrom(launch[past], first_token),
      .update = HeadsOf(launch[update]),
      .output = HeadsFrom(output, first_token),
      .position = {.scalar = cached},
      .sequences = output.sizes[kSequenceDim],
      .heads = output.sizes[kHeadDim],
      .cached = cached,
      .updates = launch[update].sizes[kTokenDim],
      .capacity = output.sizes[kTokenDim] - first_token,
      .head_size = output.sizes[kElementDim]};
  // Each element is read and written.
  const int64_t tasks =
      launch.TasksFor(args.sequences * args.heads * args.capacity,
                      2 * args.head_size * SizeOf(output.dtype));
  return launch.Run(kernels[0], {tasks}, args);
}

PastJoiner::PastJoiner(const Call& call, Lowering& lowering)
    : keys_(call, "key", lowering.output(1), lowering),
      values_(call, "value", lowering.output(2), lowering) {}

absl::StatusOr<kernel::attention::UncopiedPast> PastJoiner::Join(
    Launch& launch, bool leaves_most) const {
  kernel::attention::UncopiedPast uncopied = {};
  const int64_t tokens = std::min(launch[keys_.past].sizes[kTokenDim],
                                  launch[values_.past].sizes[kTokenDim]);
  if (leaves_most && keys_.IsWorthLeaving(launch) &&
      values_.IsWorthLeaving(launch) &&
      tokens > kernel::attention::FewRowsJob::kBlockKeys) {
    uncopied = {HeadsOf(launch[keys_.past]), HeadsOf(launch[values_.past]),
                tokens - kernel::attention::FewRowsJob::kBlockKeys};
  }
  SJ_RETURN_IF_ERROR(keys_.JoinFrom(launch, uncopied.tokens));
  SJ_RETURN_IF_ERROR(values_.JoinFrom(launch, uncopied.tokens));
  return uncopied;
}

}  // namespace sj
