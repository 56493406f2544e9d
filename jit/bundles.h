// Which kernels of which bundles a device may run.

#ifndef SHAPEJIT_JIT_BUNDLES_H_
#define SHAPEJIT_JIT_BUNDLES_H_

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/logger.h"
#include "base/status.h"
#include "cache/bundle.h"
#include "cache/store.h"
#include "runtime/target.h"

namespace sj {

// Changes when the host starts to call kernels in a way that the templates'
// own text does not show, or the compilers' options change what they compute or
// which features they use.
inline constexpr absl::string_view kKernelAbi = "2";

// The BundleContents::release of this library: its version, templates and
// kKernelAbi.
Digest ThisRelease();

// A kernel's key in a bundle. It leaves out the compiler, which the host that
// reads the bundle need not have.
inline Digest KeyOfStub(absl::string_view stub) { return Digest::Of({stub}); }

absl::StatusOr<std::vector<Target>> TargetsOf(const Bundle& bundle);

// Thread-safe. A bundle that is passed over, as a whole or for a kernel, costs
// one warning.
class Bundles {
 public:
  // What one device may use.
  struct Selection {
    std::vector<size_t> targets;  // The best first.
    // Says of each bundle why a kernel that is not found is not there.
    std::vector<std::string> reasons;
  };

  struct Found : StoredKernel {
    size_t target;
  };

  Bundles(absl::Span<const std::filesystem::path> paths, Logger logger);

  // Warns if no bundle has a target for the device, so ask once for each.
  Selection Select(const Target& device) const;

  // An error if there are only damaged copies.
  absl::StatusOr<std::optional<Found>> Find(const Selection& selection,
                                            const Digest& key) const;

  // Reports that a kernel for one of a Selection's targets cannot be used.
  void PassOver(size_t target, const absl::Status& reason) const;

 private:
  struct Usable {
    std::string name;  // As in "bundle /srv/kernels.bundle".
    Bundle bundle;
    Bundle::Index index;
    size_t first_target;
    mutable std::atomic<bool> warned = false;
  };

  absl::Status Add(const std::filesystem::path& path, std::string name);

  Logger logger_;
  std::vector<std::unique_ptr<const Usable>> usable_;
  std::vector<std::string> problems_;
  // Those of all usable bundles, and the bundle of each.
  std::vector<Target> targets_;
  std::vector<const Usable*> owners_;
};

// The bundled kernels that one device may run, each under its KeyOfStub. With
// no bundles, a miss has no message.
class BundleStore final : public KernelStore {
 public:
  // `bundles` outlive it. It warns as Bundles::Select does.
  BundleStore(const Bundles& bundles, const Target& device)
      : bundles_(bundles), selection_(bundles.Select(device)) {}

  std::vector<absl::StatusOr<StoredKernel>> GetAll(
      absl::Span<const Digest> keys) const override;

  // Reports that the kernel which it gave for `key` cannot be used.
  void PassOver(const Digest& key, const absl::Status& reason) const;

 private:
  absl::StatusOr<Bundles::Found> Get(const Digest& key) const;

  const Bundles& bundles_;
  const Bundles::Selection selection_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_BUNDLES_H_
