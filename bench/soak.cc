// A million eager calls over 10,000 shapes. Memory is flat if the resident set
// is the same after each tenth of them.

#include <malloc.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "bench/benchmarks.h"

namespace bench {
namespace {

constexpr int64_t kSoakCalls = 1'000'000;
constexpr int64_t kSoakSide = 100;  // Shapes go from [1,1] to [100,100].

double ResidentMegabytes() {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return static_cast<double>(resident * getpagesize()) / (1 << 20);
}

// Tells a leak from the allocator's own slack.
double AllocatedMegabytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

template <typename T>
shapejit::Tensor Zeros(const shapejit::Device& device) {
  const std::vector<T> elements(kSoakSide * kSoakSide);
  const shapejit::Tensor tensor =
      device.Allocate(shapejit::DTypeOf<T>(), {kSoakSide * kSoakSide});
  device.Copy(tensor.data(), elements.data(), tensor.bytes());
  device.Synchronize();
  return tensor;
}

void Soak(benchmark::State& state, const std::string& device_name) {
  const shapejit::Runtime runtime;
  const shapejit::Device device(runtime, device_name);
  const shapejit::Tensor reals = Zeros<float>(device);
  const shapejit::Tensor ids = Zeros<int64_t>(device);
  const auto view = [&](const shapejit::Tensor& tensor,
                        const std::vector<int64_t>& shape) {
    return shapejit::TensorView(tensor.data(), tensor.dtype(), shape, {},
                                device.location());
  };
  // Every result is allocated. The number of operators is prime to that of
  // shapes, so each meets all of them.
  const auto call = [&](int64_t number) {
    const int64_t rows = number % kSoakSide + 1;
    const int64_t columns = number / kSoakSide % kSoakSide + 1;
    const shapejit::TensorView matrix = view(reals, {rows, columns});
    const shapejit::TensorView index = view(ids, {rows});
    switch (number % 7) {
      case 0:
        return device.Call("fmod", {matrix, view(reals, {columns})});
      case 1:
        // A new scalar needs a new plan, and in time drops an old one.
        return device.Call("fmod", {matrix, static_cast<double>(number)});
      case 2:
        return device.Call("logical_not", {matrix});
      case 3:
        return device.Call("index_copy", {matrix, 0, index, matrix});
      case 4:
        return device.Call("one_hot", {index, {"num_classes", columns}});
      case 5:
        return device.Call("bincount", {view(ids, {rows * columns})});
      default:
        return device.Call(
            "scatter_reduce",
            {matrix, 0, view(ids, {rows, columns}), matrix, "sum"});
    }
  };
  for (int64_t calls = 1; state.KeepRunning(); ++calls) {
    call(calls);
    if (calls % (kSoakCalls / 10) != 0) continue;
    device.Synchronize();
    const sj_stats stats = runtime.stats();
    std::printf("soak: %7" PRId64 " calls, %" PRId64
                " kernels, %.1f MiB resident, %.1f MiB allocated\n",
                calls, stats.compiles + stats.disk_hits, ResidentMegabytes(),
                AllocatedMegabytes());
  }
}

}  // namespace

void RegisterSoak(const std::string& device_name) {
  Register("soak",
           [device_name](benchmark::State& state) { Soak(state, device_name); })
      ->Iterations(kSoakCalls)
      ->UseRealTime();
}

}  // namespace bench
