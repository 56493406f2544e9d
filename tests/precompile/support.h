#ifndef SHAPEJIT_TESTS_PRECOMPILE_SUPPORT_H_
#define SHAPEJIT_TESTS_PRECOMPILE_SUPPORT_H_

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "graph/manifest/manifest.h"
#include "jit/toolchain.h"
#include "jit/worker_pool.h"
#include "runtime/target.h"
#include "tests/support/compile.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

// CI installs every compiler, so there a missing one is a failure.
#define SJ_SKIP_WITHOUT_COMPILER(target)                            \
  if (const auto found = ::sj::ToolchainFor(target); !found.ok()) { \
    const char* const ci = std::getenv("CI");                       \
    ASSERT_STRNE(ci, "true") << found.status();                     \
    GTEST_SKIP() << found.status();                                 \
  }

namespace sj {

using ::testing::Not;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), /*replace=*/1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() {
    old_ ? setenv(name_, old_->c_str(), /*replace=*/1) : unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

inline Target TargetNamed(absl::string_view text) {
  return ParseTarget(text).value();
}

inline std::string MessageOf(const absl::Status& status) {
  return std::string(status.message());
}

inline std::string ManifestOf(absl::string_view entries) {
  return absl::StrCat(R"({"version": 1, "kernels": [)", entries, "]}");
}

inline Manifest::Entry EntryOf(absl::string_view entry) {
  return Must(Manifest::Parse(ManifestOf(entry))).entries.at(0);
}

inline Program ProgramOf(absl::string_view entry) {
  return Must(EntryOf(entry).program);
}

// The entries of all the manifests in kernels/.
inline Manifest EveryEntry() {
  Manifest all;
  for (const auto& file : fs::directory_iterator(SJ_EVERY_KERNEL)) {
    Manifest manifest = Must(Manifest::Parse(ReadFile(file.path())));
    for (Manifest::Entry& entry : manifest.entries) {
      entry.place = file.path().filename().string() + ": " + entry.place;
      Must(Annotate(entry.place, entry.program.status()));
      all.entries.push_back(std::move(entry));
    }
  }
  return all;
}

// Asks the toolchain's worker directly. The request's options come after the
// toolchain's.
inline CompileReply AskWorker(WorkerPool& workers, const Toolchain& toolchain,
                              CompileRequest request) {
  request.options.insert(request.options.begin(), toolchain.options.begin(),
                         toolchain.options.end());
  return CompileOn(workers, toolchain.Command(DefaultWorkerFolder()), request,
                   std::chrono::minutes(5))
      .value();
}

// The same toolchain, for the virtual architecture whose binaries are PTX.
inline Toolchain ForPtx(Toolchain nvrtc) {
  for (std::string& option : nvrtc.options) {
    if (const size_t at = option.find("=sm_"); at != std::string::npos) {
      option.replace(at, 4, "=compute_");
    }
  }
  return nvrtc;
}

}  // namespace sj

#endif  // SHAPEJIT_TESTS_PRECOMPILE_SUPPORT_H_
