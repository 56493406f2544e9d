#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/attention/heads.h"
#include "templates/common/append_cache_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = call.Tensor("cache").type;
  const int rank = result.rank();
  if (rank < 2 || rank > kHeadsRank ||
      call.Tensor("update").type.rank() != rank) {
    return inference.Refuse(kShapeError,
                            "cache and update must both have 2, 3 or 4 dims");
  }
  const int64_t given = call.Int("dim");
  if (given == 0 || given <= -rank || given >= rank) {
    return inference.Refuse(kValueError, "dim (", given,
                            ") must be a dim of cache, and not the first");
  }
  const int tokens = WrapAxis(given, rank);
  for (int dim = 0; dim < rank; ++dim) {
    if (dim == tokens) continue;
    SJ_RETURN_IF_ERROR(RequireSameDim(call, inference, dim, "update", "cache"));
  }
  SJ_RETURN_IF_ERROR(RequireOnePerSequence(call, inference, "position",
                                           result.shape[kSequenceDim]));
  Dim& capacity = result.shape[tokens];
  if (call.Has("capacity")) {
    const Dim wanted = call.Size("capacity");
    SJ_RETURN_IF_ERROR(inference.Require(
        Le(capacity, wanted), "capacity (", wanted,
        ") must be at least cache dim ", tokens, " (", capacity, ")"));
    capacity = wanted;
  }
  const Dim& updates = call.Tensor("update").type.shape[tokens];
  SJ_RETURN_IF_ERROR(inference.Require(
      Le(updates, capacity), "update dim ", tokens, " (", updates,
      ") must not exceed the capacity (", capacity, ")"));
  return inference.AddOutput(result);
}

// A tensor as [sequences, heads, tokens, elements]. Of the dims that hold
// neither sequences nor tokens, the last has the elements.
class CacheView {
 public:
  CacheView(const TensorView& view, int token_dim) {
    const DimArray strides = view.Strides();
    int other = kElementDim;
    for (int d = view.rank - 1; d >= 0; --d) {
      const int role = d == 0           ? kSequenceDim
                       : d == token_dim ? kTokenDim
                                        : std::exchange(other, kHeadDim);
      sizes_[role] = view.sizes[d];
      strides_[role] = strides[d];
    }
    heads_ = HeadsOf({.data = view.data,
                      .sizes = sizes_.data(),
                      .strides = strides_.data(),
                      .count = view.count,
                      .rank = kHeadsRank});
  }

  const kernel::Heads& heads() const { return heads_; }
  int64_t size(int role) const { return sizes_[role]; }

 private:
  std::array<int64_t, kHeadsRank> sizes_ = {1, 1, 1, 1};
  std::array<int64_t, kHeadsRank> strides_ = {};
  kernel::Heads heads_;
};

class AppendCache {
 public:
  AppendCache(const Call& call, Lowering& lowering)
      : cache_(call.Tensor("cache")),
        update_(call.Tensor("update")),
        position_(PositionsOperand(call, "position")),
        output_(lowering.output()),
        token_dim_(WrapAxis(call.Int("dim"), cache_.type.rank())),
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
    const CacheView old(cache, token_dim_);
    const CacheView update(launch[update_], token_dim_);
    const CacheView result(output, token_dim_);
    const kernel::AppendCacheArgs args = {
        .cache = old.heads(),
        .update = update.heads(),
        .output = result.heads(),
        .position = PositionsOf(launch, position_),
        .sequences = result.size(kSequenceDim),
        .heads = result.size(kHeadDim),
        .cached = old.size(kTokenDim),
        .updates = update.size(kTokenDim),
        .capacity = result.size(kTokenDim),
        .head_size = result.size(kElementDim),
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
  int token_dim_;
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
                  .doc = "Has 2 to 4 dims, as in [B,G,C,D]: B sequences, G "
                         "heads and C tokens."},
                 {.name = "update",
                  .kind = Kind::kTensor,
                  .dtypes = kFloatDTypes,
                  .doc = "The same with S tokens. It is converted to the dtype "
                         "of cache."},
                 {.name = "position",
                  .kind = Kind::kTensorOrScalar,
                  .dtypes = kIndexDTypes,
                  .doc = "Where the first new token goes, for all "
                         "sequences or as [B] for each."},
                 {.name = "capacity",
                  .kind = Kind::kInt,
                  .fallback = None(),
                  .keyword_only = true,
                  .is_size = true,
                  .doc =
                      "The tokens of the result: C, which is the default, or "
                      "more. What is new and not written is 0."},
                 {.name = "dim",
                  .kind = Kind::kInt,
                  .fallback = int64_t{-2},
                  .keyword_only = true,
                  .doc = "The dim of the tokens."}},
      .result =
          "The type of cache, with capacity tokens. If the output is "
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
