#ifndef SHAPEJIT_JIT_BUILDER_H_
#define SHAPEJIT_JIT_BUILDER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/digest.h"
#include "base/per_process.h"
#include "base/status.h"
#include "cache/disk_cache.h"
#include "cache/store.h"
#include "jit/kernel_job.h"
#include "jit/once_map.h"
#include "jit/options.h"
#include "jit/remote_cache.h"
#include "jit/worker_pool.h"

namespace sj {

// Finds the binaries of jobs in memory, in the disk cache or in the remote one,
// or else compiles them. It needs no device. Thread-safe.
class Builder {
 public:
  using Binary = std::shared_ptr<const std::string>;

  // `options` outlive it.
  explicit Builder(const JitOptions& options);

  // A result for each job. The jobs are distinct, and are compiled side by
  // side; those after one that fails to compile may be left undone. Where
  // compiling is off, a miss says why the binary is not there.
  std::vector<absl::StatusOr<Binary>> BuildAll(
      absl::Span<const KernelJob> jobs);

  // Makes sure that the disk cache holds the binary, and offers it to the
  // remote one.
  absl::Status Store(const KernelJob& job);
  bool IsStored(const KernelJob& job) const;

  RemoteCache& remote() { return remote_; }
  JitStats stats() const;

 private:
  // How a binary was come by.
  struct Outcome;
  enum class Source : uint8_t { kMemory, kDisk, kRemote, kCompiler };
  using Claim = OnceMap<Digest, std::string>::Claim;

  struct State {
    WorkerPool workers;
    OnceMap<Digest, std::string> binaries;
  };

  // These fill in outcomes that have no binary yet.
  void Fetch(const KernelStore& store, Source source,
             absl::Span<const KernelJob> jobs, absl::Span<Outcome> outcomes);
  void FetchRemote(absl::Span<const KernelJob> jobs,
                   absl::Span<Outcome> outcomes);
  void CompileMissing(absl::Span<const KernelJob> jobs,
                      absl::Span<Outcome> outcomes);

  // Sets the outcome from the disk cache, or else returns the compilation that
  // will. That keeps `claim`, if there is one, until it is done.
  std::optional<Compilation> ReadOrPrepare(const KernelJob& job,
                                           Outcome& outcome,
                                           std::shared_ptr<Claim> claim);
  absl::StatusOr<Binary> Save(const KernelJob& job,
                              absl::StatusOr<CompileReply> reply,
                              Outcome& outcome);
  void WriteToDisk(const KernelJob& job, const std::string& binary,
                   Outcome& outcome) const;
  // Counts and logs.
  void Report(const KernelJob& job, const Outcome& outcome);
  void WarnOfCache(const absl::Status& trouble);

  const JitOptions& options_;
  const DiskCache cache_;
  RemoteCache remote_;
  PerProcess<State> state_;

  std::atomic<bool> warned_of_cache_ = false;
  std::atomic<int64_t> compiles_ = 0;
  std::atomic<int64_t> disk_hits_ = 0;
  std::atomic<int64_t> remote_hits_ = 0;
  std::atomic<int64_t> memory_hits_ = 0;
  std::atomic<double> compile_seconds_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_BUILDER_H_
