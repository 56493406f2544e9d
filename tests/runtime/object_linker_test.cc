#include "runtime/cpu/object_linker.h"

#include <chrono>
#include <string>

#include "jit/toolchain.h"
#include "jit/worker_pool.h"
#include "tests/support/compile.h"
#include "tests/support/concurrency.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

std::string CompileObject(const std::string& source) {
  const Toolchain toolchain = Must(ToolchainFor(HostTarget()));
  WorkerPool workers;
  return Must(CompileOn(workers, {DefaultWorkerFolder() / toolchain.worker},
                        {source, toolchain.options}, kPatience))
      .binary;
}

int CallFirstKernel(const Module& module) {
  return reinterpret_cast<int (*)()>(module.kernels().front().handle)();
}

TEST(ObjectLinker, ModulesMayExportTheSameName) {
  ObjectLinker linker;
  auto one = Must(
      linker.Link(CompileObject("extern \"C\" int f() { return 1; }"), {"f"}));
  const auto two = Must(
      linker.Link(CompileObject("extern \"C\" int f() { return 2; }"), {"f"}));
  EXPECT_EQ(CallFirstKernel(*one), 1);
  one.reset();
  EXPECT_EQ(CallFirstKernel(*two), 2);
}

TEST(ObjectLinker, RefusesBadObjectsSilentlyAndGoesOn) {
  const std::string good = CompileObject("extern \"C\" int f() { return 1; }");
  const std::string needy =
      CompileObject("extern \"C\" { int rand(); int f() { return rand(); } }");
  ObjectLinker linker;
  testing::internal::CaptureStderr();
  SJ_EXPECT_ERROR(linker.Link("not an object", {"f"}), kDeviceError, "link");
  for (size_t size = 0; size < good.size(); size += 7) {
    SJ_EXPECT_ERROR(linker.Link(good.substr(0, size), {"f"}), kDeviceError,
                    "link");
  }
  SJ_EXPECT_ERROR(linker.Link(good, {"absent"}), kDeviceError, "absent");
  SJ_EXPECT_ERROR(linker.Link(needy, {"f"}), kDeviceError, "rand");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(CallFirstKernel(*Must(linker.Link(good, {"f"}))), 1);
}

}  // namespace
}  // namespace sj
