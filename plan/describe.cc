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
                    step.view ? ", a view" : "", "\n");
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
  absl::StrAppend(&text, "constants: ", schedule.weight_bytes, " bytes\n");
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
