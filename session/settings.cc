#include "session/settings.h"

#include <cstdio>
#include <filesystem>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "session/environment.h"
#include "session/recorder.h"
#include "shape/arithmetic.h"

namespace sj {
namespace {

template <typename T>
absl::StatusOr<T> ChoiceVariable(
    const char* name, T fallback,
    std::initializer_list<std::pair<const char*, T>> choices) {
  const absl::string_view value = absl::StripAsciiWhitespace(Variable(name));
  if (value.empty()) return fallback;
  std::vector<absl::string_view> words;
  for (const auto& [word, meaning] : choices) {
    if (absl::EqualsIgnoreCase(value, word)) return meaning;
    words.emplace_back(word);
  }
  return Error(kValueError, name, " is ", Quote(value), " but must be one of ",
               absl::StrJoin(words, ", "));
}

struct IntegerSetting {
  const char* option;
  const char* variable;
  int64_t fallback;
  Range allowed;
  std::string rule;  // `allowed`, in words.

  absl::StatusOr<int64_t> Resolve(std::optional<int64_t> given) const {
    const absl::string_view text = Variable(variable);
    int64_t value = given.value_or(fallback);
    const bool valid = given || text.empty() || absl::SimpleAtoi(text, &value);
    if (valid && allowed.Contains(value)) return value;
    return Error(kValueError, given ? option : variable, " is ",
                 given ? absl::StrCat(value) : Quote(text), " but must be ",
                 rule);
  }
};

absl::StatusOr<int64_t> NumThreads(const Options& options) {
  return IntegerSetting{"num_threads",
                        "SHAPEJIT_NUM_THREADS",
                        0,
                        {0, kMaxThreads},
                        absl::StrCat("a number from 0 to ", kMaxThreads)}
      .Resolve(options.num_threads);
}

absl::StatusOr<int64_t> CacheMaxBytes(const Options& options) {
  return IntegerSetting{"cache_max_bytes",
                        "SHAPEJIT_CACHE_MAX_BYTES",
                        JitOptions().cache_max_bytes,
                        {1, kUnbounded},
                        "a positive number of bytes"}
      .Resolve(options.cache_max_bytes);
}

std::filesystem::path DefaultCacheFolder() {
  const auto path_in = [](const char* name) {
    return std::filesystem::path(std::string(Variable(name)));
  };
  if (auto own = path_in("SHAPEJIT_CACHE_DIR"); !own.empty()) return own;
  // The XDG specification says to ignore relative paths.
  if (auto xdg = path_in("XDG_CACHE_HOME"); xdg.is_absolute()) {
    return xdg / "shapejit";
  }
  const std::filesystem::path home = path_in("HOME");
  return home.is_absolute() ? home / ".cache" / "shapejit" : "";
}

std::vector<std::filesystem::path> BundlePaths(const Options& options) {
  const std::string joined =
      options.bundles.value_or(std::string(Variable("SHAPEJIT_BUNDLES")));
  const std::vector<std::string> paths =
      absl::StrSplit(joined, ':', absl::SkipEmpty());
  return {paths.begin(), paths.end()};
}

absl::StatusOr<std::filesystem::path> RecordPath(const Options& options) {
  const std::string given =
      options.record.value_or(std::string(Variable("SHAPEJIT_RECORD")));
  if (given.empty()) return std::filesystem::path();
  return Recorder::Start(given);
}

void WriteToStderr(LogLevel level, const std::string& line) {
  (void)std::fprintf(stderr, "shapejit: %s%s\n",
                     level == LogLevel::kWarning ? "warning: " : "",
                     line.c_str());
}

}  // namespace

absl::StatusOr<Settings> Settings::Resolve(const Options& options) {
  Settings settings = {.devices = options.devices,
                       .deterministic = options.deterministic};
  SJ_ASSIGN_OR_RETURN(settings.devices.num_threads, NumThreads(options));

  // Absolute, in case the host changes its working directory later.
  std::error_code ignored;
  settings.jit.cache_folder = std::filesystem::absolute(
      options.cache_folder.value_or(DefaultCacheFolder()), ignored);

  SJ_ASSIGN_OR_RETURN(settings.jit.cache_max_bytes, CacheMaxBytes(options));
  settings.jit.bundles = BundlePaths(options);
  SJ_ASSIGN_OR_RETURN(settings.jit.remote, ResolveRemote(options.remote));

  SJ_ASSIGN_OR_RETURN(settings.jit.allow_compile,
                      options.allow_compile
                          ? *options.allow_compile
                          : ChoiceVariable("SHAPEJIT_COMPILE", true,
                                           {{"auto", true}, {"never", false}}));

  SJ_ASSIGN_OR_RETURN(
      const LogLevel level,
      options.log_level
          ? *options.log_level
          : ChoiceVariable("SHAPEJIT_LOG", options.default_log_level,
                           {{"off", LogLevel::kOff},
                            {"warning", LogLevel::kWarning},
                            {"info", LogLevel::kInfo},
                            {"debug", LogLevel::kDebug}}));
  settings.jit.logger =
      Logger(level, options.log_sink ? options.log_sink : WriteToStderr);
  settings.devices.logger = settings.jit.logger;
  // Last, since it creates the file.
  SJ_ASSIGN_OR_RETURN(settings.record, RecordPath(options));
  return settings;
}

}  // namespace sj
