// Each test in this folder is a row of the table of faults in docs/cache.md,
// or a limit from docs/limits.md.

#ifndef SHAPEJIT_TESTS_FAULTS_FIXTURE_H_
#define SHAPEJIT_TESTS_FAULTS_FIXTURE_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "jit/worker_pool.h"
#include "session/runtime.h"
#include "tests/support/command.h"
#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {

// A program that uses the library.
class Host {
 public:
  explicit Host(Settings settings) : runtime_(WithLog(std::move(settings))) {}

  // Runs an operator and checks its result. Each T needs one kernel of its own.
  template <typename T = float>
  absl::Status Serve(int64_t count = 3) {
    std::vector<T> in(count, 9);
    std::vector<T> out(count);
    const auto view = [&](std::vector<T>& elements) {
      return TensorView{.data = reinterpret_cast<std::byte*>(elements.data()),
                        .sizes = &count,
                        .rank = 1,
                        .dtype = std::is_same_v<T, float>    ? DType::kF32
                                 : std::is_same_v<T, double> ? DType::kF64
                                                             : DType::kI32};
    };
    const auto no_allocation = [](int, const TensorView&) { return nullptr; };
    SJ_ASSIGN_OR_RETURN(Device* const device, runtime_.GetDevice("cpu"));
    SJ_RETURN_IF_ERROR(runtime_.eager().Run(
        *device, {"fmod",
                  {{"", TensorArgument{0}}, {"", int64_t{7}}},
                  {{view(in)}, {view(out)}, no_allocation}}));
    EXPECT_TRUE(out == std::vector<T>(count, 2));
    return absl::OkStatus();
  }

  int64_t compiles() const { return runtime_.stats().compiles; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Settings WithLog(Settings settings) {
    settings.jit.logger =
        Logger(LogLevel::kWarning, [this](LogLevel, const std::string& line) {
          const std::lock_guard lock(mutex_);
          warnings_.push_back(line);
        });
    return settings;
  }

  std::mutex mutex_;
  std::vector<std::string> warnings_;
  Runtime runtime_;
};

// Settings with a cold cache.
class Faults : public testing::Test {
 protected:
  // As a new process would. Returns how many kernels it compiled.
  template <typename T = float>
  int64_t ServeAfresh() const {
    Host host(settings_);
    Must(host.Serve<T>());
    EXPECT_THAT(host.warnings(), IsEmpty());
    return host.compiles();
  }

  // Has each new worker run `script` in `scratch_`, and then become real.
  void InterceptWorkers(const std::string& script) {
    settings_.jit.worker_folder = scratch_.path();
    const std::string file = scratch_ / "shapejit-clang";
    fs::remove(file);
    fs::remove(scratch_ / "real");
    fs::create_symlink(DefaultWorkerFolder() / "shapejit-clang",
                       scratch_ / "real");
    WriteFile(file, "#!/bin/sh\ncd \"${0%/*}\"\necho $PPID >>hosts\n" + script +
                        "\nexec ./real\n");
    fs::permissions(file, fs::perms::owner_all);
  }

  // Has each new worker wait until it is released.
  void HoldWorkers() {
    WriteFile(scratch_ / "held", "");
    InterceptWorkers("while [ -e held ]; do sleep 0.01; done");
  }
  void ReleaseWorkers() const { fs::remove(scratch_ / "held"); }

  // The process that started each intercepted worker.
  std::vector<std::string> WorkersHosts() const {
    return absl::StrSplit(ReadFile(scratch_ / "hosts"), '\n',
                          absl::SkipEmpty());
  }

  // Runs the command line on the cache, after `prepare`.
  CommandResult Shapejit(std::vector<std::string> words,
                         const std::function<void()>& prepare = {}) const {
    words.insert(words.begin(), SJ_CLI);
    return RunCommand(words, [&] {
      setenv("SHAPEJIT_CACHE_DIR", cache_.path().c_str(), 1);
      if (prepare) prepare();
    });
  }

  CommandResult Precompile(const std::function<void()>& prepare = {},
                           const std::string& target = "cpu") const {
    WriteFile(scratch_ / "manifest.json", R"({"version": 1, "kernels": [
        {"op": "fmod", "inputs": ["f32[n]", 7]}]})");
    return Shapejit(
        {"precompile", scratch_ / "manifest.json", "--target", target},
        prepare);
  }

  const TempFolder cache_;
  const TempFolder scratch_;
  Settings settings_ = Must(Settings::Resolve({.cache_folder = cache_.path(),
                                               .allow_compile = true,
                                               .num_threads = 2}));
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_FAULTS_FIXTURE_H_
