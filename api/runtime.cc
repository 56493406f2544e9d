#include <functional>

#include "api/handles.h"
#include "session/settings.h"

namespace sj {
namespace {

static_assert(SJ_ALIGNMENT == kAlignment);

absl::StatusOr<DeviceOptions> ToDeviceOptions(const sj_runtime_options& given) {
  if ((given.allocate == nullptr) != (given.deallocate == nullptr)) {
    return Error(kValueError, "allocate and deallocate must be set together");
  }
  DeviceOptions options;
  if (given.allocate != nullptr) {
    options.allocate = [given](Location where, size_t bytes) {
      return given.allocate(given.allocator_context, {where.type, where.index},
                            bytes);
    };
    options.deallocate = [given](Location where, void* data) {
      given.deallocate(given.allocator_context, {where.type, where.index},
                       data);
    };
  }
  if (given.parallel_for != nullptr) {
    options.parallel_for =
        std::bind_front(given.parallel_for, given.parallel_context);
  }
  return options;
}

absl::StatusOr<Options> ToOptions(const sj_runtime_options& given) {
  if (given.compile < 0 || given.compile > SJ_COMPILE_NEVER) {
    return Error(kValueError, "compile (", given.compile,
                 ") is not an SJ_COMPILE_ value");
  }
  if (given.log_level < 0 || given.log_level > SJ_LOG_DEBUG) {
    return Error(kValueError, "log_level (", given.log_level,
                 ") is not an SJ_LOG_ value");
  }
  Options options = {.deterministic = given.deterministic != 0};
  if (given.cache_dir != nullptr) options.cache_folder = given.cache_dir;
  if (given.cache_max_bytes != 0)
    options.cache_max_bytes = given.cache_max_bytes;
  if (given.bundles != nullptr) options.bundles = given.bundles;
  if (given.record != nullptr) options.record = given.record;
  if (given.remote_cache != nullptr) options.remote.url = given.remote_cache;
  if (given.remote_signing_key != nullptr) {
    options.remote.signing_key = given.remote_signing_key;
  }
  if (given.remote_trusted_keys != nullptr) {
    options.remote.trusted_keys = given.remote_trusted_keys;
  }
  SJ_ASSIGN_OR_RETURN(options.devices, ToDeviceOptions(given));
  if (given.compile != 0)
    options.allow_compile = given.compile == SJ_COMPILE_AUTO;
  if (given.num_threads != 0) options.num_threads = given.num_threads;
  if (given.log_level != 0) {
    options.log_level = static_cast<LogLevel>(given.log_level - SJ_LOG_OFF);
  }
  if (given.log != nullptr) {
    options.default_log_level = LogLevel::kWarning;
    options.log_sink = [log = given.log, context = given.log_context](
                           LogLevel level, const std::string& line) {
      try {
        log(context, static_cast<int32_t>(level) + SJ_LOG_OFF, line.c_str());
      } catch (...) {  // NOLINT(bugprone-empty-catch)
        // Work that other threads may be waiting for is worth more than a line.
      }
    };
  }
  return options;
}

}  // namespace
}  // namespace sj

const char* sj_version() { return SJ_VERSION; }

sj_error* sj_runtime_create(const sj_runtime_options* options,
                            sj_runtime** runtime) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(runtime);
    sj_runtime_options known;
    SJ_RETURN_IF_ERROR(sj::ReadSized(options, known));
    SJ_ASSIGN_OR_RETURN(const sj::Options chosen, sj::ToOptions(known));
    SJ_ASSIGN_OR_RETURN(sj::Settings settings, sj::Settings::Resolve(chosen));
    *runtime =
        new sj_runtime{std::make_shared<sj::Runtime>(std::move(settings))};
    return absl::OkStatus();
  });
}

void sj_runtime_destroy(sj_runtime* runtime) { sj::Destroy(runtime); }

sj_error* sj_runtime_get_stats(const sj_runtime* runtime, sj_stats* stats) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(runtime);
    SJ_REQUIRE_POINTER(stats);
    if (stats->struct_size < sizeof(size_t)) {
      return sj::Error(sj::kValueError, "struct_size must be sizeof(sj_stats)");
    }
    const sj::JitStats counted = runtime->runtime->stats();
    const sj_stats all = {stats->struct_size,      counted.compiles,
                          counted.disk_hits,       counted.memory_hits,
                          counted.compile_seconds, counted.bundle_hits,
                          counted.remote_hits};
    std::memcpy(stats, &all, std::min(all.struct_size, sizeof(all)));
    return absl::OkStatus();
  });
}

sj_error* sj_runtime_finish_uploads(sj_runtime* runtime) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(runtime);
    runtime->runtime->jit().remote().Settle();
    return absl::OkStatus();
  });
}
