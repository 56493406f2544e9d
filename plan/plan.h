#ifndef SHAPEJIT_PLAN_PLAN_H_
#define SHAPEJIT_PLAN_PLAN_H_

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "graph/passes/passes.h"
#include "graph/program.h"
#include "jit/jit.h"
#include "plan/constant_places.h"
#include "plan/executor.h"
#include "plan/weight_store.h"
#include "plan/weights.h"
#include "runtime/device.h"

namespace sj {

class Plan;

struct PlanOptions {
  std::vector<bool> strided;  // As in BlueprintOptions.
  bool specialize = true;
  bool deterministic = false;
  PassSet passes = kExactPasses;
  // Where to look for weights that other plans hold. Null for nowhere.
  WeightStore* store = nullptr;
  // A plan of the same program, on any device, that was asked for the same
  // passes. Its weights stand in for the constants' data, which is not read.
  const Plan* donor = nullptr;
  // As in WeightSources.
  std::function<void(int)> release_constant;
};

// A program that is ready to run on one device at any size. Immutable, so any
// number of threads may run it at once. The device and the Jit outlive it.
class Plan {
 public:
  // Does all the compiling and loading that any run can need, and holds the
  // weights. Where compiling is off and a kernel is not cached, the operators'
  // own kernels stand in.
  static absl::StatusOr<Plan> Prepare(const Program& program, Device& device,
                                      Jit& jit,
                                      const PlanOptions& options = {});

  // These are as in Executor.
  absl::Status Run(const RunArguments& arguments) const {
    return executor_.Run(arguments, weight_data_.data());
  }
  absl::StatusOr<Executor::Sizes> SizesFor(
      absl::Span<const TensorView> inputs) const {
    return executor_.SizesFor(inputs);
  }
  bool has_measured_size() const { return executor_.has_measured_size(); }
  const Schedule& schedule() const { return executor_.schedule(); }
  Device& device() const { return executor_.device(); }

  bool HoldsConstant(size_t index) const {
    return index < constants_.size() &&
           constants_[index].kind == ConstantPlace::Kind::kHeld;
  }
  // Copies a constant that was given out of the weights, to host memory.
  absl::Status ReadConstant(size_t index, absl::Span<std::byte> to) const;

 private:
  Plan(Executor executor, PassSet passes, std::vector<HeldWeight> weights,
       const Program& program);

  static absl::StatusOr<Plan> PrepareWith(PassSet passes,
                                          const Program& program,
                                          Device& device, Jit& jit,
                                          const PlanOptions& options);

  Executor executor_;
  PassSet passes_;
  std::vector<HeldWeight> weights_;
  std::vector<std::byte*> weight_data_;
  std::vector<ConstantPlace> constants_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_PLAN_H_
