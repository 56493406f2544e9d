// What it costs a fresh process to prepare 100 kernels. The environment says
// where they come from:
//
//   SHAPEJIT_RECORD=startup.json bundle_startup
//   shapejit precompile startup.json --target cpu -o startup.bundle
//   SHAPEJIT_BUNDLES=startup.bundle SHAPEJIT_COMPILE=never bundle_startup

#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <exception>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "shapejit/shapejit.hpp"

namespace {

struct Operator {
  const char* name;
  int tensors;
};

// With the dtypes, these need at least 100 kernels.
constexpr auto kOperators =
    std::to_array<Operator>({{"abs", 1},     {"add", 2},
                             {"div", 2},     {"eq", 2},
                             {"erf", 1},     {"exp", 1},
                             {"fmod", 2},    {"gaussian_nll_loss", 3},
                             {"gelu", 1},    {"layer_norm", 1},
                             {"log", 1},     {"lt", 2},
                             {"max", 1},     {"maximum", 2},
                             {"mean", 1},    {"mul", 2},
                             {"relu", 1},    {"rms_norm", 1},
                             {"sigmoid", 1}, {"silu", 1},
                             {"softmax", 1}, {"sqrt", 1},
                             {"sub", 2},     {"sum", 1},
                             {"tanh", 1}});
constexpr std::array kDTypes = {"f32", "f64", "f16", "bf16"};

double ResidentMegabytes() {
  int64_t pages = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE)) / 1e6;
}

shapejit::Program MakeProgram(const Operator& op, const std::string& dtype) {
  const std::string type = dtype + "[n,64,64]";
  shapejit::Program program;
  std::vector<shapejit::Arg> tensors;
  tensors.reserve(op.tensors);
  for (int i = 0; i < op.tensors; ++i)
    tensors.emplace_back(program.Input(type));
  program.Output(program.Call(op.name, tensors));
  return program;
}

int64_t KernelCount(const sj_stats& stats) {
  return stats.compiles + stats.disk_hits + stats.bundle_hits;
}

void Measure() {
  const double loading = 1e3 * std::clock() / CLOCKS_PER_SEC;
  const double resident = ResidentMegabytes();
  const auto start = std::chrono::steady_clock::now();
  const shapejit::Runtime runtime;
  const shapejit::Device device(runtime);
  std::vector<shapejit::Plan> plans;
  for (const Operator& op : kOperators) {
    for (const char* dtype : kDTypes) {
      plans.emplace_back(device, MakeProgram(op, dtype));
    }
  }
  const std::chrono::duration<double, std::milli> time =
      std::chrono::steady_clock::now() - start;

  const sj_stats stats = runtime.stats();
  std::cout << std::fixed << std::setprecision(1) << KernelCount(stats)
            << " kernels in " << plans.size() << " plans: " << stats.bundle_hits
            << " from bundles, " << stats.disk_hits << " from the cache, "
            << stats.compiles << " compiled\nready in " << time.count()
            << " ms, after " << loading
            << " ms of processor time before main\nresident memory grew by "
            << ResidentMegabytes() - resident << " MB, from " << resident
            << " MB\n";
}

}  // namespace

int main() {
  try {
    Measure();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
