// Which kernels of which bundles a device may run.

#ifndef SHAPEJIT_JIT_BUNDLES_H_
#define SHAPEJIT_JIT_BUNDLES_H_

#include <cstddef>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/logger.h"
#include "base/status.h"
#include "cache/bundle.h"
#include "runtime/target.h"

namespace sj {

// Changes when the host starts to call kernels in a way that the templates'
// own text does not show, or the compilers' options change what they compute.
inline constexpr absl::string_view kKernelAbi = "1";

// The BundleContents::release of this library: its version, templates and
// kKernelAbi.
Digest ThisRelease();

// A kernel's key in a bundle. It leaves out the compiler, which the host that
// reads the bundle need not have.
inline Digest KeyOfStub(absl::string_view stub) { return Digest::Of({stub}); }

absl::StatusOr<std::vector<Target>> TargetsOf(const Bundle& bundle);

// Immutable. A bundle that cannot be used costs one warning.
class Bundles {
 public:
  // What one device may use.
  struct Selection {
    std::vector<size_t> targets;  // The best first.
    // Says of each bundle why a kernel that is not found is not there.
    std::vector<std::string> reasons;
  };

  struct Found {
    std::string binary;
    std::string origin;  // For the log.
  };

  Bundles(absl::Span<const std::filesystem::path> paths, const Logger& logger);

  Selection Select(const Target& device) const;

  // An error if there are only damaged copies.
  absl::StatusOr<std::optional<Found>> Find(const Selection& selection,
                                            const Digest& key) const;

 private:
  struct Usable {
    std::string name;  // As in "bundle /srv/kernels.bundle".
    Bundle bundle;
    Bundle::Index index;
    size_t first_target;
  };

  absl::Status Add(const std::filesystem::path& path, std::string name);

  std::deque<Usable> usable_;
  std::vector<std::string> problems_;
  // Those of all usable bundles, and the bundle of each.
  std::vector<Target> targets_;
  std::vector<const Usable*> owners_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_BUNDLES_H_
