// Random inputs, and how far apart two results are.

#ifndef SHAPEJIT_TOOLS_CHECK_SAMPLES_H_
#define SHAPEJIT_TOOLS_CHECK_SAMPLES_H_

#include <cstdint>
#include <random>

#include "tools/host_array.h"

namespace sj {

// Floats lie in -1..1, indices below `index_limit`, and bytes anywhere.
void FillAtRandom(const HostArray& array, int64_t index_limit,
                  std::mt19937& random);

// The largest difference, over what rounding explains: up to 1 is agreement.
// Integers must be equal, and the same elements finite.
double Disagreement(const HostArray& actual, const HostArray& expected);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_CHECK_SAMPLES_H_
