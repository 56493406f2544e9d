// The threads of recording and precompiling. They are here, rather than in
// tests/precompile, because this program is also built with ThreadSanitizer.

#include <string>

#include "graph/manifest/manifest.h"
#include "session/precompile.h"
#include "session/recorder.h"
#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(Deployment, ThreadsRecordAndThreadsPrecompile) {
  const TempFolder folder;
  const std::string path = folder / "manifest.json";
  Recorder recorder(Must(Recorder::Start(path)), {});
  OnThreads(4, [&](int thread) {
    Program program;
    const ValueId input =
        Must(program.AddInput(thread < 2 ? "bool[n]" : "i32[]"));
    Must(program.AddOutput(Must(program.AddCall(
        "logical_not", {{"", TensorArgument{0}}}, {input}))[0]));
    Must(recorder.Note(program, {}, absl::OkStatus()));
  });
  const Manifest manifest = Must(Manifest::Parse(ReadFile(path)));
  EXPECT_EQ(manifest.entries.size(), 2);

  Jit jit({});
  BundleContents bundle;
  EXPECT_THAT(Precompile(manifest, {HostTarget()}, jit,
                         {.threads = 4, .bundle = &bundle}),
              IsEmpty());
  EXPECT_GT(bundle.binaries.size(), 1);
  EXPECT_EQ(bundle.binaries.size(), jit.stats().compiles);
}

}  // namespace
}  // namespace sj
