#ifndef SHAPEJIT_TESTS_SIM_SIMULATOR_H_
#define SHAPEJIT_TESTS_SIM_SIMULATOR_H_

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "jit/embedded_templates.h"
#include "jit/toolchain.h"
#include "jit/worker_pool.h"
#include "runtime/sim/sim_device.h"
#include "tests/support/compile.h"

namespace sj {

MATCHER(Succeeds, "") { return arg.ok(); }

MATCHER_P(Finds, pattern, "") {
  return arg.code() == kDeviceError &&
         testing::Value(std::string(arg.message()),
                        testing::ContainsRegex(pattern));
}

inline CompileReply CompileForSim(std::string source, const Target& target) {
  static WorkerPool workers;
  const Toolchain toolchain = ToolchainFor(target).value();
  CompileRequest request = {std::move(source), toolchain.options};
  for (const Template& header : EmbeddedTemplates()) {
    request.headers.push_back(
        {absl::StrCat("templates/", header.path), std::string(header.text)});
  }
  return CompileOn(workers, toolchain.Command(DefaultWorkerFolder()), request,
                   std::chrono::minutes(2))
      .value();
}

// A simulated device that runs the kernels of kernels.inc.
class Simulator {
 public:
  struct Args {
    int32_t* data;
    int64_t count;
    bool broken;
    kernel::FaultSink sink;
  };

  // The step budget is small, so that hangs are found quickly.
  explicit Simulator(absl::string_view name = "sim", uint32_t seed = 1) {
    SimProfile profile = *FindSimProfile(name);
    profile.seed = seed;
    profile.step_budget = 100'000;
    device_ = MakeSimDevice(profile);
  }

  Device& device() { return *device_; }
  Stream& stream() { return device_->default_stream(); }

  // Makes a new buffer for Run to work on.
  void Allocate(int64_t count) {
    buffer_ = device_->Allocate(count * sizeof(int32_t)).value();
    data_ = {reinterpret_cast<int32_t*>(buffer_.data()),
             static_cast<size_t>(count)};
  }
  void AllocateZeros(int64_t count) {
    Allocate(count);
    std::ranges::fill(data_, 0);
  }
  absl::Span<int32_t> data() { return data_; }

  absl::Status Run(const std::string& name, Geometry geometry = kOneBlock,
                   bool broken = false) {
    return Launch(stream(), name, geometry,
                  Args{data_.data(), std::ssize(data_), broken});
  }
  absl::Status RunBroken(const std::string& name,
                         Geometry geometry = kOneBlock) {
    return Run(name, geometry, true);
  }

  template <typename Arguments = Args>
  absl::Status Launch(Stream& on, const std::string& name, Geometry geometry,
                      const Arguments& args) {
    SJ_ASSIGN_OR_RETURN(const auto module,
                        device_->Load(Binary(), {"sj_" + name}));
    return on.Launch(module->kernels()[0], geometry,
                     {reinterpret_cast<const std::byte*>(&args), sizeof(args)});
  }

  static constexpr Geometry kOneBlock = {1, 256};

 private:
  // Compiled once for each kind of target.
  const std::string& Binary() {
    static std::map<std::pair<int, bool>, std::string> binaries;
    const Target& target = device_->info().target;
    std::string& binary =
        binaries[{target.warp_size, target.has_64bit_atomics}];
    if (binary.empty()) {
      std::ifstream file(SJ_TEST_KERNELS);
      const CompileReply reply =
          CompileForSim({std::istreambuf_iterator<char>(file), {}}, target);
      EXPECT_EQ(reply.log, "");
      binary = reply.binary;
    }
    return binary;
  }

  std::unique_ptr<Device> device_;
  Buffer buffer_;
  absl::Span<int32_t> data_;
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SIM_SIMULATOR_H_
