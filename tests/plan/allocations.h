#ifndef SHAPEJIT_TESTS_PLAN_ALLOCATIONS_H_
#define SHAPEJIT_TESTS_PLAN_ALLOCATIONS_H_

#include <cstdint>

namespace sj {

// Grows with each use of operator new on the calling thread.
int64_t AllocationCount();

}  // namespace sj

#endif  // SHAPEJIT_TESTS_PLAN_ALLOCATIONS_H_
