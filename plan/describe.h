#ifndef SHAPEJIT_PLAN_DESCRIBE_H_
#define SHAPEJIT_PLAN_DESCRIBE_H_

#include <string>

#include "plan/schedule.h"

namespace sj {

// The steps with their kernels, the guards and the workspace, for people.
std::string Describe(const Schedule& schedule);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_DESCRIBE_H_
