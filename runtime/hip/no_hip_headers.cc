// Stands in for hip_driver.cc where that cannot be compiled.

#include "runtime/gpu/driver.h"

namespace sj {

absl::StatusOr<std::unique_ptr<GpuDriver>> LoadHipDriver() {
  return Error(kDeviceError,
               "shapejit was built without the HIP headers "
               "(hip/hip_runtime_api.h, 5 or later); install them, or set "
               "SHAPEJIT_HIP_INCLUDE_DIR in CMake, and build it again");
}

}  // namespace sj
