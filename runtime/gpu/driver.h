// What the CUDA and HIP drivers have in common: one call for each of theirs.

#ifndef SHAPEJIT_RUNTIME_GPU_DRIVER_H_
#define SHAPEJIT_RUNTIME_GPU_DRIVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/device.h"

namespace sj {

// No launch has more threads in a block.
inline constexpr int kMaxGpuBlockThreads = 256;

struct GpuProperties {
  std::string model;         // "NVIDIA H100 80GB HBM3".
  std::string architecture;  // "sm_90", "gfx90a".
  int warp_size = 0;
  int multiprocessors = 0;
  int64_t max_blocks = 0;  // Of kMaxGpuBlockThreads each.
  int driver_release = 0;  // As in Target.
};

// A vendor's library, bound by Open to one of its devices. Handles are the
// vendor's own. After Open, every method is thread-safe.
class GpuDriver {
 public:
  // What the calling thread had current before Enter, if that was something
  // else.
  struct Previous {
    bool switched = false;
    int device = 0;
  };

  virtual ~GpuDriver() = default;

  // Starts the driver, and returns the number of devices.
  virtual absl::StatusOr<int> Start() = 0;
  // Close must follow an Open that succeeds.
  virtual absl::StatusOr<GpuProperties> Open(int index) = 0;
  virtual void Close() = 0;

  // Makes the device current on this thread, as all that follows requires.
  virtual absl::Status Enter(Previous& previous) = 0;
  virtual void Leave(Previous previous) = 0;

  // Between these two, this thread's calls do not invalidate a capture that
  // they have nothing to do with. The first returns what the second takes.
  virtual int RelaxCaptureMode() = 0;
  virtual void RestoreCaptureMode(int mode) = 0;

  virtual absl::Status Allocate(size_t bytes, void*& data) = 0;
  // Neither this nor UnloadModule is sure to wait for work that is queued.
  virtual void Free(void* data) = 0;

  // `image` must outlive the module.
  virtual absl::Status LoadModule(const void* image, void*& module) = 0;
  // Also loads the function's code, if the driver had put that off.
  virtual absl::Status FindFunction(void* module, const char* name,
                                    void*& function) = 0;
  virtual void UnloadModule(void* module) = 0;

  // The new stream does not synchronise with the null stream.
  virtual absl::Status CreateStream(void*& stream) = 0;
  virtual void DestroyStream(void* stream) = 0;
  virtual absl::StatusOr<bool> OwnsStream(void* stream) = 0;
  // Unlike a handle, it is never given to another stream. Nothing if the driver
  // has none. Not for a stream that is being captured.
  virtual std::optional<uint64_t> StreamId(void* stream) = 0;
  // Also true if using the stream would invalidate another's capture.
  virtual bool IsCapturing(void* stream) = 0;
  virtual absl::StatusOr<bool> IsIdle(void* stream) = 0;
  virtual absl::Status Synchronize(void* stream) = 0;

  virtual absl::Status Copy(void* stream, void* to, const void* from,
                            size_t bytes) = 0;
  virtual absl::Status Fill(void* stream, void* to, uint8_t byte,
                            size_t bytes) = 0;
  virtual absl::Status Launch(void* stream, void* function, Geometry geometry,
                              absl::Span<const std::byte> args) = 0;

  virtual absl::Status CreateEvent(void*& event) = 0;
  virtual void DestroyEvent(void* event) = 0;
  virtual absl::Status Record(void* stream, void* event) = 0;
  virtual absl::Status Wait(void* stream, void* event) = 0;
};

// These find the library and its functions, and start nothing. The error says
// what is missing. A library is never unloaded, since it may have threads.
absl::StatusOr<std::unique_ptr<GpuDriver>> LoadCudaDriver();
absl::StatusOr<std::unique_ptr<GpuDriver>> LoadHipDriver();

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_DRIVER_H_
