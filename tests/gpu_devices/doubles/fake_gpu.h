// The core of the doubles of libcuda and libamdhip64: a machine with two GPUs,
// which writes down every breach of the drivers' contracts.
//
// Device memory is host memory. A stream's work is done only once that stream
// is waited for, and a kernel does what the test says.

#ifndef SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_FAKE_GPU_H_
#define SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_FAKE_GPU_H_

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tests/gpu_devices/doubles/image.h"

namespace fake {

enum class Vendor : uint8_t { kCuda, kHip };

// The vendors agree on these numbers.
using Result = int;
inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kInvalidImage = 200;
inline constexpr Result kNotFound = 500;
inline constexpr Result kNotReady = 600;
inline constexpr Result kIllegalAddress = 700;
inline constexpr int kGlobalCaptureMode = 0;
inline constexpr int kRelaxedCaptureMode = 2;

const char* NameOf(Result result);

inline constexpr int kDevices = 2;
inline constexpr int kMaxGrid = 0x7fffffff;

// How a call relates to the current context and to graph capture.
enum class Kind : uint8_t {
  kFree,     // Needs no context.
  kOrdered,  // Needs one.
  kUnsafe,   // Needs one, and invalidates captures unless the mode is relaxed.
};

struct Context {
  int device = 0;
  int retains = 0;
  Result sticky_error = kSuccess;
};

struct Launch {
  std::string kernel;
  uint32_t blocks = 0;
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;
  std::vector<std::byte> args;
  void* stream = nullptr;
};

using Work = std::function<Result()>;

struct Queued {
  Work work;
  // The memory and the module that it needs.
  std::vector<const void*> uses;
  uint64_t serial = 0;
};
using Graph = std::vector<Queued>;

// What a test sets and reads. It does so while no other thread calls.
struct Scene {
  int device_count = kDevices;
  int driver_version = 13000;               // CUDA's.
  int capability = 90;                      // Of the first CUDA device.
  std::string missing_symbol;               // For cuGetProcAddress.
  std::map<std::string, Result> fail_once;  // By the name of a Gpu method.
  bool stuck = false;                       // Queued work makes no progress.
  std::function<Result(const Launch&)> run_kernel;

  std::vector<Launch> launches;
  std::vector<std::string> unsafe_calls;
  std::vector<void*> event_streams;  // Of each record and wait, in order.
  std::vector<std::string> violations;
};

struct Thread {
  std::vector<Context*> contexts;  // The last is current.
  int capture_mode = kGlobalCaptureMode;
  Result last_error = kSuccess;
};

// Thread-safe. It ends the process with kCallAfterExit if it is called once its
// exit handler has run.
class Gpu {
 public:
  static constexpr int kCallAfterExit = 66;
  static Gpu& Of(Vendor vendor);

  // For tests, in the part of the host program.
  Scene& scene() { return scene_; }
  Thread& thread();
  Context* primary(int device) { return &contexts_.at(device); }
  void* HostStream(int device);
  // Destroys a stream of the host's, and makes one that gets the same handle.
  void RenewStream(void* stream) { objects_.at(stream).id = next_handle_++; }
  void BeginCapture(void* stream);
  std::optional<Graph> EndCapture(void* stream);  // Nothing if invalidated.
  void Replay(const Graph& graph, void* stream);
  // Returns what is left over, and starts afresh.
  std::vector<std::string> Reset();

  // For the doubles. Checks what all calls have in common, then runs `body`.
  Result Call(const char* name, Kind kind, const Work& body);
  Result Violation(const std::string& what);
  Context* current();

  Result Init();
  Result Allocate(size_t bytes, void** data);
  Result Free(void* data);
  Result LoadModule(const void* image, void** module);
  Result FindFunction(void* module, const char* name, void** function);
  Result UnloadModule(void* module);
  Result CreateStream(bool blocking, void** stream);
  Result DestroyStream(void* stream);
  Result ContextOf(void* stream, Context** context);
  using Id = unsigned long long;  // NOLINT(google-runtime-int)
  Result IdOf(void* stream, Id* id);
  Result IsCapturing(void* stream, bool* capturing);
  Result Synchronize(void* stream, bool wait);
  Result Copy(void* stream, void* to, const void* from, size_t bytes);
  Result Fill(void* stream, void* to, int byte, size_t bytes);
  Result LaunchKernel(void* stream, void* function, uint32_t blocks,
                      uint32_t threads, uint32_t shared_bytes, const void* args,
                      size_t bytes);
  Result CreateEvent(void** event);
  Result DestroyEvent(void* event);
  Result Record(void* stream, void* event);
  Result Wait(void* stream, void* event);

 private:
  // A stream, or for the null stream its context.
  using Queue = const void*;
  // The work of a queue up to a serial number.
  struct Place {
    Queue queue = nullptr;
    uint64_t serial = UINT64_MAX;
  };

  // Anything that has a handle.
  struct Object {
    const char* type = "";
    Context* context = nullptr;
    bool hosts = false;
    std::vector<std::byte> memory;
    KernelTable kernels;
    std::optional<Graph> capture;
    bool invalidated = false;
    Id id = 0;
    Place recorded;  // Of an event.
  };

  explicit Gpu(Vendor vendor) : vendor_(vendor) {}

  Object& Add(const char* type, void** handle);
  Object* Find(const std::string& type, void* handle);
  Result Remove(const std::string& type, void* handle);
  Queue QueueOf(void* stream) { return stream != nullptr ? stream : current(); }
  Result Enqueue(void* stream, Work work,
                 const std::vector<const void*>& addresses = {},
                 const void* module = nullptr);
  Result Drain(Place place);
  const Object* MemoryAt(const void* data, size_t bytes);

  const Vendor vendor_;
  std::recursive_mutex mutex_;
  Scene scene_;
  pid_t process_ = 0;
  std::array<Context, kDevices> contexts_ = {{{0}, {1}}};
  std::map<const void*, Object> objects_;
  uintptr_t next_handle_ = 16;
  // Each function's module and name.
  std::map<void*, std::pair<void*, std::string>> functions_;
  std::map<Queue, std::deque<Queued>> queues_;
  uint64_t next_serial_ = 1;
};

}  // namespace fake

#endif  // SHAPEJIT_TESTS_GPU_DEVICES_DOUBLES_FAKE_GPU_H_
