#ifndef SHAPEJIT_PLAN_MACHINE_LIMITS_H_
#define SHAPEJIT_PLAN_MACHINE_LIMITS_H_

#include "base/status.h"
#include "jit/jit.h"
#include "plan/profile.h"
#include "runtime/device.h"

namespace sj {

// Times a copy that no cache holds, and a loop of f32 multiply-adds in
// registers. It takes about a quarter of a second, and compiles two kernels.
absl::StatusOr<MachineLimits> MeasureLimits(Device& device, Jit& jit);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_MACHINE_LIMITS_H_
