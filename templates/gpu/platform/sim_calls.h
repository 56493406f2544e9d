// What a simulated kernel asks of runtime/sim/. Both sides include this.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_CALLS_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_CALLS_H_

#include "templates/common/base.h"

namespace sj::kernel {

enum class Access : uint8_t { kLoad, kStore, kAtomic };

// Any call may let other threads run. One that finds a mistake never returns.
class SimCalls {
 public:
  // Of the running thread.
  uint32_t thread_index = 0;
  uint32_t block_threads = 0;
  uint32_t block_index = 0;
  uint32_t block_count = 0;
  uint32_t shared_bytes = 0;  // Of the launch's Geometry.

  // Before each basic block.
  virtual void Step() = 0;
  // Before each access to memory.
  virtual void Touch(const void* address, uint32_t bytes, Access access) = 0;
  virtual void CheckAlignment(const void* address, uint32_t bytes) = 0;
  virtual void CheckDivisor(uint64_t divisor) = 0;
  virtual void CheckArgs(uint32_t bytes) = 0;

  virtual void Barrier(int line) = 0;
  virtual uint32_t ShuffleXor(uint32_t value, int mask) = 0;
  // The whole warp must call it, with one value.
  virtual void CheckUniform(uint32_t value) = 0;
  // The block's shared object that `key` stands for.
  virtual void* Shared(const void* key, uint32_t bytes) = 0;

 protected:
  ~SimCalls() = default;
};

// Runs one thread.
using SimKernel = void (*)(const void* args, SimCalls* calls);

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_CALLS_H_
