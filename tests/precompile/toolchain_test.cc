#include "jit/toolchain.h"

#include <sys/stat.h>

#include <fstream>
#include <iterator>
#include <random>

#include "jit/jit.h"
#include "jit/vendor_library.h"
#include "tests/precompile/support.h"

namespace sj {
namespace {

fs::path Fake(const char* toolkit) { return fs::path(SJ_FAKES) / toolkit; }
fs::path FakeNvrtc12() { return Fake("cuda12") / "lib/libnvrtc.so.12"; }

std::optional<VendorLibrary> FindNvrtcIn(const fs::path& folder) {
  return FindLibrary({folder}, {"libnvrtc"}, "nvrtcCompileProgram");
}

CompileReply CompileFor(const Toolchain& toolchain, const char* source = "") {
  WorkerPool workers;
  return AskWorker(workers, toolchain, {.source = source});
}

Toolchain ToolchainNamed(const char* target) {
  return ToolchainFor(TargetNamed(target)).value();
}

absl::Status StoreEmptyKernel(Jit& jit, const char* target) {
  return jit.Store(KernelSpec("common/base.h", {}), TargetNamed(target),
                   "test");
}

TEST(VendorLibrary, TakesTheNewestThatIsWhole) {
  const TempFolder folder;
  for (const char* version : {"9", "12", "15"}) {
    fs::copy(FakeNvrtc12(), folder.path() / "libnvrtc.so." += version);
  }
  fs::copy(FakeNvrtc12(), folder.path() / "libnvrtc.so");
  fs::resize_file(folder.path() / "libnvrtc.so.15", 1000);
  std::ofstream(folder.path() / "libnvrtc.so.16") << "text";
  ASSERT_EQ(mkfifo((folder.path() / "libnvrtc.so.17").c_str(), 0600), 0);
  fs::create_symlink("nowhere", folder.path() / "libnvrtc.so.18");
  EXPECT_EQ(FindNvrtcIn(folder.path()).value().path.filename(),
            "libnvrtc.so.12");
  EXPECT_FALSE(FindNvrtcIn(folder.path() / "missing"));
}

TEST(VendorLibrary, SurvivesDamagedFiles) {
  const TempFolder folder;
  std::ifstream file(FakeNvrtc12(), std::ios::binary);
  const std::string whole(std::istreambuf_iterator<char>(file), {});
  std::mt19937 random(1);
  constexpr int kTrials = 300;
  int accepted = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = whole;
    // The headers are at the two ends.
    for (int i = 0; i < 20; ++i) {
      bytes[random() % 1024] = static_cast<char>(random());
      bytes.rbegin()[random() % 2048] = static_cast<char>(random());
    }
    std::ofstream(folder.path() / "libnvrtc.so.12", std::ios::binary) << bytes;
    accepted += FindNvrtcIn(folder.path()).has_value() ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kTrials);
}

TEST(GpuToolchain, IdentityFollowsTheBuildAndNotThePath) {
  const TempFolder copy;
  fs::copy(FakeNvrtc12(), copy.path());
  const auto identity_in = [](const fs::path& folder) {
    const ScopedVariable path("LD_LIBRARY_PATH", folder);
    return ToolchainNamed("cuda:sm_90").identity;
  };
  EXPECT_EQ(identity_in(Fake("cuda12") / "lib"), identity_in(copy.path()));
  EXPECT_NE(identity_in(Fake("cuda13") / "lib"), identity_in(copy.path()));
}

TEST(GpuToolchain, LooksOnTheLoadersPathAndThenInTheToolkit) {
  const ScopedVariable home("CUDA_HOME", Fake("cuda12"));
  const auto library_with = [](const fs::path& folder) {
    const ScopedVariable path("LD_LIBRARY_PATH", folder);
    return ToolchainNamed("cuda:sm_90").worker_arguments.back();
  };
  EXPECT_EQ(library_with(""), FakeNvrtc12());
  EXPECT_EQ(library_with(Fake("cuda13") / "lib"),
            Fake("cuda13") / "lib/libnvrtc.so.13");
}

TEST(GpuToolchain, PassesOverARuntimeWithNoHiprtc) {
  const ScopedVariable path("LD_LIBRARY_PATH", Fake("runtime_only") / "lib");
  const ScopedVariable root("ROCM_PATH", Fake("rocm6"));
  EXPECT_THAT(CompileFor(ToolchainNamed("hip:gfx942")).binary,
              AllOf(HasSubstr("--offload-arch=gfx942\n"),
                    HasSubstr("-DSJ_WARP_SIZE=64\n")));
}

TEST(GpuToolchain, TurnsOffTheCacheOnlyOfAnNvrtcThatHasOne) {
  const auto options_of = [](const char* toolkit) {
    const ScopedVariable path("LD_LIBRARY_PATH", Fake(toolkit) / "lib");
    return CompileFor(ToolchainNamed("cuda:sm_90")).binary;
  };
  EXPECT_THAT(options_of("cuda12"),
              AllOf(HasSubstr("sm_90"), Not(HasSubstr("--no-cache"))));
  EXPECT_THAT(options_of("cuda13"), HasSubstr("--no-cache"));
}

TEST(GpuToolchain, HidesTheEnvironmentFromTheCompiler) {
  const ScopedVariable path(
      "LD_LIBRARY_PATH",
      (Fake("cuda13") / "lib:").string() + (Fake("rocm6") / "lib").string());
  const ScopedVariable nvrtc("NVRTC_APPEND_FLAGS", "-DSMUGGLED");
  const ScopedVariable hiprtc("HIPRTC_COMPILE_OPTIONS_APPEND", "-DSMUGGLED");
  for (const char* target : {"cuda:sm_90", "hip:gfx942"}) {
    EXPECT_THAT(CompileFor(ToolchainNamed(target)).binary,
                AllOf(HasSubstr("TMPDIR="), Not(HasSubstr("SMUGGLED"))));
  }
}

TEST(GpuToolchain, ACrashIsAnErrorAndTheNextCompileWorks) {
  const ScopedVariable path("LD_LIBRARY_PATH", Fake("cuda13") / "lib");
  const TempFolder cache;
  Jit jit({.cache_folder = cache.path()});
  const absl::Status crashed = StoreEmptyKernel(jit, "cuda:sm_crash");
  EXPECT_EQ(crashed.code(), kCompileError);
  EXPECT_THAT(MessageOf(crashed), AllOf(HasSubstr("shapejit-nvrtc"),
                                        HasSubstr("was ended by signal 6")));
  EXPECT_TRUE(fs::is_empty(cache.path()));
  EXPECT_EQ(StoreEmptyKernel(jit, "cuda:sm_90"), absl::OkStatus());
}

TEST(GpuToolchain, ALibraryThatCannotBeLoadedIsNamed) {
  const ScopedVariable path("LD_LIBRARY_PATH", Fake("cuda13") / "lib");
  Toolchain toolchain = ToolchainNamed("cuda:sm_90");
  toolchain.worker_arguments.back() = Fake("removed") / "libnvrtc.so.13";
  WorkerPool workers;
  const auto reply =
      CompileOn(workers, toolchain.Command(DefaultWorkerFolder()), {},
                std::chrono::minutes(1));
  EXPECT_THAT(MessageOf(reply.status()), HasSubstr("removed/libnvrtc.so.13"));
}

void ExpectRefused(const char* target, const char* message) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed(target));
  Jit jit({});
  const absl::Status status = StoreEmptyKernel(jit, target);
  EXPECT_EQ(status.code(), kCompileError);
  EXPECT_THAT(MessageOf(status), HasSubstr(message));
}

TEST(UnknownArchitecture, Clang) { ExpectRefused("cpu:abacus", "abacus'"); }

TEST(UnknownArchitecture, Nvrtc) {
  ExpectRefused("cuda:sm_12", "architecture sm_12; this compiler knows sm_");
}

TEST(UnknownArchitecture, GetsPtxIfItIsNewerThanNvrtc) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_300"));
  EXPECT_THAT(
      CompileFor(ToolchainNamed("cuda:sm_300"), "__global__ void Test() {}")
          .binary,
      HasSubstr(".entry"));
  ExpectRefused("cuda:sm_300a", "architecture sm_300a");
}

TEST(UnknownArchitecture, Hiprtc) {
  ExpectRefused("hip:gfx123", "architecture gfx123; this compiler knows gfx");
}

TEST(Nvrtc, KeepsToIeeeArithmetic) {
  SJ_SKIP_WITHOUT_COMPILER(TargetNamed("cuda:sm_90"));
  const CompileReply reply =
      CompileFor(ForPtx(ToolchainNamed("cuda:sm_90")), R"(
      static_assert(SJ_WARP_SIZE == 32 && SJ_ATOMICS_64 == 1);
      __global__ void Test(float* x) { x[0] = x[1] * x[2] + x[3] / x[4]; })");
  EXPECT_THAT(reply.binary,
              AllOf(HasSubstr("mul.rn.f32"), HasSubstr("add.rn.f32"),
                    HasSubstr("div.rn.f32"), Not(HasSubstr(".ftz"))))
      << reply.log;
}

TEST(Hiprtc, BuildsForTheTargetAndItsWaveWidth) {
  for (const std::string name : {"gfx90a", "gfx1030"}) {
    const Target target = TargetNamed("hip:" + name);
    SJ_SKIP_WITHOUT_COMPILER(target);
    const CompileReply reply = CompileFor(ToolchainFor(target).value(), R"(
        #ifdef __AMDGCN_WAVEFRONT_SIZE
        static_assert(SJ_WARP_SIZE == __AMDGCN_WAVEFRONT_SIZE);
        #endif
        __attribute__((global)) void Test() {})");
    EXPECT_THAT(reply.binary, HasSubstr("amdgcn-amd-amdhsa--" + name))
        << reply.log;
  }
}

}  // namespace
}  // namespace sj
