// From a kernel's description to a loaded module, through memory, bundles, the
// disk cache and, failing those, a compiler.

#ifndef SHAPEJIT_JIT_JIT_H_
#define SHAPEJIT_JIT_JIT_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/digest.h"
#include "base/logger.h"
#include "base/per_process.h"
#include "base/status.h"
#include "cache/disk_cache.h"
#include "jit/bundles.h"
#include "jit/kernel_spec.h"
#include "jit/once_map.h"
#include "jit/worker_pool.h"
#include "runtime/device.h"

namespace sj {

struct JitOptions {
  std::filesystem::path cache_folder;  // Empty for no disk cache.
  int64_t cache_max_bytes = int64_t{1} << 30;
  std::vector<std::filesystem::path> bundles;
  // How many modules stay loaded, and binaries stay in memory, that nothing
  // uses.
  size_t max_idle_kernels = 256;
  std::filesystem::path worker_folder = DefaultWorkerFolder();
  bool allow_compile = true;
  std::chrono::milliseconds compile_timeout = std::chrono::minutes(1);
  Logger logger;
};

struct JitStats {
  int64_t compiles = 0;
  int64_t disk_hits = 0;
  int64_t memory_hits = 0;
  double compile_seconds = 0;
  int64_t bundle_hits = 0;
};

struct KernelRequest {
  const KernelSpec* spec;
  absl::string_view purpose;
};

// Thread-safe. The devices that it has loaded on must outlive it.
class Jit {
 public:
  explicit Jit(JitOptions options);

  // `purpose` says who needs the kernel, for the log and for errors.
  //
  // Where compiling is off and the kernel is not cached, its general form
  // stands in. Trouble with the disk cache or a bundle costs one warning, and
  // no error.
  //
  // A module is unloaded only when nobody holds it, and only by a call that
  // loads another. So what may not load, such as a capture, never unloads.
  absl::StatusOr<std::shared_ptr<const Module>> Load(const KernelSpec& spec,
                                                     Device& device,
                                                     absl::string_view purpose);

  // The same for all of a plan's kernels, with a module for each request. The
  // error is that of the first request that fails.
  absl::StatusOr<std::vector<std::shared_ptr<const Module>>> LoadAll(
      absl::Span<const KernelRequest> requests, Device& device);

  // Makes sure that the disk cache holds the kernel. Needs no device. Here a
  // cache that cannot be written is an error.
  absl::Status Store(const KernelSpec& spec, const Target& target,
                     absl::string_view purpose);

  // Whether it does, as the kernels that were stored later may have evicted it.
  bool IsStored(const KernelSpec& spec, const Target& target) const;

  // The kernel as compiled for this very target, by way of the disk cache if
  // that can be used. Needs no device.
  absl::StatusOr<std::string> Build(const KernelSpec& spec,
                                    const Target& target,
                                    absl::string_view purpose);

  JitStats stats() const;
  const Logger& logger() const { return options_.logger; }

 private:
  struct Job;
  using Binary = std::shared_ptr<const std::string>;

  // Where one device's kernels may come from, besides its own target's entries.
  struct Sources {
    Bundles::Selection bundles;
    // Their entries are slower, and so serve only where compiling is off.
    std::vector<Target> portable_targets;
  };

  struct State {
    WorkerPool workers;
    OnceMap<const Device*, Sources> sources;
    OnceMap<Digest, std::string> binaries;
    OnceMap<std::pair<const Device*, Digest>, Module> modules;
  };

  static absl::StatusOr<Job> MakeJob(const KernelSpec& spec,
                                     const Target& target,
                                     absl::string_view purpose);
  Sources SourcesFor(const Target& target) const;
  absl::StatusOr<std::shared_ptr<const Module>> LoadExactly(
      const KernelSpec& spec, Device& device, absl::string_view purpose);
  absl::StatusOr<std::shared_ptr<const Module>> LoadAnew(
      const KernelSpec& spec, const Digest& key, Device& device,
      absl::string_view purpose);
  // A miss says of each source why the kernel is not there.
  absl::StatusOr<Binary> FetchUnbundled(const KernelSpec& spec,
                                        const Target& target,
                                        absl::string_view purpose,
                                        const Sources& sources,
                                        const absl::Status& bundle_trouble);
  // Through memory and the disk cache.
  absl::StatusOr<Binary> FetchForTarget(const KernelSpec& spec,
                                        const Target& target,
                                        absl::string_view purpose);
  // `saved` is set if a kernel is compiled, to whether it reached the disk.
  absl::StatusOr<Binary> ReadOrCompile(const Job& job, absl::Status& saved);
  absl::StatusOr<std::string> Compile(const Job& job, absl::string_view reason);

  const JitOptions options_;
  const DiskCache cache_;
  const Bundles bundles_;
  PerProcess<State> state_;

  std::atomic<bool> warned_of_cache_ = false;
  std::atomic<int64_t> compiles_ = 0;
  std::atomic<int64_t> bundle_hits_ = 0;
  std::atomic<int64_t> disk_hits_ = 0;
  std::atomic<int64_t> memory_hits_ = 0;
  std::atomic<double> compile_seconds_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_JIT_H_
