// From a kernel's description to a loaded module, through memory, bundles, the
// disk cache, a remote cache and, failing those, a compiler.

#ifndef SHAPEJIT_JIT_JIT_H_
#define SHAPEJIT_JIT_JIT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/logger.h"
#include "base/per_process.h"
#include "base/status.h"
#include "jit/builder.h"
#include "jit/bundles.h"
#include "jit/kernel_spec.h"
#include "jit/once_map.h"
#include "jit/options.h"
#include "runtime/device.h"

namespace sj {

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

  // The same for all of a plan's kernels, with a module for each request. Each
  // distinct kernel is sought once, and those that no store has are compiled
  // side by side. The error is that of the first request that fails.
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

  RemoteCache& remote() { return builder_.remote(); }
  JitStats stats() const;
  const Logger& logger() const { return options_.logger; }

 private:
  class Batch;
  using LoadedModule = std::shared_ptr<const Module>;

  struct State {
    OnceMap<const Device*, BundleStore> bundled;
    OnceMap<std::pair<const Device*, Digest>, Module> modules;
  };

  const JitOptions options_;
  const Bundles bundles_;
  Builder builder_;
  PerProcess<State> state_;

  std::atomic<int64_t> bundle_hits_ = 0;
  std::atomic<int64_t> memory_hits_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_JIT_H_
