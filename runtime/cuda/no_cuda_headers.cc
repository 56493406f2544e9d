// Stands in for cuda_driver.cc where that cannot be compiled.

#include "runtime/gpu/driver.h"

namespace sj {

absl::StatusOr<std::unique_ptr<GpuDriver>> LoadCudaDriver() {
  return Error(kDeviceError,
               "shapejit was built without the CUDA headers (cuda.h, 12 or "
               "later); install them, or set SHAPEJIT_CUDA_INCLUDE_DIR in "
               "CMake, and build it again");
}

}  // namespace sj
