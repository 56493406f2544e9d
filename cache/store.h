// Where compiled kernels are kept.

#ifndef SHAPEJIT_CACHE_STORE_H_
#define SHAPEJIT_CACHE_STORE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/digest.h"
#include "base/status.h"

namespace sj {

struct StoredKernel {
  std::string binary;  // It has passed its checksum.
  std::string origin;  // For the log, as in "the disk cache".
};

// A store is asked for all of a plan's kernels at once, so one that is far away
// needs only one round trip. Thread-safe.
class KernelStore {
 public:
  virtual ~KernelStore() = default;

  // An answer for each key, in order. An error says why the kernel cannot be
  // had. It is a kCacheMissError if nothing is wrong but that it is not there.
  virtual std::vector<absl::StatusOr<StoredKernel>> GetAll(
      absl::Span<const Digest> keys) const = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_CACHE_STORE_H_
