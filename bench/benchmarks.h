#ifndef SHAPEJIT_BENCH_BENCHMARKS_H_
#define SHAPEJIT_BENCH_BENCHMARKS_H_

#include <benchmark/benchmark.h>

#include <functional>
#include <string>

#include "shapejit/shapejit.hpp"

namespace bench {

// Each row as <row>/shapejit and <row>/copy.
void RegisterOperators(const shapejit::Device& device);

// On CUDA, the driver's own cost of a launch.
void RegisterBareLaunch(const shapejit::Device& device);

// Compiling, loading and launching.
void RegisterOverheads(const std::string& device_name);

// Preparing programs of 100 and 1,000 nodes.
void RegisterScaling(const std::string& device_name);

// Memory over a million calls.
void RegisterSoak(const std::string& device_name);

// Registers a benchmark in which an exception is a
// failure.
benchmark::internal::Benchmark* Register(
    const std::string& name, std::function<void(benchmark::State&)> body);

// Times `work`, which may only queue something on the device's default stream.
template <typename Work>
void TimeOnDevice(benchmark::State& state, const shapejit::Device& device,
                  Work work) {
  while (state.KeepRunningBatch(state.max_iterations)) {
    for (auto i = state.max_iterations; i > 0; --i) work();
    device.Synchronize();
  }
}

}  // namespace bench

#endif  // SHAPEJIT_BENCH_BENCHMARKS_H_
