// CUDA and HIP devices.
//
// They are guests of the program that uses the same GPU: they work in its
// primary context and on its streams, leave its current context or device as it
// was, and never synchronise a whole device, which would invalidate a capture.

#ifndef SHAPEJIT_RUNTIME_GPU_GPU_DEVICE_H_
#define SHAPEJIT_RUNTIME_GPU_GPU_DEVICE_H_

#include <memory>

#include "base/status.h"
#include "runtime/device.h"

namespace sj {

// `backend` is kCuda or kHip. Both functions start its driver.
absl::StatusOr<int> CountGpus(Backend backend);
absl::StatusOr<std::unique_ptr<Device>> OpenGpu(
    Backend backend, int index, const Callbacks& callbacks = {});

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_GPU_DEVICE_H_
