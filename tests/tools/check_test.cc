// `shapejit check`. Its whole runs are tests of their own, in CMakeLists.txt.

#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "cache/disk_cache.h"
#include "jit/kernel_job.h"
#include "runtime/sim/sim_device.h"
#include "session/precompile.h"
#include "tests/precompile/support.h"
#include "tests/support/command.h"
#include "tools/check/cases.h"
#include "tools/check/samples.h"
#include "tools/literal.h"

namespace sj {
namespace {

// Puts into a cache the simulator's kernel for a case, compiled from templates
// in which `right` has become `wrong`.
void Plant(const fs::path& cache, absl::string_view name,
           absl::string_view header, absl::string_view right,
           absl::string_view wrong) {
  const Target target = MakeSimDevice(kSimProfiles[0])->info().target;
  const absl::Span<const CheckCase> cases = CasesToCompare();
  const Program program =
      Must(std::ranges::find(cases, name, &CheckCase::name)->ToProgram());
  WorkerPool workers;
  for (const auto& [spec, purpose] : Must(KernelsFor(program, {}, target))) {
    const KernelJob job = Must(KernelJob::For(spec, target, purpose));
    if (spec.headers().front() != header || spec.IsGeneral()) continue;
    CompileRequest request = {.source = job.stub};
    for (const Template* used : job.templates) {
      request.headers.push_back(
          {absl::StrCat("templates/", used->path),
           absl::StrReplaceAll(used->text, {{right, wrong}})});
    }
    Entry entry = job.labels;
    entry.binary = AskWorker(workers, job.toolchain, request).binary;
    Must(DiskCache(cache).Write(job.key, entry));
  }
}

TEST(CheckCommand, FailsOnAPlantedFault) {
  const TempFolder cache;
  const ScopedVariable folder("SHAPEJIT_CACHE_DIR", cache.path());
  // The last position of each sum is lost.
  Plant(cache.path(), "product/f16-odd", "gpu/product/tensor_matmul.h",
        "left.Read(steps,", "left.Read(steps - 1,");
  const CommandResult result = RunCommand(
      {SJ_CLI, "check", "--device", "sim", "product/f16-odd", "index/gather"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(HasSubstr("FAILED product/f16-odd: differs by"),
                                HasSubstr("1 of 2 cases agree")));
}

TEST(CheckCommand, RefusesANameThatNoCaseHas) {
  const CommandResult result = RunCommand({SJ_CLI, "check", "products"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("products"));
}

TEST(CheckCommand, AllowsOnlyForRounding) {
  const auto between = [](const char* actual, const char* expected) {
    return Disagreement(Must(ParseLiteral(actual)),
                        Must(ParseLiteral(expected)));
  };
  EXPECT_EQ(between("f16:[1.0009765625,0]", "f16:[1,0]"), 0.5);
  EXPECT_EQ(between(R"(f32:["nan","inf"])", R"(f32:["nan","inf"])"), 0);
  EXPECT_GT(between("f32:[1,0.0001]", "f32:[1,0]"), 1);
  EXPECT_GT(between(R"(f32:[1,"nan"])", "f32:[1,2]"), 1);
  EXPECT_GT(between("i64:[1000001]", "i64:[1000000]"), 1);
}

}  // namespace
}  // namespace sj
