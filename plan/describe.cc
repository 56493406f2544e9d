#include "plan/describe.h"

#include <set>

#include "absl/strings/str_join.h"

namespace sj {
namespace {

void DescribeSteps(const Schedule& schedule, std::string& text) {
  int number = 0;
  text += "steps:\n";
  for (const Schedule::Step& step : schedule.steps) {
    absl::StrAppend(&text, "  ", number++, ": ", step.description,
                    step.alias ? ", a view" : "",
                    step.prepare ? ", packed once" : "", "\n");
    for (const KernelSpec& spec : step.kernels) {
      absl::StrAppend(&text, "    kernel ", spec.ToString(), "\n");
    }
  }
}

void DescribeGuards(const Schedule& schedule, std::string& text) {
  std::string lines;
  for (const Schedule::Stage& stage : schedule.stages) {
    for (const auto& [holds, guard] : stage.checks) {
      if (guard.IsOverflowCheck()) continue;
      absl::StrAppend(&lines, "\n  ", guard.ToString());
    }
  }
  absl::StrAppend(&text, "guards:", lines.empty() ? " none" : lines, "\n");
}

void DescribeMemory(const Schedule& schedule, std::string& text) {
  const WorkspaceLayout& workspace = schedule.workspace;
  if (workspace.regions.empty()) {
    text += "workspace: none\n";
  } else {
    absl::StrAppend(
        &text,
        "workspace: a line for each region, with what takes turns in it\n");
  }
  for (const std::set<std::string>& labels : workspace.regions) {
    absl::StrAppend(&text, "  ", absl::StrJoin(labels, ", "), "\n");
  }
  int64_t held_bytes = 0;
  for (const Schedule::Held& held : schedule.held) {
    if (held.read_by_runs) held_bytes += held.bytes;
  }
  absl::StrAppend(&text, "constants: ", held_bytes, " bytes\n");
}

}  // namespace

std::string Describe(const Schedule& schedule) {
  std::string text;
  DescribeSteps(schedule, text);
  DescribeGuards(schedule, text);
  DescribeMemory(schedule, text);
  return text;
}

}  // namespace sj
