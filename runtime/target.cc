#include "runtime/target.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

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

using FeatureSet = std::set<std::string>;

#ifdef __x86_64__
absl::StatusOr<FeatureSet> FeaturesOfProcessor(const std::string& name) {
  namespace x86 = llvm::X86;
  if (x86::parseArchX86(name, /*Only64Bit=*/true) == x86::CK_None) {
    return Error(kDeviceError, "no x86-64 processor is named ", name);
  }
  llvm::SmallVector<llvm::StringRef, 128> listed;
  x86::getFeaturesForCPU(name, listed);
  // Some processors' lists leave out what all of them have.
  x86::getFeaturesForCPU("x86-64", listed);
  llvm::StringMap<bool> implied;
  for (const llvm::StringRef feature : listed) {
    implied[feature] = true;
    x86::updateImpliedFeatures(feature, /*Enabled=*/true, implied);
  }
  FeatureSet features;
  for (const auto& feature : implied) features.insert(feature.getKey().str());
  return features;
}

// Those that a compiler picks for ordinary code, or that a template names. The
// others are for operating systems, cryptography and the like, and virtual
// machines often hide them. Bundles depend on this list, so kKernelAbi must
// change when it grows.
bool KernelsMayUse(absl::string_view feature) {
  static constexpr auto kUsed = std::to_array<absl::string_view>({
      // clang-format off
      "64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "vzeroupper", "x87",
      "crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3",
      "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe",
      "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl", "evex512",
      "avx512bf16", "avx512bitalg", "avx512fp16", "avx512ifma", "avx512vbmi",
      "avx512vbmi2", "avx512vnni", "avx512vpopcntdq",
      "avxifma", "avxneconvert", "avxvnni", "avxvnniint16", "avxvnniint8",
      "fma4", "gfni", "prfchw", "sse4a", "tbm", "xop",
      // clang-format on
  });
  return std::ranges::find(kUsed, feature) != kUsed.end();
}
#else
// With no table of features, being a certain processor counts as one.
absl::StatusOr<FeatureSet> FeaturesOfProcessor(const std::string& name) {
  return FeatureSet{"generic", name};
}

bool KernelsMayUse(absl::string_view feature) {
  return feature != "aes" && feature != "sm4";
}
#endif

// All that code for the target may use. None are told apart on a GPU.
absl::StatusOr<FeatureSet> FeaturesOf(const Target& target) {
  if (target.is_gpu()) return FeatureSet();
  SJ_ASSIGN_OR_RETURN(FeatureSet features,
                      FeaturesOfProcessor(target.architecture));
  for (const std::string& change : target.features) {
    if (change.starts_with('+')) {
      features.insert(change.substr(1));
    } else {
      features.erase(change.substr(1));
    }
  }
  std::erase_if(features, [](const std::string& feature) {
    return !KernelsMayUse(feature);
  });
  return features;
}

}  // namespace

int Target::ComputeCapability() const {
  int number = 0;
  if (backend == Backend::kCuda) {
    const absl::string_view digits = absl::StripPrefix(architecture, "sm_");
    std::from_chars(digits.begin(), digits.end(), number);
  }
  return number;
}

bool Target::HasTensorCoresFor(DType dtype) const {
  if (dtype != DType::kF16 && dtype != DType::kBF16) return false;
  if (backend == Backend::kSim) return warp_size == 32;
  return ComputeCapability() >= (dtype == DType::kF16 ? 70 : 80);
}

std::string Target::ToString() const {
  return absl::StrCat(kBackendNames[static_cast<size_t>(backend)], ":",
                      architecture);
}

std::string Target::ToFullString() const {
  std::string text = ToString();
  for (const std::string& feature : features) {
    absl::StrAppend(&text, " ", feature);
  }
  return text;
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

absl::StatusOr<Target> ParseFullTarget(absl::string_view text) {
  const std::vector<std::string> words = absl::StrSplit(text, ' ');
  SJ_ASSIGN_OR_RETURN(Target target, ParseTarget(words.front()));
  target.features.assign(words.begin() + 1, words.end());
  for (const std::string& feature : target.features) {
    if (IsArchitecture(feature, "-") ||
        (feature.starts_with('+') && IsArchitecture(feature.substr(1), ""))) {
      continue;
    }
    return Error(kValueError, Quote(feature), " is not a feature of a target");
  }
  return target;
}

std::vector<std::string> FeaturesToCompileWith(const Target& target) {
  std::vector<std::string> changes;
  for (const std::string& change : target.features) {
    if (KernelsMayUse(change.substr(1))) changes.push_back(change);
  }
  // A processor that does not exist is for the compiler to report.
  for (const std::string& feature :
       FeaturesOfProcessor(target.architecture).value_or(FeatureSet())) {
    if (!KernelsMayUse(feature)) changes.push_back("-" + feature);
  }
  return changes;
}

absl::Status CheckRunsOn(const Target& built, const Target& device) {
  if (built.backend != device.backend ||
      (built.is_gpu() &&
       (built.architecture != device.architecture ||
        built.warp_size != device.warp_size ||
        built.has_64bit_atomics != device.has_64bit_atomics))) {
    return Error(kDeviceError, built.ToString(), " does not run on ",
                 device.ToString());
  }
  SJ_ASSIGN_OR_RETURN(const FeatureSet used, FeaturesOf(built));
  SJ_ASSIGN_OR_RETURN(const FeatureSet present, FeaturesOf(device));
  std::vector<std::string> missing;
  std::ranges::set_difference(used, present, std::back_inserter(missing));
  if (missing.empty()) return absl::OkStatus();
  return Error(kDeviceError, built.ToString(),
               " needs features that this processor lacks: ",
               absl::StrJoin(missing, ", "));
}

std::vector<size_t> RankTargets(absl::Span<const Target> targets,
                                const Target& device) {
  std::multimap<size_t, size_t, std::greater<>> by_features;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!CheckRunsOn(targets[i], device).ok()) continue;
    by_features.emplace(FeaturesOf(targets[i])->size(), i);
  }
  std::vector<size_t> ranked;
  ranked.reserve(by_features.size());
  for (const auto& [count, position] : by_features) ranked.push_back(position);
  return ranked;
}

std::vector<Target> PortableCpuTargets() {
#ifdef __x86_64__
  return {{.architecture = "x86-64-v4"},
          {.architecture = "x86-64-v3"},
          {.architecture = "x86-64-v2"},
          {.architecture = "x86-64"}};
#else
  return {{.architecture = "generic"}};
#endif
}

}  // namespace sj
