// Runs a function of the library as a CPU kernel, on the device's threads. It
// is for work that gains nothing from being compiled for the processor.

#ifndef SHAPEJIT_RUNTIME_CPU_LIBRARY_KERNEL_H_
#define SHAPEJIT_RUNTIME_CPU_LIBRARY_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "base/status.h"
#include "runtime/device.h"
#include "templates/cpu/share.h"

namespace sj {

// What Kernel::handle points to on a CPU.
using CpuKernel = void (*)(const void* args, int64_t task, int64_t tasks);

// Calls kFunction(args, kernel::Task) for each task, and returns when all are
// done. The stream is a CPU's.
template <auto kFunction, typename Args>
absl::Status RunOnCpu(Stream& stream, int64_t tasks, const Args& args) {
  const CpuKernel entry = [](const void* data, int64_t task, int64_t count) {
    kFunction(*static_cast<const Args*>(data), kernel::Task{task, count});
  };
  return stream.Launch(
      {reinterpret_cast<void*>(entry)}, {tasks},
      {reinterpret_cast<const std::byte*>(&args), sizeof(Args)});
}

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_LIBRARY_KERNEL_H_
