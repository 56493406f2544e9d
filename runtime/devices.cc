#include "runtime/devices.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/gpu/gpu_device.h"
#include "runtime/sim/sim_device.h"

namespace sj {
namespace {

struct GpuName {
  std::string ToString() const { return absl::StrCat(vendor, ":", index); }

  absl::string_view vendor;
  Backend backend;
  int index = 0;
};

constexpr std::array<GpuName, 2> kFirstGpus = {
    {{"cuda", Backend::kCuda}, {"hip", Backend::kHip}}};

std::optional<GpuName> ParseGpuName(absl::string_view name) {
  for (GpuName gpu : kFirstGpus) {
    absl::string_view rest = name;
    if (!absl::ConsumePrefix(&rest, gpu.vendor)) continue;
    if (rest.empty() || (absl::SimpleAtoi(rest.substr(1), &gpu.index) &&
                         gpu.index >= 0 && gpu.ToString() == name)) {
      return gpu;
    }
  }
  return std::nullopt;
}

// A number after "cpu:" is an index, and there is only CPU 0.
bool NamesCpuTarget(absl::string_view name) {
  int index = 0;
  return absl::StartsWith(name, "cpu:") && ParseTarget(name).ok() &&
         !absl::SimpleAtoi(name.substr(name.find(':') + 1), &index);
}

}  // namespace

std::vector<std::string> DeviceNames() {
  std::vector<std::string> names = {"cpu"};
  for (GpuName gpu : kFirstGpus) {
    const int count = std::max(CountGpus(gpu.backend).value_or(0), 1);
    for (; gpu.index < count; ++gpu.index) names.push_back(gpu.ToString());
  }
  for (const SimProfile& sim : kSimProfiles) names.emplace_back(sim.name);
  return names;
}

absl::StatusOr<std::string> CanonicalDeviceName(absl::string_view name) {
  if (name == "cpu" || name == "cpu:0") return "cpu";
  if (NamesCpuTarget(name) || FindSimProfile(name) != nullptr)
    return std::string(name);
  if (const auto gpu = ParseGpuName(name)) return gpu->ToString();
  // Listing the devices that exist would start their drivers.
  std::string known = "cpu, cpu:ARCHITECTURE, cuda:N, hip:N";
  for (const SimProfile& sim : kSimProfiles)
    absl::StrAppend(&known, ", ", sim.name);
  return Error(kDeviceError, "unknown device ", Quote(name),
               "; the devices are ", known);
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(
    absl::string_view name, const DeviceOptions& options) {
  SJ_RETURN_IF_ERROR(CanonicalDeviceName(name).status());
  if (const SimProfile* sim = FindSimProfile(name))
    return MakeSimDevice(*sim, options);
  if (const auto gpu = ParseGpuName(name)) {
    auto device = OpenGpu(gpu->backend, gpu->index, options);
    if (!device.ok()) return Annotate(gpu->ToString(), device.status());
    return device;
  }
  Target target = HostTarget();
  if (NamesCpuTarget(name)) {
    SJ_ASSIGN_OR_RETURN(Target named, ParseTarget(name));
    SJ_RETURN_IF_ERROR(CheckRunsOn(named, target));
    target = std::move(named);
  }
  return MakeCpuDevice(std::move(target), options.num_threads, options,
                       options.logger);
}

}  // namespace sj
