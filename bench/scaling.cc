// The time to build and prepare a program whose kernels are in memory. It grows
// linearly if the time for each node is the same at both lengths.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "bench/benchmarks.h"

namespace bench {
namespace {

using shapejit::Program;
using shapejit::Value;

Program ElementwiseChain(int64_t nodes) {
  Program program;
  Value value = program.Input("f32[n,m]");
  const Value other = program.Input("f32[m]");
  while (nodes-- > 0) value = program.Call("fmod", {value, other});
  program.Output(value);
  return program;
}

Program ChainThatCannotFuse(int64_t nodes) {
  Program program;
  Value value = program.Input("f32[n,m]");
  const Value index = program.Input("i64[k]");
  const Value source = program.Input("f32[k,m]");
  while (nodes-- > 0) {
    value = program.Call("index_copy", {value, 0, index, source});
  }
  program.Output(value);
  return program;
}

// The first half's results are all needed by the second half, as with the skip
// connections of a U-Net, so that many share the workspace at once.
Program ChainWithSkips(int64_t nodes) {
  Program program;
  const Value index = program.Input("i64[n]");
  std::vector<Value> values = {program.Input("f32[n,m]")};
  const auto combine = [&](Value a, Value b) {
    return program.Call("index_copy", {a, 0, index, b});
  };
  while (std::ssize(values) <= nodes / 2) {
    values.push_back(combine(values.back(), values.front()));
  }
  Value value = values.back();
  for (values.pop_back(); !values.empty(); values.pop_back()) {
    value = combine(value, values.back());
  }
  program.Output(value);
  return program;
}

// As in an unrolled loop over time. Each slice has a size of its own, since
// the tensor may end before it.
Program SumOfSlices(int64_t nodes) {
  Program program;
  const Value input = program.Input("f32[n,16]");
  Value sum = program.Call("slice", {input, 0, 0, 1});
  for (int64_t t = 1; t < nodes / 2; ++t) {
    sum =
        program.Call("add", {sum, program.Call("slice", {input, 0, t, t + 1})});
  }
  program.Output(sum);
  return program;
}

void TimePrepareWarm(benchmark::State& state, const std::string& device_name,
                     Program (*make)(int64_t)) {
  const int64_t nodes = state.range();
  const shapejit::Device device(shapejit::Runtime(), device_name);
  const shapejit::Plan warm(device, make(nodes));
  while (state.KeepRunning()) {
    const shapejit::Plan plan(device, make(nodes));
  }
  state.counters["per_node"] =
      benchmark::Counter(static_cast<double>(nodes),
                         benchmark::Counter::kIsIterationInvariantRate |
                             benchmark::Counter::kInvert);
}

}  // namespace

void RegisterScaling(const std::string& device_name) {
  for (const auto& [name, make] :
       {std::pair("prepare/fused", &ElementwiseChain),
        {"prepare/unfused", &ChainThatCannotFuse},
        {"prepare/skips", &ChainWithSkips},
        {"prepare/slices", &SumOfSlices}}) {
    Register(name,
             [device_name, make = make](benchmark::State& state) {
               TimePrepareWarm(state, device_name, make);
             })
        ->Arg(100)
        ->Arg(1000);
  }
}

}  // namespace bench
