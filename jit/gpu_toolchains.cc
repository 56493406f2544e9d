#include "jit/gpu_toolchains.h"

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "jit/vendor_library.h"

namespace sj {
namespace {

std::string WarpSizeOption(const Target& target) {
  return absl::StrCat("-DSJ_WARP_SIZE=", target.warp_size);
}

std::string AtomicsOption(const Target& target) {
  return absl::StrCat("-DSJ_ATOMICS_64=", target.has_64bit_atomics ? 1 : 0);
}

constexpr int kAnyRelease = std::numeric_limits<int>::max();

// The last release that serves, and why no later one does.
std::pair<int, std::string> NewestNvrtcFor(const Target& target) {
  const int capability = target.ComputeCapability();
  if (capability >= 70 && capability < 75) {
    return {12, "NVRTC 12 is the last that knows " + target.architecture};
  }
  if (target.driver_release == 0) return {kAnyRelease, ""};
  return {target.driver_release,
          absl::StrCat("NVIDIA's driver is for CUDA ", target.driver_release)};
}

}  // namespace

absl::StatusOr<Toolchain> NvrtcToolchain(const Target& target) {
  const auto folders =
      LibraryFolders({"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda",
                     {"nvidia/cu13", "nvidia/cuda_nvrtc"});
  const auto find = [&folders](int newest) {
    return FindLibrary(folders, {"libnvrtc"}, "nvrtcGetSupportedArchs", newest);
  };
  const auto [newest, reason] = NewestNvrtcFor(target);
  const auto nvrtc = find(newest);
  if (!nvrtc && newest != kAnyRelease && find(kAnyRelease)) {
    return Error(kCompileError, reason,
                 ", and only a later NVRTC was found; install the CUDA ",
                 newest,
                 " toolkit and set CUDA_HOME; or for the Python package, pip "
                 "install 'shapejit[cuda]'");
  }
  if (!nvrtc) {
    return Error(kCompileError,
                 "NVRTC (libnvrtc.so.N) was not found; install the CUDA "
                 "toolkit, 12 or later, and if it is not in /usr/local/cuda, "
                 "set CUDA_HOME or LD_LIBRARY_PATH; or for the Python package, "
                 "pip install 'shapejit[cuda]'");
  }
  const std::string identity = "NVRTC build " + nvrtc->build;
  return Toolchain{
      .worker = "shapejit-nvrtc",
      .worker_arguments = {identity, nvrtc->path},
      .identity = identity,
      .options = {"--gpu-architecture=" + target.architecture, "--std=c++17",
                  // Or a generic lambda would count as host code.
                  "--device-as-default-execution-space", "--fmad=false",
                  "--prec-div=true", "--prec-sqrt=true", "--ftz=false",
                  WarpSizeOption(target), AtomicsOption(target)}};
}

absl::StatusOr<Toolchain> HiprtcToolchain(const Target& target) {
  auto folders = LibraryFolders({"ROCM_PATH"}, "/opt/rocm");
  // Early releases have hiprtc inside the runtime's library.
  const auto hiprtc = FindLibrary(folders, {"libhiprtc", "libamdhip64"},
                                  "hiprtcCompileProgram");
  // The compiler proper is comgr, which can be upgraded by itself.
  if (hiprtc) folders.insert(folders.begin(), hiprtc->path.parent_path());
  const auto comgr =
      FindLibrary(folders, {"libamd_comgr"}, "amd_comgr_get_isa_name");
  if (!hiprtc || !comgr) {
    return Error(
        kCompileError,
        hiprtc ? "comgr (libamd_comgr.so.N)" : "hiprtc (libhiprtc.so.N)",
        " was not found; install ROCm's HIP runtime (on Debian 12: "
        "libamdhip64-dev libhiprtc-builtins5 rocm-device-libs), and "
        "if it is not in /opt/rocm or /usr, set ROCM_PATH or "
        "LD_LIBRARY_PATH");
  }
  const std::string identity =
      absl::StrCat("hiprtc build ", hiprtc->build, "+", comgr->build);
  return Toolchain{
      .worker = "shapejit-hiprtc",
      .worker_arguments = {identity, hiprtc->path, comgr->path},
      .identity = identity,
      // Division and square roots are correctly rounded unless that is turned
      // off.
      .options = {"--offload-arch=" + target.architecture, "-std=c++17", "-O3",
                  "-fno-fast-math", "-ffp-contract=off",
                  "-fno-gpu-flush-denormals-to-zero", "-fno-strict-aliasing",
                  WarpSizeOption(target), AtomicsOption(target)}};
}

void AddSimOptions(const Target& target, std::vector<std::string>& options) {
  // The simulator is told of each basic block, division, load and store. It is
  // not told of wide vectors or of calls to memset, so none are made up.
  options.insert(options.end(),
                 {"-DSJ_SIM", WarpSizeOption(target), AtomicsOption(target),
                  "-O1", "-fno-builtin", "-fno-finite-loops",
                  "-fsanitize-coverage=bb,no-prune,trace-pc,trace-div",
                  "-fsanitize-coverage=trace-loads,trace-stores"});
}

}  // namespace sj
