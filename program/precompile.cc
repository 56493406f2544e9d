#include "program/precompile.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <utility>

#include "program/eager.h"
#include "program/schedule.h"

namespace sj {
namespace {

// The program that an eager call of the node makes: it knows no sizes.
absl::StatusOr<Program> AsEagerCall(const Call& call) {
  Program program;
  for (const Operand& input : call.inputs()) {
    program.AddInput(EagerType(call.op(), input.index, input.type));
  }
  std::vector<NamedArgument> arguments;
  for (const Param& param : call.op().params) {
    arguments.push_back({param.name, call[param.name]});
  }
  SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                      program.AddCall(call.op().name, arguments,
                                      program.inputs(), call.out_dtype()));
  for (const ValueId result : results) {
    SJ_RETURN_IF_ERROR(program.AddOutput(result));
  }
  return program;
}

absl::Status AddKernelsOf(const Program& program,
                          const LoweringOptions& options,
                          std::vector<NeededKernel>& kernels) {
  SJ_ASSIGN_OR_RETURN(const Schedule schedule,
                      Schedule::Build(program, {.lowering = options}));
  for (const Schedule::Step& step : schedule.steps) {
    for (const KernelSpec& spec : step.kernels) {
      kernels.push_back({spec, step.description});
      // What a plan for other sizes falls back on where compiling is off.
      kernels.push_back({spec.General(), step.description});
    }
  }
  return absl::OkStatus();
}

// One distinct kernel, and the programs that wait for it.
struct StoreTask {
  NeededKernel kernel;
  std::vector<size_t> programs;
  absl::Status result;
};

void StoreAll(absl::Span<StoreTask> tasks, const Target& target, Jit& jit,
              int threads) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < tasks.size(); i = next++) {
      const auto& [spec, purpose] = tasks[i].kernel;
      tasks[i].result = jit.Store(spec, target, purpose);
    }
  };
  std::vector<std::future<void>> running(
      std::min<size_t>(threads, tasks.size()));
  for (auto& thread : running) thread = std::async(std::launch::async, work);
  for (auto& thread : running) thread.get();
}

}  // namespace

absl::StatusOr<std::vector<NeededKernel>> KernelsFor(const Program& program,
                                                     const Target& target) {
  std::vector<NeededKernel> kernels;
  SJ_RETURN_IF_ERROR(AddKernelsOf(program, {.target = target}, kernels));
  // Knowing less, an eager call may load variants that the types rule out.
  for (const Program::Node& node : program.nodes()) {
    SJ_ASSIGN_OR_RETURN(const Program eager, AsEagerCall(node.call));
    SJ_RETURN_IF_ERROR(
        AddKernelsOf(eager, {.target = target, .specialize = false}, kernels));
  }
  return kernels;
}

std::vector<absl::Status> Precompile(absl::Span<const Program* const> programs,
                                     const Target& target, Jit& jit,
                                     int threads) {
  std::vector<absl::Status> results(programs.size());
  std::vector<StoreTask> tasks;
  std::map<std::string, size_t> task_of_stub;
  for (size_t i = 0; i < programs.size(); ++i) {
    const auto kernels = KernelsFor(*programs[i], target);
    results[i] = kernels.status();
    if (!kernels.ok()) continue;
    for (const NeededKernel& kernel : *kernels) {
      const auto [found, is_new] =
          task_of_stub.emplace(kernel.spec.Stub(), tasks.size());
      if (is_new) tasks.push_back({kernel});
      tasks[found->second].programs.push_back(i);
    }
  }
  StoreAll(absl::MakeSpan(tasks), target, jit, std::max(threads, 1));
  for (const StoreTask& task : tasks) {
    for (const size_t i : task.programs) results[i].Update(task.result);
  }
  return results;
}

}  // namespace sj
