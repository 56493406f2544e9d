#ifndef SHAPEJIT_JIT_REMOTE_CACHE_H_
#define SHAPEJIT_JIT_REMOTE_CACHE_H_

#include <chrono>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/status.h"
#include "cache/store.h"
#include "jit/options.h"

namespace sj {

// Signed binaries on a server that many machines share. Whatever goes wrong is
// a miss, and the first trouble gets a warning. Thread-safe.
//
// A host may make a runtime for each of its models. So all of a process that
// have the same settings share their workers, that warning, and their
// allowances of time for reads and for uploads.
class RemoteCache final : public KernelStore {
 public:
  // `options` outlive it.
  explicit RemoteCache(const JitOptions& options) : options_(options) {}
  RemoteCache(const RemoteCache&) = delete;
  RemoteCache& operator=(const RemoteCache&) = delete;
  // Uploads that Settle does not see the end of go on without it.
  ~RemoteCache() override;

  bool is_set() const { return !options_.remote.url.empty(); }
  bool can_upload() const { return !options_.remote.signing_key_file.empty(); }

  std::vector<absl::StatusOr<StoredKernel>> GetAll(
      absl::Span<const Digest> keys) const override;

  // Starts an upload, if there is a key to sign it with and not too many are
  // under way.
  void Offer(const Digest& key, absl::string_view binary);
  // For a caller that would rather wait than have an offer dropped.
  void WaitForRoom();

  // Waits for the uploads. The error is that of the first that has failed.
  absl::Status Flush(std::chrono::nanoseconds timeout);
  // The same within the allowance, and with a warning for an error.
  void Settle();

 private:
  struct Server;
  using Answers = absl::Span<absl::StatusOr<StoredKernel>>;

  Server& server() const;

  // Fills in the hits, and returns the first trouble.
  absl::Status Fetch(absl::Span<const Digest> keys, Answers answers) const;
  void Warn(absl::string_view action, const absl::Status& trouble) const;

  const JitOptions& options_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_REMOTE_CACHE_H_
