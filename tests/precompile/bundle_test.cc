#include "cache/bundle.h"

#include <sys/stat.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "jit/bundles.h"
#include "runtime/devices.h"
#include "tests/jit/fixture.h"
#include "tests/precompile/support.h"
#include "tools/precompile_command.h"

namespace sj {
namespace {

// All that the bytes hold, or the first error.
absl::StatusOr<BundleContents> DecodeBundle(absl::string_view bytes) {
  SJ_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Parse(bytes));
  BundleContents contents = {
      .targets = {bundle.targets().begin(), bundle.targets().end()}};
  SJ_ASSIGN_OR_RETURN(contents.manifest, bundle.ReadManifest());
  SJ_ASSIGN_OR_RETURN(const auto index, bundle.ReadIndex(contents.release));
  for (const auto& [name, location] : index.value()) {
    SJ_ASSIGN_OR_RETURN(contents.binaries[name], bundle.ReadBinary(location));
  }
  return contents;
}

TEST(BundleFormat, ReadsBackAndRefusesAnyChangeOfLengthOrOfAByte) {
  const std::string bytes = EncodeBundle(
      {.targets = {"cpu:one +a", "cuda:sm_90"},
       .manifest = "{}",
       .binaries = {{{0, KeyOfStub("a")}, "first"},
                    {{1, KeyOfStub("a")}, std::string("se\0ond", 6)}}});
  EXPECT_EQ(EncodeBundle(Must(DecodeBundle(bytes))), bytes);
  SJ_EXPECT_ERROR(DecodeBundle(bytes + "x"), kFileError, "damaged");
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char* error = i < Bundle::kMagic.size() ? "not a bundle" : "damaged";
    SJ_EXPECT_ERROR(DecodeBundle(bytes.substr(0, i)), kFileError, error) << i;
    std::string changed = bytes;
    changed[i] ^= static_cast<char>(1 << i % 8);
    SJ_EXPECT_ERROR(DecodeBundle(changed), kFileError, error) << i;
  }
}

// Refuses every binary, and gives it as the reason.
class EchoingGpu final : public Device {
 public:
  explicit EchoingGpu(const char* target)
      : Device({.target = TargetNamed(target)}, {}) {}

  absl::StatusOr<std::unique_ptr<Module>> Load(
      absl::string_view binary, absl::Span<const std::string>) override {
    return Error(kDeviceError, "was given ", binary);
  }
  absl::StatusOr<void*> AllocateOwn(size_t) override { std::abort(); }
  void FreeOwn(void*) override { std::abort(); }
  Stream& default_stream() override { std::abort(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    std::abort();
  }
  absl::StatusOr<std::unique_ptr<Stream>> WrapStream(void*) override {
    std::abort();
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    std::abort();
  }
};

// A runtime with no compiler.
class BundleTest : public JitTest {
 protected:
  BundleTest() {
    options_.allow_compile = false;
    options_.worker_folder = files_ / "absent";
  }

  // In which Spec() is, for each target, that target's name.
  static BundleContents Labelled(std::vector<std::string> targets) {
    BundleContents contents = {.targets = std::move(targets),
                               .release = ThisRelease()};
    for (size_t i = 0; i < contents.targets.size(); ++i) {
      contents.binaries[{i, KeyOfStub(Spec().Stub())}] = contents.targets[i];
    }
    return contents;
  }

  // In which Spec() is a real binary for this processor.
  static BundleContents Runnable() {
    static const std::string binary =
        Must(Jit({}).Build(Spec(), HostTarget(), "a test"));
    BundleContents contents = Labelled({HostTarget().ToFullString()});
    contents.binaries.begin()->second = binary;
    return contents;
  }

  std::string Use(const BundleContents& contents) {
    std::string path = files_ / absl::StrCat(options_.bundles.size());
    WriteFile(path, EncodeBundle(contents));
    options_.bundles.emplace_back(path);
    return path;
  }

  std::string ChosenOn(const char* device) const {
    const Bundles bundles(options_.bundles, {});
    const auto found =
        Must(bundles.Find(bundles.Select(Must(ParseFullTarget(device))),
                          KeyOfStub(Spec().Stub())));
    return found ? found->binary : "none";
  }

  const TempFolder files_;
};

TEST_F(BundleTest, ServesWithNoWorkerAndLeavesTheCacheAlone) {
  const std::string path = Use(Runnable());
  Jit jit(options_);
  const auto general = Must(Load(jit));
  EXPECT_EQ(Must(Load(jit, Spec(Fact::Exactly(3)))), general);
  EXPECT_EQ(jit.stats().bundle_hits, 1);
  EXPECT_THAT(cache_.Names(), IsEmpty());
  SJ_EXPECT_ERROR(Load(jit, Spec().SetInt("kOther", 1)), kCacheMissError,
                  "not in bundle " + path);
}

TEST_F(BundleTest, AGpuGetsItsBinaryWhateverCompilerIsInstalled) {
  Use(Labelled({"cuda:sm_90", "hip:gfx90a"}));
  const ScopedVariable path("LD_LIBRARY_PATH", SJ_FAKES "/cuda12/lib");
  EchoingGpu known("cuda:sm_90");
  EchoingGpu other("hip:gfx1030");
  Jit jit(options_);
  SJ_EXPECT_ERROR(jit.Load(Spec(), known, "a test"), kDeviceError,
                  "was given cuda:sm_90");
  SJ_EXPECT_ERROR(jit.Load(Spec(), other, "a test"), kCacheMissError,
                  "hip:gfx90a does not run on hip:gfx1030");
}

#ifdef __x86_64__
TEST_F(BundleTest, TheBestTargetThatCanRunIsChosen) {
  Use(Labelled({"cpu:x86-64-v2", "cpu:x86-64-v4", "cpu:generic", "cuda:sm_90",
                "hip:gfx90a"}));
  Use(Labelled({"cpu:x86-64-v3", "cpu:x86-64-v3 +gfni", "cpu:znver3 +xop"}));
  EXPECT_EQ(ChosenOn("cpu:skylake-avx512"), "cpu:x86-64-v4");
  EXPECT_EQ(ChosenOn("cpu:alderlake"), "cpu:x86-64-v3 +gfni");
  EXPECT_EQ(ChosenOn("cpu:znver3"), "cpu:x86-64-v3");
  EXPECT_EQ(ChosenOn("cpu:skylake-avx512 -avx512vl"), "cpu:x86-64-v3");
  EXPECT_EQ(ChosenOn("cpu:znver3 -avx"), "cpu:x86-64-v2");
  EXPECT_EQ(ChosenOn("cpu:x86-64"), "none");
  EXPECT_EQ(ChosenOn("cuda:sm_90"), "cuda:sm_90");
  EXPECT_EQ(ChosenOn("cuda:sm_120"), "none");
  EXPECT_EQ(ChosenOn("hip:gfx90a"), "hip:gfx90a");
}

TEST_F(BundleTest, FeaturesThatNoKernelUsesAreNotAskedFor) {
  Use(Labelled({"cpu:znver3"}));
  EXPECT_EQ(ChosenOn("cpu:znver3 -mwaitx -rdpru"), "cpu:znver3");
  EXPECT_EQ(ChosenOn("cpu:znver3 -sse4a"), "none");
  Use(Labelled({"cpu:znver5"}));
  EXPECT_EQ(ChosenOn("cpu:znver5 -avx512vp2intersect -prefetchi -vpclmulqdq"),
            "cpu:znver5");
  EXPECT_EQ(ChosenOn("cpu:znver5 -avx512bf16"), "cpu:znver3");
  // As the target `cpu` is written, by a machine that hides nothing.
  Use(Labelled({"cpu:x86-64-v2 +adx +movrs +prefetchi"}));
  EXPECT_THAT(ChosenOn("cpu:x86-64-v2"), HasSubstr("+prefetchi"));
}

TEST_F(BundleTest, ADeviceOfAnOlderArchitectureRunsNothingNewer) {
  Use(Labelled({"cpu:x86-64-v2"}));
  const auto old = Must(OpenDevice("cpu:x86-64", {}));
  EXPECT_EQ(old->info().name, "cpu:x86-64");
  Jit jit(options_);
  SJ_EXPECT_ERROR(jit.Load(Spec(), *old, "a test"), kCacheMissError,
                  "has no target for this device (cpu:x86-64-v2 needs features "
                  "that this processor lacks: crc32, cx16, popcnt");
  // No processor has both this one's features and AVX-512.
  EXPECT_FALSE(OpenDevice("cpu:bdver4", {}).ok() &&
               OpenDevice("cpu:x86-64-v4", {}).ok());
  SJ_EXPECT_ERROR(OpenDevice("cpu:abacus", {}), kDeviceError, "abacus");
}
#endif

TEST_F(BundleTest, OneOfAnotherReleaseIsReportedAndNotRunButCanBeRebuilt) {
  BundleContents old = Labelled({HostTarget().ToFullString()});
  old.release = Digest::Of({"other templates"});
  old.manifest = ManifestOf(R"({"op": "logical_not", "inputs": ["bool[]"]})");
  const std::string path = Use(old);
  Jit stale(options_);
  SJ_EXPECT_ERROR(Load(stale), kCacheMissError, "from another version");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("from another version")));

  Jit compiling({});
  EXPECT_THAT(RunPrecompile({.source = path, .bundle = path}, compiling),
              IsEmpty());
  const Bundle rebuilt = Must(Bundle::Open(path));
  EXPECT_THAT(rebuilt.targets(), testing::ElementsAreArray(old.targets));
  EXPECT_EQ(Must(rebuilt.ReadManifest()), old.manifest);
  EXPECT_THAT(Must(rebuilt.ReadIndex(ThisRelease())).value(), Not(IsEmpty()));
}

TEST_F(BundleTest, WhatIsNoBundleIsPassedOverWithAWarning) {
  WriteFile(files_ / "text", ManifestOf(""));
  ASSERT_EQ(mkfifo((files_ / "pipe").c_str(), 0600), 0);
  options_.bundles = {files_ / "missing", files_ / "text", files_ / "pipe"};
  Use(Labelled({"cpu:x86-64 -Xclang=x"}));
  Use(Runnable());
  Jit jit(options_);
  SJ_EXPECT_OK(Load(jit));
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("missing is not used: cannot open"),
                          HasSubstr("not a bundle"), HasSubstr("not a file"),
                          HasSubstr("not a feature")));
}

TEST_F(BundleTest, AFileThatChangesWhileOpenReachesNoLoader) {
  const std::string path = Use(Runnable());
  Jit jit(options_);
  std::string bytes = ReadFile(path);
  bytes.back() ^= 1;
  WriteFile(path, bytes);
  SJ_EXPECT_ERROR(Load(jit), kCacheMissError, "checksum is wrong");
  fs::resize_file(path, 0);
  SJ_EXPECT_ERROR(Load(jit), kCacheMissError, "cut short");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr(path)));
}

TEST_F(BundleTest, ABinaryThatDoesNotLoadIsCompiledAgainWithOneWarning) {
  const std::string path = Use(Labelled({HostTarget().ToFullString()}));
  options_.allow_compile = true;
  options_.worker_folder = DefaultWorkerFolder();
  Jit jit(options_);
  SJ_EXPECT_OK(Load(jit));
  EXPECT_EQ(jit.stats().bundle_hits, 0);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr(path)));
}

TEST_F(BundleTest, EachDamagedOneCostsAWarningThoughAnotherServes) {
  std::vector<std::string> damaged;
  for (int i = 0; i < 2; ++i) {
    damaged.push_back(Use(Runnable()));
    std::string bytes = ReadFile(damaged.back());
    bytes.back() ^= 1;
    WriteFile(damaged.back(), bytes);
  }
  Use(Runnable());
  const Bundles bundles(options_.bundles, options_.logger);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(Must(
        bundles.Find(bundles.Select(HostTarget()), KeyOfStub(Spec().Stub()))));
  }
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr(damaged[0]), HasSubstr(damaged[1])));
  EXPECT_THAT(warnings_, testing::Each(HasSubstr("shapejit precompile")));
}

TEST_F(BundleTest, OneForOtherDevicesCostsAWarningUnlessAnotherServes) {
  const std::string path = Use(Labelled({"hip:gfx90a"}));
  options_.allow_compile = true;
  options_.worker_folder = DefaultWorkerFolder();
  Jit jit(options_);
  SJ_EXPECT_OK(Load(jit));
  SJ_EXPECT_OK(Load(jit, Spec(Fact::Exactly(3))));
  Use(Runnable());
  Jit served(options_);
  SJ_EXPECT_OK(Load(served));
  EXPECT_THAT(warnings_,
              ElementsAre(AllOf(HasSubstr(path + " has no target for this"),
                                HasSubstr("--target cpu -o"))));
}

TEST_F(BundleTest, AFileThatIsReplacedWhileOpenGoesOnServing) {
  const std::string path = Use(Runnable());
  Jit jit(options_);
  fs::remove(path);
  SJ_EXPECT_OK(Load(jit));
}

TEST(GpuBundle, HasTheSameBytesWhenBuiltTwice) {
  const TempFolder folder;
  WriteFile(folder / "manifest",
            ManifestOf(R"({"op": "logical_not", "inputs": ["bool[]"]})"));
  const std::vector targets = {TargetNamed("cuda:sm_90"),
                               TargetNamed("hip:gfx90a")};
  for (const Target& target : targets) SJ_SKIP_WITHOUT_COMPILER(target);
  for (const int threads : {1, 2}) {
    Jit jit({});
    EXPECT_THAT(RunPrecompile({folder / "manifest", targets,
                               folder / absl::StrCat(threads), threads},
                              jit),
                IsEmpty());
  }
  EXPECT_TRUE(ReadFile(folder / "1") == ReadFile(folder / "2"));
}

}  // namespace
}  // namespace sj
