#include "plan/plan.h"

#include <utility>

#include "plan/blueprint.h"

namespace sj {

absl::StatusOr<Plan> Plan::Prepare(const Program& program, Device& device,
                                   Jit& jit, const PlanOptions& options) {
  // A donor's weights are the constants that its own passes left.
  const PassSet kept = options.donor != nullptr
                           ? options.donor->passes_ - kKernelPasses
                           : kRequiredPasses;
  const PassSet passes = options.donor != nullptr
                             ? kept | (options.passes & kKernelPasses)
                             : options.passes;
  absl::StatusOr<Plan> plan =
      PrepareWith(passes, program, device, jit, options);
  if (plan.status().code() != kCacheMissError || passes == kept) return plan;
  absl::StatusOr<Plan> plain = PrepareWith(kept, program, device, jit, options);
  if (!plain.ok())
    return plain.status().code() == kCacheMissError ? plan.status()
                                                    : plain.status();
  jit.logger().Write(LogLevel::kWarning,
                     "a plan will run unfused: ", plan.status().message(),
                     "; record this plan and precompile it");
  return plain;
}

absl::StatusOr<Plan> Plan::PrepareWith(PassSet passes, const Program& program,
                                       Device& device, Jit& jit,
                                       const PlanOptions& options) {
  SJ_ASSIGN_OR_RETURN(
      Blueprint blueprint,
      Blueprint::Draw(
          program,
          {.lowering = {device.info().target, device.info().concurrency,
                        options.specialize, options.deterministic},
           .strided = options.strided,
           .passes = passes,
           .logger = jit.logger()}));
  SJ_ASSIGN_OR_RETURN(const auto loaded,
                      jit.LoadAll(blueprint.Kernels(), device));
  Executor::Modules modules = loaded;
  Executor executor(std::move(blueprint.schedule), device, modules);
  WeightSources sources = {
      .donor = options.donor != nullptr ? &options.donor->weights_ : nullptr,
      .release = options.release_constant};
  for (auto& [recipe, schedule] : blueprint.recipes) {
    sources.recipes.try_emplace(recipe, std::move(schedule), device, modules);
  }
  WeightStore own_store;
  SJ_ASSIGN_OR_RETURN(
      std::vector<HeldWeight> weights,
      HoldWeights(blueprint.program, executor.schedule().weights, sources,
                  device,
                  options.store != nullptr ? *options.store : own_store));
  return Plan(std::move(executor), passes, std::move(weights),
              blueprint.program);
}

Plan::Plan(Executor executor, PassSet passes, std::vector<HeldWeight> weights,
           const Program& program)
    : executor_(std::move(executor)),
      passes_(passes),
      weights_(std::move(weights)),
      constants_(FindConstants(program, weights_)) {
  for (const HeldWeight& held : weights_)
    weight_data_.push_back(held.weight->data);
}

absl::Status Plan::ReadConstant(size_t index, absl::Span<std::byte> to) const {
  if (index >= constants_.size()) {
    return Error(kIndexError, "the program has no constant ", index);
  }
  return Annotate(absl::StrCat("constant ", index, " cannot be read"),
                  sj::ReadConstant(constants_[index], weights_, to));
}

}  // namespace sj
