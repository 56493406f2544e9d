#include <string>
#include <utility>
#include <vector>

#include "tests/guest/engine.h"
#include "tests/support/files.h"

namespace shapejit::guest {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using Lines = std::vector<std::pair<int32_t, std::string>>;

sj_runtime_options LoggingTo(Lines& lines, sj_runtime_options options) {
  options.log_context = &lines;
  options.log = [](void* context, int32_t level, const char* line) {
    static_cast<Lines*>(context)->emplace_back(level, line);
  };
  return options;
}

void CallOnce(const Runtime& runtime) {
  Device(runtime).Call("fmod", {Floats{5}, 4});
}

// No folder can be made here.
constexpr const char* kUnusableCache = "/dev/null/cache";

TEST(Log, IsSilentByDefaultThroughACompileAWarningAndErrors) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  {
    const Runtime runtime({.cache_dir = kUnusableCache});
    CallOnce(runtime);
    EXPECT_THROW(Device(runtime, "cuda:99"), Error);
    EXPECT_THROW(Device(runtime).Call("bincount", {Ids{-1}}), Error);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
}

TEST(Log, GivesACallbackOnlyWarningsByDefault) {
  Lines lines;
  CallOnce(Runtime(LoggingTo(lines, {.cache_dir = kUnusableCache})));
  EXPECT_THAT(lines,
              ElementsAre(Pair(SJ_LOG_WARNING, HasSubstr(kUnusableCache))));
}

TEST(Log, AndTheCountersSayWhereEachKernelCameFrom) {
  const sj::TempFolder cache;
  Lines lines;
  const sj_runtime_options options = LoggingTo(
      lines, {.cache_dir = cache.path().c_str(), .log_level = SJ_LOG_INFO});
  const auto counters_after_two_calls = [&] {
    const Runtime runtime(options);
    CallOnce(runtime);
    CallOnce(runtime);
    const sj_stats stats = runtime.stats();
    EXPECT_EQ(stats.compile_seconds > 0, stats.compiles > 0);
    return std::vector{stats.compiles, stats.disk_hits, stats.memory_hits};
  };
  EXPECT_THAT(counters_after_two_calls(), ElementsAre(1, 0, 1));
  EXPECT_THAT(counters_after_two_calls(), ElementsAre(0, 1, 1));
  EXPECT_THAT(lines, ElementsAre(Pair(SJ_LOG_INFO, HasSubstr("compiled fmod")),
                                 Pair(SJ_LOG_INFO, HasSubstr("loaded fmod"))));
}

}  // namespace
}  // namespace shapejit::guest
