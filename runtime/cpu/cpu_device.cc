#include "runtime/cpu/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/per_process.h"
#include "runtime/cpu/cores.h"
#include "runtime/cpu/library_kernel.h"
#include "runtime/cpu/object_linker.h"
#include "runtime/cpu/thread_pool.h"

namespace sj {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

// ThreadPool::ParallelFor, on the caller's threads.
absl::Status RunOnCallersThreads(const Callbacks& callbacks, int64_t tasks,
                                 absl::FunctionRef<void(int64_t)> run) {
  struct Job {
    absl::FunctionRef<void(int64_t)> run;
    int64_t tasks;
    std::fenv_t float_mode;
    std::atomic<int64_t> done = 0;
  };
  const auto run_task = [](void* argument, int64_t task) {
    Job& job = *static_cast<Job*>(argument);
    if (task < 0 || task >= job.tasks) return;
    // A result must not depend on the thread, and the thread is only lent.
    std::fenv_t own_mode;
    std::fegetenv(&own_mode);
    std::fesetenv(&job.float_mode);
    job.run(task);
    std::fesetenv(&own_mode);
    job.done.fetch_add(1, std::memory_order_relaxed);
  };
  Job job{.run = run, .tasks = tasks};
  std::fegetenv(&job.float_mode);
  callbacks.parallel_for(tasks, run_task, &job);
  if (job.done == tasks) return absl::OkStatus();
  return Error(kValueError, "parallel_for ran ", job.done.load(),
               " tasks, but was given ", tasks);
}

class CpuStream final : public Stream {
 public:
  CpuStream(Device& device, PerProcess<ThreadPool>& pool, const Logger& logger)
      : Stream(device, nullptr), pool_(pool), logger_(logger) {}

  absl::Status Copy(void* to, const void* from, size_t bytes) override {
    if (bytes != 0) std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

  absl::Status Fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes != 0) std::memset(to, byte, bytes);
    return absl::OkStatus();
  }

  absl::Status Launch(const Kernel& kernel, Geometry geometry,
                      absl::Span<const std::byte> args) override {
    const auto function = reinterpret_cast<CpuKernel>(kernel.handle);
    const int64_t tasks = geometry.blocks;
    if (tasks == 1) {
      function(args.data(), 0, 1);
    } else if (tasks > 1) {
      const auto run = [&](int64_t task) {
        function(args.data(), task, tasks);
      };
      if (device().callbacks().parallel_for) {
        return RunOnCallersThreads(device().callbacks(), tasks, run);
      }
      pool_.Get().ParallelFor(device().info().concurrency, tasks, run, logger_);
    }
    return absl::OkStatus();
  }

  absl::Status Record(Event& /*event*/) override { return absl::OkStatus(); }
  absl::Status Wait(Event& /*event*/) override { return absl::OkStatus(); }

  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> /*timeout*/) override {
    return kernel::Fault{};
  }

 private:
  PerProcess<ThreadPool>& pool_;
  const Logger& logger_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(DeviceInfo info, const Callbacks& callbacks, Logger logger)
      : Device(std::move(info), callbacks), logger_(std::move(logger)) {}

  Stream& default_stream() override { return default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<CpuStream>(*this, pool_, logger_);
  }

  absl::StatusOr<std::unique_ptr<Stream>> WrapStream(void* native) override {
    if (native != nullptr) {
      return Error(kValueError, "cpu has no native streams; pass null");
    }
    return CreateStream();
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<Event>();
  }

  absl::StatusOr<std::unique_ptr<Module>> Load(
      absl::string_view binary, absl::Span<const std::string> names) override {
    return linker_.Link(binary, names);
  }

 private:
  absl::StatusOr<void*> AllocateOwn(size_t bytes) override {
    const bool large = bytes >= 2 * kHugePageBytes;
    void* data = nullptr;
    if (posix_memalign(&data, large ? kHugePageBytes : kAlignment,
                       std::max<size_t>(bytes, 1)) != 0) {
      return nullptr;
    }
    if (large) madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void FreeOwn(void* data) override { std::free(data); }

  const Logger logger_;
  ObjectLinker linker_;
  PerProcess<ThreadPool> pool_;
  CpuStream default_stream_{*this, pool_, logger_};
};

// Work that is cut for more threads has more partial results to merge, which
// gains nothing if they cannot run.
constexpr int kMostCutsPerCore = 4;

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(Target target, int num_threads,
                                      const Callbacks& callbacks,
                                      const Logger& logger) {
  int threads = num_threads > 0 ? num_threads : UsableCores();
  if (!callbacks.parallel_for && threads > kMostCutsPerCore) {
    threads = std::min(
        threads, kMostCutsPerCore * std::max(CoreSet::OfProcess().count(), 1));
  }
  std::string description = absl::StrCat(target.architecture, ", ", threads,
                                         threads == 1 ? " thread" : " threads");
  // Only the host's own target lists features.
  std::string name = target.features.empty() ? target.ToString() : "cpu";
  return std::make_unique<CpuDevice>(
      DeviceInfo{.name = std::move(name),
                 .description = std::move(description),
                 .target = std::move(target),
                 .concurrency = threads,
                 .max_blocks = std::numeric_limits<int32_t>::max()},
      callbacks, logger);
}

}  // namespace sj
