// Runs a schedule.

#ifndef SHAPEJIT_PLAN_EXECUTOR_H_
#define SHAPEJIT_PLAN_EXECUTOR_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/tensor_view.h"
#include "plan/profile.h"
#include "plan/schedule.h"
#include "runtime/device.h"

namespace sj {

// Returns memory for the output of this number and shape. It is dense, but it
// has strides if it is not contiguous.
using AllocateOutput =
    absl::FunctionRef<absl::StatusOr<void*>(int, const TensorView&)>;

// A plan with more tensors than this takes its table from the heap.
inline constexpr size_t kInlineTensors = 256;

// The rank of an output that is to be allocated.
inline constexpr int32_t kUnallocated = -1;

// One run's tensors, which need not be normalised yet.
struct RunArguments {
  absl::Span<const TensorView> inputs;
  absl::Span<const TensorView> outputs;
  AllocateOutput allocate_output;
  Stream* stream = nullptr;  // Null for the device's default.
  absl::Span<std::byte> workspace;
  // Lets the run get its own workspace, and copy inputs that an output
  // overlaps.
  bool eager = false;
  // Lets it make those copies alone.
  bool may_copy = false;
  // Lets outputs that the run allocates follow Op::result_layout.
  bool keep_layout = false;
  // Gets the time of each step, for which the run waits. It is for this plan.
  Profile* profile = nullptr;
  // Is asked before each step.
  int32_t (*should_stop)(void* context) = nullptr;
  void* stop_context = nullptr;
  // Gives what would otherwise be borrowed from the stream, at any alignment.
  void* (*allocate_scratch)(void* context, size_t bytes) = nullptr;
  void* scratch_context = nullptr;
};

// Waits for the stream, and returns any bad data that its kernels found.
absl::Status WaitFor(Stream& stream,
                     std::optional<std::chrono::nanoseconds> timeout = {});

// A schedule with its kernels loaded. Immutable, so any number of threads may
// run it at once.
class Executor {
 public:
  using Modules = absl::Span<const std::shared_ptr<const Module>>;

  struct Sizes {
    int64_t workspace_bytes;
    // A dim that depends on data is still a symbol.
    std::vector<TensorType> outputs;
  };

  // Takes a module for each kernel of each step from the front of `modules`.
  Executor(Schedule schedule, Device& device, Modules& modules);

  // Checks the arguments and queues the kernels. Every check that does not
  // depend on data comes before the first write. `weights` has the data of each
  // of Schedule::weights.
  //
  // Unless the run is eager or profiled, or has_measured_size(), this neither
  // allocates nor waits for the device. Schedule::Input::may_copy is the one
  // exception.
  absl::Status Run(const RunArguments& arguments,
                   std::byte* const* weights = nullptr) const;

  // What Run would need for inputs of these shapes. Only the data of those that
  // are sizes is looked at.
  absl::StatusOr<Sizes> SizesFor(absl::Span<const TensorView> inputs) const;

  bool has_measured_size() const { return schedule_.stages.size() > 1; }
  const Schedule& schedule() const { return schedule_; }
  Device& device() const { return *device_; }

 private:
  class Execution;

  Schedule schedule_;
  Device* device_;
  std::vector<std::shared_ptr<const Module>> modules_;
  std::vector<std::vector<Kernel>> kernels_of_step_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_EXECUTOR_H_
