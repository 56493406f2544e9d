#include <mutex>
#include <string>

#include "api/handles.h"

sj_error* sj_profile_create(const sj_plan* plan, sj_profile** profile) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(plan);
    SJ_REQUIRE_POINTER(profile);
    *profile = new sj_profile{plan->owner, plan->serial,
                              sj::Profile(plan->plan.schedule())};
    return absl::OkStatus();
  });
}

void sj_profile_destroy(sj_profile* profile) { sj::Destroy(profile); }

sj_error* sj_profile_get_step(const sj_profile* profile, size_t index,
                              sj_profile_step* step) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(profile);
    SJ_REQUIRE_POINTER(step);
    *step = {};
    if (index >= profile->profile.step_count()) return absl::OkStatus();
    const auto [runs, cost] = profile->profile.TotalOf(index);
    *step = {profile->profile.description(index).c_str(), runs, cost.seconds,
             cost.bytes, cost.operations};
    return absl::OkStatus();
  });
}

sj_error* sj_profile_get_limits(const sj_profile* profile,
                                double* bytes_per_second,
                                double* operations_per_second) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(profile);
    SJ_REQUIRE_POINTER(bytes_per_second);
    SJ_REQUIRE_POINTER(operations_per_second);
    const auto& [runtime, device] = profile->owner;
    const sj::MachineLimits limits = runtime->LimitsOf(*device);
    *bytes_per_second = limits.bytes;
    *operations_per_second = limits.operations;
    return absl::OkStatus();
  });
}

sj_error* sj_profile_describe(const sj_profile* profile, const char** text) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(profile);
    SJ_REQUIRE_POINTER(text);
    const auto& [runtime, device] = profile->owner;
    std::string table = profile->profile.Table(runtime->LimitsOf(*device));
    const std::lock_guard lock(profile->mutex);
    *text = profile->tables.insert(std::move(table)).first->c_str();
    return absl::OkStatus();
  });
}
