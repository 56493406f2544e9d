#include "tests/ops/harness/suite.h"

#include <iostream>
#include <optional>
#include <string_view>

#include "gtest/gtest.h"

namespace shapejit::conformance {
namespace {

constexpr int kExitUsage = 2;
constexpr int kExitSkipped = 77;
constexpr std::string_view kUsage =
    "usage: conformance_test [--device=NAME] [--require-device] [--thin]\n"
    "  --device=NAME     the device to test; the default is cpu\n"
    "  --require-device  fail, rather than skip, if it cannot be opened\n"
    "  --thin            try a third of the dtypes\n";

struct Suite {
  std::string device_name = "cpu";
  bool require_device = false;
  bool thin = false;
  // With a fixed number of threads, a size takes the same path on any machine.
  Runtime runtime{{.num_threads = 3}};
  std::optional<Device> device;
};

const Suite* running_suite = nullptr;

int RunSuite(std::span<char*> flags) {
  constexpr std::string_view kDeviceFlag = "--device=";
  Suite suite;
  for (const std::string_view flag : flags) {
    if (flag.starts_with(kDeviceFlag)) {
      suite.device_name = flag.substr(kDeviceFlag.size());
    } else if (flag == "--require-device") {
      suite.require_device = true;
    } else if (flag == "--thin") {
      suite.thin = true;
    } else {
      std::cerr << kUsage;
      return kExitUsage;
    }
  }
  try {
    suite.device.emplace(suite.runtime, suite.device_name);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return suite.require_device ? EXIT_FAILURE : kExitSkipped;
  }
  running_suite = &suite;
  const int status = RUN_ALL_TESTS();
  running_suite = nullptr;
  const sj_stats stats = suite.runtime.stats();
  std::cout << suite.device_name << ": compiled " << stats.compiles
            << " kernels in " << stats.compile_seconds << " s, and read "
            << stats.disk_hits << " from disk\n";
  return status;
}

}  // namespace

const Device& TestDevice() { return *running_suite->device; }

const std::string& TestDeviceName() { return running_suite->device_name; }

int64_t KernelsLoaded() {
  const sj_stats stats = running_suite->runtime.stats();
  return stats.compiles + stats.disk_hits;
}

std::vector<DType> Sweep(const std::vector<DType>& dtypes, int phase) {
  if (!running_suite->thin) return dtypes;
  std::vector<DType> kept;
  for (size_t i = phase % 3; i < dtypes.size(); i += 3) {
    kept.push_back(dtypes[i]);
  }
  return kept;
}

}  // namespace shapejit::conformance

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    return shapejit::conformance::RunSuite({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
