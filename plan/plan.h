#ifndef SHAPEJIT_PLAN_PLAN_H_
#define SHAPEJIT_PLAN_PLAN_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"
#include "jit/jit.h"
#include "ops/core/tensor_view.h"
#include "plan/schedule.h"
#include "runtime/device.h"

namespace sj {

// Returns memory for the output of this number and shape. It is dense, but it
// has strides if it is not contiguous.
using AllocateOutput =
    absl::FunctionRef<absl::StatusOr<void*>(int, const TensorView&)>;

// A plan with more tensors than this takes their views from the heap.
inline constexpr size_t kInlineViews = 256;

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
  // Lets outputs that the run allocates follow Op::result_layout.
  bool keep_layout = false;
};

struct PlanOptions {
  std::vector<bool> strided;  // As in ScheduleOptions.
  bool specialize = true;
  bool deterministic = false;
  bool fuse = true;
};

// A program that is ready to run on one device at any size. Immutable, so any
// number of threads may run it at once. The device and the Jit outlive it.
class Plan {
 public:
  struct Sizes {
    int64_t workspace_bytes;
    // A dim that depends on data is still a symbol.
    std::vector<TensorType> outputs;
  };

  // Does all the compiling and loading that any run can need, and copies the
  // constants. Where compiling is off and a fused kernel is not cached, the
  // operators' own kernels stand in.
  static absl::StatusOr<Plan> Prepare(const Program& program, Device& device,
                                      Jit& jit,
                                      const PlanOptions& options = {});

  // Checks the arguments and queues the kernels. Every check that does not
  // depend on data comes before the first write.
  //
  // Unless the run is eager or has_measured_size(), this neither allocates nor
  // waits for the device. See Schedule::Input::read_fused for an exception.
  absl::Status Run(const RunArguments& arguments) const;

  // What Run would need for inputs of these shapes. Their data is not looked
  // at.
  absl::StatusOr<Sizes> SizesFor(absl::Span<const TensorView> inputs) const;

  bool has_measured_size() const { return schedule_.stages.size() > 1; }
  const Schedule& schedule() const { return schedule_; }
  Device& device() const { return *device_; }

 private:
  class Execution;

  Plan(Schedule schedule, Device& device)
      : schedule_(std::move(schedule)), device_(&device) {}

  // All but the constants.
  static absl::StatusOr<Plan> Load(const Program& program, Device& device,
                                   Jit& jit, const PlanOptions& options);
  absl::Status HoldConstants();

  Schedule schedule_;
  Device* device_;
  Buffer held_memory_;
  std::vector<std::byte*> held_;  // For each of Schedule::held.
  std::vector<std::shared_ptr<const Module>> modules_;
  std::vector<std::vector<Kernel>> kernels_of_step_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_PLAN_H_
