#include "session/settings.h"

#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

// Replaces the whole environment, and so is for use in a child.
absl::StatusOr<Settings> ResolveWith(
    const std::map<std::string, std::string>& variables,
    const Options& options = {}) {
  clearenv();
  for (const auto& [name, value] : variables) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  return Settings::Resolve(options);
}

TEST(Settings, FindTheCacheFolder) {
  InChild([] {
    std::map<std::string, std::string> variables;
    const auto folder = [&](const Options& options = {}) {
      return Must(ResolveWith(variables, options)).jit.cache_folder;
    };
    EXPECT_EQ(folder(), "");
    variables = {{"HOME", "/home"}, {"XDG_CACHE_HOME", "relative"}};
    EXPECT_EQ(folder(), "/home/.cache/shapejit");
    variables["XDG_CACHE_HOME"] = "/xdg";
    EXPECT_EQ(folder(), "/xdg/shapejit");
    variables["SHAPEJIT_CACHE_DIR"] = "own";
    EXPECT_EQ(folder(), fs::current_path() / "own");
    EXPECT_EQ(folder({.cache_folder = "/chosen"}), "/chosen");
    EXPECT_EQ(folder({.cache_folder = ""}), "");
  });
}

TEST(Settings, OptionsOutrankVariablesWhichOutrankDefaults) {
  InChild([] {
    int lines = 0;
    Options options = {
        .log_sink = [&](LogLevel, const std::string&) { ++lines; }};
    const auto summarize = [&](const Settings& settings) {
      lines = 0;
      settings.jit.logger.Write(LogLevel::kWarning, "a warning");
      settings.jit.logger.Write(LogLevel::kInfo, "some news");
      return absl::StrCat(settings.jit.allow_compile ? "auto " : "never ",
                          settings.devices.num_threads, " ", lines);
    };
    const std::map<std::string, std::string> variables = {
        {"SHAPEJIT_COMPILE", "Never"},
        {"SHAPEJIT_NUM_THREADS", "7"},
        {"SHAPEJIT_LOG", "info"}};
    EXPECT_EQ(summarize(Must(ResolveWith({}, options))), "auto 0 0");
    EXPECT_EQ(summarize(Must(ResolveWith(variables, options))), "never 7 2");
    options.allow_compile = true;
    options.num_threads = 2;
    options.log_level = LogLevel::kWarning;
    EXPECT_EQ(summarize(Must(ResolveWith(variables, options))), "auto 2 1");
  });
}

TEST(Settings, FindBundlesAndTheRecord) {
  const TempFolder folder;
  InChild([&] {
    fs::current_path(folder.path());
    const std::map<std::string, std::string> variables = {
        {"SHAPEJIT_BUNDLES", ":a::/b c"}, {"SHAPEJIT_RECORD", "seen.json"}};
    const Settings off =
        Must(ResolveWith(variables, {.bundles = "", .record = ""}));
    EXPECT_THAT(off.jit.bundles, IsEmpty());
    EXPECT_THAT(folder.Names(), IsEmpty());
    const Settings on = Must(ResolveWith(variables));
    EXPECT_THAT(on.jit.bundles, ElementsAre("a", "/b c"));
    EXPECT_EQ(on.record, fs::canonical("seen.json"));
  });
}

TEST(Settings, AVariableThatMakesNoSenseIsAnError) {
  InChild([] {
    SJ_EXPECT_ERROR(ResolveWith({{"SHAPEJIT_COMPILE", "no"}}), kValueError,
                    "SHAPEJIT_COMPILE is 'no' but must be one of auto, never");
    SJ_EXPECT_ERROR(ResolveWith({{"SHAPEJIT_LOG", "1"}}), kValueError,
                    "SHAPEJIT_LOG is '1'");
    for (const char* count : {"-1", "1025", "2x", "99999999999"}) {
      SJ_EXPECT_ERROR(ResolveWith({{"SHAPEJIT_NUM_THREADS", count}}),
                      kValueError, count);
    }
  });
}

}  // namespace
}  // namespace sj
