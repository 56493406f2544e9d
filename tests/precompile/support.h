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
#include "tests/support/variables.h"

// CI installs every compiler, so there a missing one is a failure.
#define SJ_SKIP_WITHOUT_COMPILER(target)                            \
  if (const auto found = ::sj::ToolchainFor(target); !found.ok()) { \
    const char* const ci = std::getenv("CI");                       \
    ASSERT_STRNE(ci, "true") << found.status();                     \
    GTEST_SKIP() << found.status();                                 \
  }

namespace sj {

using ::testing::Not;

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
