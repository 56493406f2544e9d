#include "graph/passes/passes.h"

#include <array>
#include <optional>
#include <utility>

#include "graph/print.h"

namespace sj {
namespace {

struct PassRow {
  Pass pass;
  const char* name;
  absl::StatusOr<Program> (*run)(const Program&, const Target&);
};

template <auto kRun>
absl::StatusOr<Program> ForAnyTarget(const Program& program,
                                     const Target& /*target*/) {
  return kRun(program);
}

constexpr auto kPipeline = std::to_array<PassRow>({
    {Pass::kSimplify, "simplify", ForAnyTarget<Simplify>},
    {Pass::kRecognize, "recognize", ForAnyTarget<Recognize>},
    {Pass::kMerge, "merge", ForAnyTarget<Merge>},
    {Pass::kHoist, "hoist", ForAnyTarget<Hoist>},
    {Pass::kDecompose, "decompose", Decompose},
    {Pass::kSelect, "select", Select},
    {Pass::kCopyOutputs, "copy_outputs", ForAnyTarget<CopyOutputs>},
    {Pass::kFuse, "fuse", ForAnyTarget<Fuse>},
});

}  // namespace

absl::StatusOr<Program> RunPasses(const Program& program, PassSet passes,
                                  const Target& target, const Logger& logger) {
  const bool prints = logger.Takes(LogLevel::kDebug);
  if (prints)
    logger.Write(LogLevel::kDebug, "as written:\n", ToString(program));
  std::optional<Program> result;
  for (const auto& [pass, name, run] : kPipeline) {
    if (!passes.Contains(pass)) continue;
    absl::StatusOr<Program> next = run(result ? *result : program, target);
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
