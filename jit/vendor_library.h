// Finds a vendor's shared library and tells its builds apart, by reading files
// alone: such a library is never loaded into the host.

#ifndef SHAPEJIT_JIT_VENDOR_LIBRARY_H_
#define SHAPEJIT_JIT_VENDOR_LIBRARY_H_

#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace sj {

struct VendorLibrary {
  std::filesystem::path path;  // Absolute.
  // The linker's build id or, without one, the file's size and date.
  std::string build;
};

// In order: LD_LIBRARY_PATH; the library folders of the toolkits that
// `root_variables` name, of `python_packages` if this library is in a Python
// package beside them, and of `default_root`; ld.so.conf's; the system's.
std::vector<std::filesystem::path> LibraryFolders(
    absl::Span<const char* const> root_variables, const char* default_root,
    absl::Span<const char* const> python_packages = {});

// The newest `name`.so.N that defines `symbol`, with N up to `newest`, from the
// first folder to have one. Within a folder, earlier names win.
std::optional<VendorLibrary> FindLibrary(
    absl::Span<const std::filesystem::path> folders,
    absl::Span<const absl::string_view> names, absl::string_view symbol,
    int newest = std::numeric_limits<int>::max());

}  // namespace sj

#endif  // SHAPEJIT_JIT_VENDOR_LIBRARY_H_
