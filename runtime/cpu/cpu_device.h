#ifndef SHAPEJIT_RUNTIME_CPU_CPU_DEVICE_H_
#define SHAPEJIT_RUNTIME_CPU_CPU_DEVICE_H_

#include <memory>

#include "base/logger.h"
#include "runtime/device.h"
#include "runtime/target.h"

namespace sj {

// The host's processor, running code compiled for `target`. Its streams do the
// work before they return, so its events have nothing to wait for.
//
// No thread starts before the first launch of more than one task, and none at
// all if the callbacks have a parallel-for.
std::unique_ptr<Device> MakeCpuDevice(Target target, int num_threads,
                                      const Callbacks& callbacks = {},
                                      const Logger& logger = {});

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_CPU_DEVICE_H_
