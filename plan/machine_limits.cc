#include "plan/machine_limits.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/program.h"
#include "plan/plan.h"

namespace sj {
namespace {

// In a tree, few multiply-adds wait for another; and no two are the same.
std::string MultiplyAddTree(int depth, int& count) {
  const int number = ++count;
  if (depth == 0) return absl::StrCat("fma(a,a,T(", number, "))");
  std::string tree = "fma(";
  for (const char* end : {",", ",", ")"}) {
    absl::StrAppend(&tree, MultiplyAddTree(depth - 1, count), end);
  }
  return tree;
}

// The least time that an elementwise operator takes over `count` floats.
absl::StatusOr<double> BestSeconds(absl::string_view op_name,
                                   absl::Span<const NamedArgument> arguments,
                                   int64_t count, Device& device, Jit& jit) {
  Program program;
  SJ_ASSIGN_OR_RETURN(const ValueId input, program.AddInput("f32[n]"));
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                      program.AddCall(op_name, arguments, {input}));
  SJ_RETURN_IF_ERROR(program.AddOutput(results.front()));
  SJ_ASSIGN_OR_RETURN(const Plan plan, Plan::Prepare(program, device, jit));
  SJ_ASSIGN_OR_RETURN(const auto stream, device.CreateStream());
  const size_t bytes = count * sizeof(float);
  SJ_ASSIGN_OR_RETURN(const Buffer memory, device.Allocate(2 * bytes));
  SJ_RETURN_IF_ERROR(stream->Fill(memory.data(), 0, 2 * bytes));
  const auto tensor_at = [&](size_t offset) {
    return TensorView{.data = memory.data() + offset,
                      .sizes = &count,
                      .rank = 1,
                      .dtype = DType::kF32};
  };
  const auto no_output = [](int, const TensorView&) -> absl::StatusOr<void*> {
    return nullptr;
  };
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline =
      Clock::now() + std::chrono::milliseconds(100);
  Clock::duration best = Clock::duration::max();
  do {
    SJ_RETURN_IF_ERROR(WaitFor(*stream));
    const Clock::time_point start = Clock::now();
    SJ_RETURN_IF_ERROR(plan.Run(
        {{tensor_at(0)}, {tensor_at(bytes)}, no_output, stream.get()}));
    SJ_RETURN_IF_ERROR(WaitFor(*stream));
    best = std::min(best, Clock::now() - start);
  } while (Clock::now() < deadline);
  return std::chrono::duration<double>(best).count();
}

}  // namespace

absl::StatusOr<MachineLimits> MeasureLimits(Device& device, Jit& jit) {
  const Target& target = device.info().target;
  if (target.backend == Backend::kSim) {
    return Error(kDeviceError, "the simulator has no speed to measure");
  }
  const int64_t copied = int64_t{1} << (target.is_gpu() ? 26 : 24);
  SJ_ASSIGN_OR_RETURN(
      const double copy_seconds,
      BestSeconds("neg", {{"", TensorArgument{0}}}, copied, device, jit));
  int multiply_adds = 0;
  const std::string source = MultiplyAddTree(4, multiply_adds);
  const int64_t computed = int64_t{device.info().concurrency} << 18;
  SJ_ASSIGN_OR_RETURN(
      const double compute_seconds,
      BestSeconds("elementwise", {{"", TensorList{0, 1}}, {"", source}},
                  computed, device, jit));
  return MachineLimits{2.0 * sizeof(float) * copied / copy_seconds,
                       2.0 * multiply_adds * computed / compute_seconds};
}

}  // namespace sj
