#include "runtime/target.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

namespace sj {
namespace {

constexpr std::array<absl::string_view, 4> kBackendNames = {"cpu", "cuda",
                                                            "hip", "sim"};

// It becomes part of a compiler's option, so it must be nothing but a name.
bool IsArchitecture(absl::string_view name, absl::string_view prefix) {
  constexpr size_t kMaxLength = 32;
  return absl::StartsWith(name, prefix) && name.size() > prefix.size() &&
         name.size() <= kMaxLength && name != "native" &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") ==
             absl::string_view::npos;
}

}  // namespace

std::string Target::ToString() const {
  return absl::StrCat(kBackendNames[static_cast<size_t>(backend)], ":",
                      architecture);
}

Target HostTarget() {
  Target target{.architecture = llvm::sys::getHostCPUName().str()};
#ifdef __x86_64__
  // A processor newer than LLVM is described by its features alone.
  if (target.architecture == "generic") target.architecture = "x86-64";
#endif
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    target.features.push_back((feature.getValue() ? "+" : "-") +
                              feature.getKey().str());
  }
  std::ranges::sort(target.features);
  return target;
}

absl::StatusOr<Target> ParseTarget(absl::string_view text) {
  if (text == "cpu") return HostTarget();
  const std::pair<absl::string_view, std::string> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  const auto& [backend, name] = parts;
  if (backend == "cpu" && IsArchitecture(name, "")) {
    return Target{.architecture = name};
  }
  if (backend == "cuda" && IsArchitecture(name, "sm_")) {
    return Target{
        .backend = Backend::kCuda, .architecture = name, .warp_size = 32};
  }
  if (backend == "hip" && IsArchitecture(name, "gfx")) {
    // From gfx1000 on, waves are 32 wide.
    const bool narrow = absl::StartsWith(name, "gfx1");
    return Target{.backend = Backend::kHip,
                  .architecture = name,
                  .warp_size = narrow ? 32 : 64};
  }
  return Error(
      kValueError, "unknown target ", Quote(text),
      "; targets look like cpu, cpu:x86-64-v3, cuda:sm_90 and hip:gfx90a");
}

}  // namespace sj
