#include "graph/passes/passes.h"

#include <array>
#include <optional>
#include <utility>

#include "graph/print.h"

namespace sj {
namespace {

// What a pass may need to know beside the program.
struct PassContext {
  const Target& target;
  const std::vector<bool>& strided;
  bool is_relaxed;
};

struct PassRow {
  Pass pass;
  const char* name;
  absl::StatusOr<Program> (*run)(const Program&, const PassContext&);
};

template <auto kRun>
absl::StatusOr<Program> ForAnyTarget(const Program& program,
                                     const PassContext& /*context*/) {
  return kRun(program);
}

template <auto kRun>
absl::StatusOr<Program> ForTarget(const Program& program,
                                  const PassContext& context) {
  return kRun(program, context.target);
}

template <auto kRun>
absl::StatusOr<Program> ForLayouts(const Program& program,
                                   const PassContext& context) {
  return kRun(program, context.strided);
}

constexpr auto kPipeline = std::to_array<PassRow>({
    {Pass::kSimplify, "simplify", ForAnyTarget<Simplify>},
    {Pass::kRecognize, "recognize", ForAnyTarget<Recognize>},
    {Pass::kNarrow, "narrow", ForAnyTarget<Narrow>},
    {Pass::kMerge, "merge", ForAnyTarget<Merge>},
    {Pass::kMerge, "merge_quantized", ForAnyTarget<MergeQuantized>},
    {Pass::kChannelsLast, "channels_last",
     [](const Program& program, const PassContext& context) {
       return ChannelsLast(program, /*may_reorder_sums=*/context.is_relaxed);
     }},
    {Pass::kHoist, "hoist", ForAnyTarget<Hoist>},
    {Pass::kDecompose, "decompose", ForTarget<Decompose>},
    {Pass::kSelect, "select", ForTarget<Select>},
    {Pass::kSelect, "select_quantized", ForTarget<SelectQuantized>},
    {Pass::kSelect, "select_filters", ForTarget<SelectFilters>},
    {Pass::kSelect, "select_attention", ForTarget<SelectAttention>},
    {Pass::kCopyOutputs, "copy_outputs", ForAnyTarget<CopyOutputs>},
    {Pass::kFuse, "fuse", ForLayouts<Fuse>},
});

}  // namespace

absl::StatusOr<Program> RunPasses(const Program& program, PassSet passes,
                                  const Target& target, const Logger& logger,
                                  const std::vector<bool>& strided) {
  const bool prints = logger.Takes(LogLevel::kDebug);
  if (prints)
    logger.Write(LogLevel::kDebug, "as written:\n", ToString(program));
  std::optional<Program> result;
  for (const auto& [pass, name, run] : kPipeline) {
    if (!passes.Contains(pass)) continue;
    absl::StatusOr<Program> next =
        run(result ? *result : program,
            {target, strided, passes.Contains(Pass::kRecognize)});
    if (!next.ok()) {
      return Error(kInternalError, "the pass ", name,
                   " failed: ", next.status().message());
    }
    result = *std::move(next);
    if (prints) {
      logger.Write(LogLevel::kDebug, "after ", name, ":\n", ToString(*result));
    }
  }
  if (!result) return program;
  return *std::move(result);
}

}  // namespace sj
