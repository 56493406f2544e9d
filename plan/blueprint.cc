#include "plan/blueprint.h"

#include <set>
#include <variant>

#include "graph/filters.h"
#include "graph/quantized.h"
#include "plan/lower.h"
#include "plan/memory.h"

namespace sj {
namespace {

// May add copies to `program`.
absl::StatusOr<Schedule> ScheduleOf(const Program& source, Program& program,
                                    const BlueprintOptions& options) {
  std::vector<bool> strided = options.strided;
  strided.resize(program.inputs().size() + program.outputs().size());
  SJ_ASSIGN_OR_RETURN(std::vector<LoweredGroup> steps,
                      LowerGroups(program, strided, options.lowering));
  const MemoryPlan memory = PlanMemory(program, steps, strided);
  if (memory.blocked_outputs.empty()) {
    return MakeSchedule(source, program, strided, std::move(steps), memory);
  }
  // Those copies read no input, so nothing blocks them.
  SJ_ASSIGN_OR_RETURN(program,
                      CopyOutputsLast(program, memory.blocked_outputs));
  return ScheduleOf(source, program, options);
}

absl::Status AddRecipes(int constant, const BlueprintOptions& options,
                        std::set<const Program*>& seen, Blueprint& blueprint) {
  const auto* derived = std::get_if<Constant::Derived>(
      &blueprint.program.constants()[constant].origin);
  if (derived == nullptr) return absl::OkStatus();
  const Program& recipe = *derived->recipe;
  const bool is_new = seen.insert(&recipe).second;
  // Only a recipe that packs serves several lists of sources.
  if (!is_new && derived->format == nullptr && !PanelsMadeBy(recipe) &&
      !FiltersMadeBy(recipe)) {
    return absl::OkStatus();
  }
  for (const int source : *derived->sources) {
    SJ_RETURN_IF_ERROR(AddRecipes(source, options, seen, blueprint));
  }
  if (!is_new) return absl::OkStatus();
  SJ_ASSIGN_OR_RETURN(Program program,
                      RunPasses(recipe, options.passes & kDirectPasses,
                                options.lowering.target));
  SJ_ASSIGN_OR_RETURN(Schedule schedule, ScheduleOf(recipe, program, options));
  blueprint.recipes.emplace_back(&recipe, std::move(schedule));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Blueprint> Blueprint::Draw(const Program& source,
                                          const BlueprintOptions& options) {
  if (source.outputs().empty()) {
    return Error(kValueError, "the program has no outputs");
  }
  Blueprint blueprint;
  SJ_ASSIGN_OR_RETURN(blueprint.program,
                      RunPasses(source, options.passes, options.lowering.target,
                                options.logger, options.strided));
  SJ_ASSIGN_OR_RETURN(blueprint.schedule,
                      ScheduleOf(source, blueprint.program, options));
  // A recipe runs once, so its sizes are not worth kernels of their own.
  BlueprintOptions once = {.lowering = options.lowering,
                           .passes = options.passes};
  once.lowering.specialize = false;
  std::set<const Program*> seen;
  for (const int constant : blueprint.schedule.weights) {
    SJ_RETURN_IF_ERROR(AddRecipes(constant, once, seen, blueprint));
  }
  return blueprint;
}

std::vector<KernelRequest> Blueprint::Kernels() const {
  std::vector<KernelRequest> requests;
  const auto add = [&requests](const Schedule& each) {
    for (const Schedule::Step& step : each.steps) {
      for (const KernelSpec& spec : step.kernels) {
        requests.push_back({&spec, step.description});
      }
    }
  };
  add(schedule);
  for (const auto& [recipe, each] : recipes) add(each);
  return requests;
}

}  // namespace sj
