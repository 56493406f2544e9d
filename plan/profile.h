// Where the time of a plan goes.

#ifndef SHAPEJIT_PLAN_PROFILE_H_
#define SHAPEJIT_PLAN_PROFILE_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ops/core/tensor_view.h"
#include "plan/schedule.h"

namespace sj {

struct StepCost {
  StepCost& operator+=(const StepCost& other);

  double seconds = 0;
  double bytes = 0;  // The least that must be read and written.
  double operations = 0;
};

// `operands` are the step's, just after it has run.
StepCost CostOf(const Schedule::Step& step,
                absl::Span<const TensorView> operands, double seconds);

// The most that a device does in a second. 0 where that is not known.
struct MachineLimits {
  double bytes = 0;
  double operations = 0;
};

// Adds up the costs of a schedule's steps over runs. Thread-safe.
class Profile {
 public:
  explicit Profile(const Schedule& schedule);

  // One run, with a cost for each step.
  void Add(absl::Span<const StepCost> costs);

  size_t step_count() const { return descriptions_.size(); }
  // The number of runs, and what the step cost in all of them.
  std::pair<int64_t, StepCost> TotalOf(size_t step) const;
  const std::string& description(size_t step) const {
    return descriptions_[step];
  }

  // The cost of an average run, with the slowest kind of step first. Steps of
  // one description share a line, and views have none.
  std::string Table(MachineLimits limits) const;

 private:
  std::vector<std::string> descriptions_;
  std::vector<bool> is_view_;
  mutable std::mutex mutex_;
  int64_t runs_ = 0;
  std::vector<StepCost> totals_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_PROFILE_H_
