#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/attention/heads.h"
#include "templates/common/append_cache_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "cache", "[B,G,C,D]"));
  SJ_RETURN_IF_ERROR(RequireHeads(call, inference, "update", "[B,G,S,D]"));
  for (const int dim : {kSequenceDim, kHeadDim, kElementDim}) {
    SJ_RETURN_IF_ERROR(RequireSameDim(call, inference, dim, "update", "cache"));
  }
  TensorType result = call.Tensor("cache").type;
  SJ_RETURN_IF_ERROR(RequireOnePerSequence(call, inference, "position",
                                           result.shape[kSequenceDim]));
  Dim& capacity = result.shape[kTokenDim];
  if (call.Has("capacity")) {
    const Dim wanted = call.Size("capacity");
    SJ_RETURN_IF_ERROR(
        inference.Require(Le(capacity, wanted), "capacity (", wanted,
                          ") must be at least cache dim 2 (", capacity, ")"));
    capacity = wanted;
  }
  const Dim& updates = call.Tensor("update").type.shape[kTokenDim];
  SJ_RETURN_IF_ERROR(
      inference.Require(Le(updates, capacity), "update dim 2 (", updates,
                        ") must not exceed the capacity (", capacity, ")"));
  return inference.AddOutput(result);
}

class AppendCache {
 public:
  AppendCache(const Call& call, Lowering& lowering)
      : cache_(call.Tensor("cache")),
        update_(call.Tensor("update")),
        position_(PositionsOperand(call, "position")),
        output_(lowering.output()),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("append_cache.h"), {"AppendCache"})
                .SetType("Cache", cache_.type.dtype)
                .SetType("Update", update_.type.dtype))) {
    lowering.AllowInPlace(cache_);
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& cache = launch[cache_];
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    const kernel::AppendCacheArgs args = {
        .cache = HeadsOf(cache),
        .update = HeadsOf(launch[update_]),
        .output = HeadsOf(output),
        .position = PositionsOf(launch, position_),
        .sequences = output.sizes[kSequenceDim],
        .heads = output.sizes[kHeadDim],
        .cached = cache.sizes[kTokenDim],
        .updates = launch[update_].sizes[kTokenDim],
        .capacity = output.sizes[kTokenDim],
        .head_size = output.sizes[kElementDim],
        // A run allows no other overlap, but an empty cache may be anywhere.
        .in_place = cache.data == output.data && cache.count == output.count,
        .fault = launch.fault_sink()};
    SJ_RETURN_IF_ERROR(CheckPositions(launch, args.position, args.sequences,
                                      args.last_position()));
    const int64_t count =
        args.sequences * args.heads * args.written() * args.head_size;
    if (launch.device().target.is_gpu()) {
      return launch.Run(kernels_[0], launch.GridFor(count), args);
    }
    if (count == 0) return absl::OkStatus();
    // Each element is read and written.
    return launch.Run(kernels_[0],
                      {launch.TasksFor(count, 2 * SizeOf(output.dtype))}, args);
  }

 private:
  Operand cache_;
  Operand update_;
  Operand position_;
  Operand output_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "append_cache",
      .summary = "Writes the keys or values of new tokens into a cache that "
                 "attention reads.",
      .params = {{.name = "cache",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "[B,G,C,D]: B sequences, G heads and C tokens."},
                 {.name = "update",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "[B,G,S,D]. It is converted to the dtype of cache."},
                 {.name = "position",
                  .kind = Kind::kTensorOrScalar,
                  .dtypes = kIndexDTypes,
                  .doc = "Where the first new token goes along dim 2, for all "
                         "sequences or as [B] for each."},
                 {.name = "capacity",
                  .kind = Kind::kInt,
                  .fallback = None(),
                  .keyword_only = true,
                  .is_size = true,
                  .doc = "Dim 2 of the result: C, which is the default, or "
                         "more. What is new and not written is 0."}},
      .result =
          "[B,G,capacity,D], in the dtype of cache. If the output is "
          "cache itself, whether or not it is declared as state, only the "
          "new tokens are written. Otherwise the rest is copied once.",
      .errors = "A position outside 0..capacity-S is an index error, unless "
                "the result is empty. Nothing is written then.",
      .example = {{"f32:[[[[1,2],[0,0]]]]", "f32:[[[[3,4]]]]", "position=1"},
                  "f32:[[[[1,2],[3,4]]]]"},
      .fault = {kIndexError,
                "position holds $0, but the update fits only from 0 to $1"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return AppendCache(call, lowering); },
      .is_indexed = true,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
