#include "ops/engines/attention/attention_cpu.h"

#include <algorithm>
#include <utility>

#include "ops/engines/attention/attention_spec.h"
#include "ops/engines/attention/heads.h"

namespace sj {
namespace {

using kernel::attention::FewRowsJob;
using kernel::attention::kLineFloats;
using kernel::attention::ManyRowsJob;
using kernel::attention::UncopiedPast;

// From so many rows on, a vector of rows is faster than a vector of elements.
// One token counts as few in any case, since only its keys can be shared out.
constexpr int64_t kLeastOfManyRows = 16;
// Several, so that a thread that starts late holds nobody up.
constexpr int64_t kFewRowsTasksPerThread = 4;

// At least PitchFor(size).
Dim RoomForHead(const Dim& size) {
  return (CeilDiv(size, kLineFloats) + 1) * kLineFloats;
}

// At least FewRowsJob::ChunksFor(keys).
Dim MostChunksFor(const Dim& keys) {
  return Min(2 * FloorDiv(keys, 2 * FewRowsJob::kKeysPerChunk) + 2,
             FewRowsJob::kMostChunks);
}

// How many tasks are worth starting, given that each should have `least` of the
// work: one, or the same number for each thread.
int64_t TasksForWork(double work, double least, int64_t threads, int64_t most) {
  const auto tasks =
      static_cast<int64_t>(std::min(work / least, static_cast<double>(most)));
  if (tasks < 2 || threads == 1) return 1;
  return tasks < threads ? tasks : tasks / threads * threads;
}

}  // namespace

CpuAttention::CpuAttention(const Call& call, const Dim& keys,
                           Lowering& lowering) {
  const Shape& query = call.Tensor("query").type.shape;
  const Shape& value = call.Tensor("value").type.shape;
  const Dim& tokens = query[kTokenDim];
  const Dim room =
      RoomForHead(query[kElementDim]) + RoomForHead(value[kElementDim]);
  const std::optional<int64_t> group = GroupOfAttention(call);
  const Dim least_rows = tokens * group.value_or(1);
  if (!Le(2, tokens).IsProved() ||
      !Le(kLeastOfManyRows, least_rows).IsProved()) {
    const Dim most_rows = query[kHeadDim] * Min(tokens, Dim(kLeastOfManyRows));
    few_ = {
        lowering.AddKernels(AttentionSpec(call, lowering,
                                          "cpu/attention/few_rows.h",
                                          {"AttendFewRows", "MergeChunks"})),
        lowering.AddScratch({DType::kF32,
                             {kFewRowsTasksPerThread * lowering.concurrency(),
                              FewRowsJob::kScratchRows * room}}),
        lowering.AddScratch(
            {DType::kF32,
             {query[kSequenceDim], most_rows, MostChunksFor(keys),
              RoomForHead(value[kElementDim])}})};
  }
  if (!Le(tokens, 1).IsProved() &&
      !(group && Lt(least_rows, kLeastOfManyRows).IsProved())) {
    many_ = {
        lowering.AddKernels(AttentionSpec(
            call, lowering, "cpu/attention/many_rows.h", {"AttendManyRows"})),
        lowering.AddScratch(
            {DType::kF32,
             {lowering.concurrency(), ManyRowsJob::kScratchRows * room}})};
  }
}

bool CpuAttention::HasFewRows(const kernel::AttentionArgs& args) {
  return args.queries == 1 || args.queries * args.group < kLeastOfManyRows;
}

absl::Status CpuAttention::Run(Launch& launch,
                               const kernel::AttentionArgs& args,
                               const UncopiedPast& past) const {
  return HasFewRows(args) ? RunFewRows(launch, args, past)
                          : RunManyRows(launch, args);
}

absl::Status CpuAttention::RunFewRows(Launch& launch,
                                      const kernel::AttentionArgs& args,
                                      const UncopiedPast& past) const {
  const TensorView& scratch = launch[few_->scratch];
  FewRowsJob job = {.args = args,
                    .scratch = DataOf<float>(scratch),
                    .scratch_per_task = scratch.sizes[1],
                    .partials = DataOf<float>(launch[few_->partials]),
                    .chunks = 1,
                    .past = past};
  double keys = 0;
  for (int64_t sequence = 0; sequence < args.sequences; ++sequence) {
    const int64_t seen = args.KeysSeenIn(sequence).size();
    keys += static_cast<double>(seen);
    job.chunks = std::max(job.chunks, FewRowsJob::ChunksFor(seen));
  }
  const int64_t rows = args.queries * args.group;
  const int64_t units = args.sequences * args.key_heads;
  // Reading an element takes about as long as using it for so many rows.
  constexpr int64_t kRowsPerRead = 4;
  constexpr double kLeastWork = 64 << 10;
  const double work = keys * args.key_heads *
                      (args.key_size + args.value_size) * (rows + kRowsPerRead);
  const int64_t items =
      units * kernel::CeilDiv(rows, FewRowsJob::kSlabRows) * job.chunks;
  const int64_t tasks =
      TasksForWork(work, kLeastWork, launch.device().concurrency,
                   std::min(items, scratch.sizes[0]));
  SJ_RETURN_IF_ERROR(launch.Run(few_->kernels[0], {tasks}, job));
  // Unless there is much to merge, this is one task, which wakes no thread.
  const int64_t bytes_per_row =
      job.chunks * FewRowsJob::PartialFloats(args.value_size) * sizeof(float);
  return launch.Run(few_->kernels[1],
                    {launch.TasksFor(units * rows, bytes_per_row)}, job);
}

absl::Status CpuAttention::RunManyRows(
    Launch& launch, const kernel::AttentionArgs& args) const {
  const TensorView& scratch = launch[many_->scratch];
  int64_t claimed = 0;
  const ManyRowsJob job = {.args = args,
                           .scratch = DataOf<float>(scratch),
                           .scratch_per_task = scratch.sizes[1],
                           .claimed = &claimed};
  // A row's own loads and stores cost about as much as so many keys.
  constexpr int64_t kKeysPerRow = 16;
  constexpr double kLeastWork = 128 << 10;
  const double work =
      static_cast<double>(args.sequences * args.key_heads * args.group) *
      args.queries * (args.keys + kKeysPerRow) *
      (args.key_size + args.value_size);
  return launch.Run(
      many_->kernels[0],
      {TasksForWork(work, kLeastWork, scratch.sizes[0], scratch.sizes[0])},
      job);
}

}  // namespace sj
