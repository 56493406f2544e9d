// All the work on a program that needs only a target, and no device or data.

#ifndef SHAPEJIT_PLAN_BLUEPRINT_H_
#define SHAPEJIT_PLAN_BLUEPRINT_H_

#include <utility>
#include <vector>

#include "base/logger.h"
#include "base/status.h"
#include "graph/passes/passes.h"
#include "graph/program.h"
#include "jit/jit.h"
#include "ops/core/lowering.h"
#include "plan/schedule.h"

namespace sj {

struct BlueprintOptions {
  LoweringOptions lowering;
  // For each of the program's inputs and then each of its outputs, whether it
  // may have any strides. Missing entries are false.
  std::vector<bool> strided;
  PassSet passes = kExactPasses;
  Logger logger;
};

struct Blueprint {
  // Runs the passes, then lowers, plans memory and schedules.
  static absl::StatusOr<Blueprint> Draw(const Program& source,
                                        const BlueprintOptions& options);

  // Those of the schedule's steps, then those of the recipes'. They point into
  // this.
  std::vector<KernelRequest> Kernels() const;

  Program program;  // After the passes.
  Schedule schedule;
  // For each recipe that a weight needs, in the order of first need.
  std::vector<std::pair<const Program*, Schedule>> recipes;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_BLUEPRINT_H_
