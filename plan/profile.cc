#include "plan/profile.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"

namespace sj {
namespace {

// What is broadcast counts once, and what a prologue computes not at all.
double DistinctBytes(const TensorView& view) {
  if (view.data == nullptr || view.count == 0) return 0;
  double bytes = SizeOf(view.dtype);
  for (int d = 0; d < view.rank; ++d) {
    if (view.contiguous() || view.strides[d] != 0) bytes *= view.sizes[d];
  }
  return bytes;
}

double BytesMoved(const Op& op, absl::Span<const TensorView> inputs,
                  absl::Span<const TensorView> outputs) {
  double read = 0;
  double written = 0;
  for (const TensorView& view : inputs) read += DistinctBytes(view);
  for (const TensorView& view : outputs) written += DistinctBytes(view);
  if (op.index_map) return std::min(read, written) + written;
  if (!op.is_indexed) return read + written;
  const double table = DistinctBytes(inputs.front());
  const double rest = read - table;
  // In place, it writes no more than it is given.
  if (inputs.front().data == outputs.front().data)
    return rest + std::min(rest, table);
  return rest + std::min(table, written) + written;
}

std::string Percent(double part, double whole) {
  return whole > 0 ? absl::StrFormat("%.0f%%", 100 * part / whole) : "-";
}

}  // namespace

StepCost& StepCost::operator+=(const StepCost& other) {
  seconds += other.seconds;
  bytes += other.bytes;
  operations += other.operations;
  return *this;
}

StepCost CostOf(const Schedule::Step& step,
                absl::Span<const TensorView> operands, double seconds) {
  if (step.view) return {seconds};
  const Schedule::Outline& outline = step.outline;
  const auto inputs = operands.first(outline.inputs);
  const auto outputs = operands.subspan(outline.inputs, outline.outputs);
  const Op& op = *step.op;
  const auto results = static_cast<double>(outputs.front().count);
  const double first =
      inputs.empty() ? 0 : static_cast<double>(inputs.front().count);
  double own = std::max(first, results);
  if (op.operations != nullptr) {
    own = op.operations(step.node.call(), inputs.first(outline.own_inputs),
                        outputs.front());
  } else if (op.index_map || op.is_indexed ||
             (op.element && outline.epilogue_nodes > 0)) {
    own = 0;
  }
  return {
      seconds, BytesMoved(op, inputs, outputs),
      own + outline.prologue_nodes * first + outline.epilogue_nodes * results};
}

Profile::Profile(const Schedule& schedule) {
  for (const Schedule::Step& step : schedule.steps) {
    descriptions_.push_back(step.description);
    is_view_.push_back(step.view.has_value());
  }
  totals_.resize(schedule.steps.size());
}

void Profile::Add(absl::Span<const StepCost> costs) {
  const std::lock_guard lock(mutex_);
  ++runs_;
  for (size_t i = 0; i < costs.size(); ++i) totals_[i] += costs[i];
}

std::pair<int64_t, StepCost> Profile::TotalOf(size_t step) const {
  const std::lock_guard lock(mutex_);
  return {runs_, totals_[step]};
}

std::string Profile::Table(MachineLimits limits) const {
  struct Line {
    std::string description;
    int steps = 0;
    StepCost cost;
    double floor = 0;  // The seconds that it would take at the limits.
  };
  const std::lock_guard lock(mutex_);
  if (runs_ == 0) return "No run has been profiled.\n";
  std::map<std::string, Line> by_description;
  Line total = {"all steps"};
  const bool has_limits = limits.bytes > 0 && limits.operations > 0;
  for (size_t i = 0; i < totals_.size(); ++i) {
    if (is_view_[i]) continue;
    const StepCost& cost = totals_[i];
    Line& own =
        by_description.try_emplace(descriptions_[i], Line{descriptions_[i]})
            .first->second;
    for (Line* line : {&own, &total}) {
      ++line->steps;
      line->cost += cost;
      if (!has_limits) continue;
      line->floor += std::max(cost.bytes / limits.bytes,
                              cost.operations / limits.operations);
    }
  }
  std::vector<Line> lines;
  lines.reserve(by_description.size() + 1);
  for (auto& [description, line] : by_description)
    lines.push_back(std::move(line));
  std::ranges::sort(lines, std::greater(),
                    [](const Line& line) { return line.cost.seconds; });
  lines.push_back(total);

  std::string text =
      absl::StrCat("The mean of ", runs_, runs_ == 1 ? " run. " : " runs. ");
  text += has_limits
              ? absl::StrFormat("The limits are %.1f GB/s and %.1f Gop/s.\n",
                                limits.bytes / 1e9, limits.operations / 1e9)
              : "The limits could not be measured.\n";
  absl::StrAppendFormat(&text, "%9s %5s %5s %9s %7s %9s %7s %5s  %s\n", "ms",
                        "share", "steps", "MB", "GB/s", "Mop", "Gop/s", "limit",
                        "step");
  for (const auto& [description, steps, cost, floor] : lines) {
    const double nanoseconds = std::max(cost.seconds * 1e9, 1.0);
    absl::StrAppendFormat(
        &text, "%9.3f %5s %5d %9.3f %7.1f %9.3f %7.1f %5s  %s\n",
        cost.seconds * 1e3 / runs_, Percent(cost.seconds, total.cost.seconds),
        steps, cost.bytes / 1e6 / runs_, cost.bytes / nanoseconds,
        cost.operations / 1e6 / runs_, cost.operations / nanoseconds,
        Percent(floor, has_limits ? cost.seconds : 0), description);
  }
  return text;
}

}  // namespace sj
