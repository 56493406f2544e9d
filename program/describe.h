#ifndef SHAPEJIT_PROGRAM_DESCRIBE_H_
#define SHAPEJIT_PROGRAM_DESCRIBE_H_

#include <string>

#include "program/schedule.h"

namespace sj {

// The steps with their kernels, the guards and the workspace, for people.
std::string Describe(const Schedule& schedule);

}  // namespace sj

#endif  // SHAPEJIT_PROGRAM_DESCRIBE_H_
