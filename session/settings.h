// A runtime's options, and the environment variables that stand in for them.

#ifndef SHAPEJIT_SESSION_SETTINGS_H_
#define SHAPEJIT_SESSION_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/logger.h"
#include "base/status.h"
#include "jit/jit.h"
#include "runtime/devices.h"
#include "session/remote_settings.h"

namespace sj {

inline constexpr int kMaxThreads = 1024;

// What the caller has chosen. The rest comes from the environment.
struct Options {
  std::optional<std::string> cache_folder;  // Empty for no disk cache.
  std::optional<bool> allow_compile;
  std::optional<int64_t> cache_max_bytes;
  std::optional<std::string> bundles;
  std::optional<std::string> record;
  RemoteOptions remote;
  std::optional<int> num_threads;
  DeviceOptions devices;  // All but the number of threads and the logger.
  bool deterministic = false;
  std::optional<LogLevel> log_level;
  // If neither `log_level` nor the environment says.
  LogLevel default_log_level = LogLevel::kOff;
  Logger::Sink log_sink;  // Null for standard error.
};

struct Settings {
  // A variable that is set but cannot be understood is an error.
  static absl::StatusOr<Settings> Resolve(const Options& options);

  JitOptions jit;
  DeviceOptions devices;
  std::filesystem::path record;  // A manifest, or empty for no recording.
  bool deterministic = false;
};

}  // namespace sj

#endif  // SHAPEJIT_SESSION_SETTINGS_H_
