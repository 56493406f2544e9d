// The CPU templates for processors that the host may not be. Nothing is run.

#include <elf.h>

#include <cstring>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "tests/precompile/every_kernel.h"

namespace sj {
namespace {

constexpr const char* kByteProducts = "byte_product|quantized/multiply";

void ExpectEveryKernelCompiles(const std::string& triple,
                               const std::string& processor, int elf_machine,
                               const char* pattern = "") {
  // The oldest architecture has no features to add or to switch off.
  const Target host = PortableCpuTargets().back();
  Toolchain toolchain = ToolchainFor(host).value();
  std::erase_if(toolchain.options, [](const std::string& option) {
    return option.starts_with("-march=") || option.starts_with("-mcpu=");
  });
  toolchain.options.insert(toolchain.options.end(),
                           {"--target=" + triple, processor});
  const auto replies = CompileEveryKernel(host, toolchain, pattern);
  EXPECT_THAT(replies, Not(IsEmpty()));
  for (const auto& [stub, reply] : replies) {
    Elf64_Ehdr header;
    ASSERT_GT(reply.binary.size(), sizeof(header)) << stub << reply.log;
    std::memcpy(&header, reply.binary.data(), sizeof(header));
    EXPECT_EQ(header.e_machine, elf_machine);
  }
}

TEST(EveryKernel, ReachesEveryCpuTemplate) {
  std::set<const Template*> reached;
  for (const auto& [stub, spec] : EveryKernel(TargetNamed("cpu"))) {
    const auto used = TemplatesUsedBy(spec.headers()).value();
    reached.insert(used.begin(), used.end());
  }
  for (const Template& header : EmbeddedTemplates()) {
    if (!absl::StartsWith(header.path, "cpu/")) continue;
    EXPECT_TRUE(reached.contains(&header)) << header.path << " needs an entry";
  }
}

TEST(EveryKernel, CompilesForAArch64) {
  ExpectEveryKernelCompiles("aarch64-linux-gnu", "-mcpu=generic", EM_AARCH64);
}

TEST(EveryKernel, CompilesForAvx512WithBf16DotProducts) {
  ExpectEveryKernelCompiles("x86_64-linux-gnu", "-march=znver4", EM_X86_64);
}

// These differ from the two above only in their dot products of bytes.
TEST(EveryKernel, CompilesForOtherDotProductsOfBytes) {
  ExpectEveryKernelCompiles("x86_64-linux-gnu", "-march=alderlake", EM_X86_64,
                            kByteProducts);
  ExpectEveryKernelCompiles("aarch64-linux-gnu", "-mcpu=neoverse-n1",
                            EM_AARCH64, kByteProducts);
}

#ifdef __x86_64__
TEST(CpuFeatures, ThatABundleDoesNotAskForCannotBeCompiledIn) {
  WorkerPool workers;
  const auto compile = [&](const char* target, const char* source) {
    return AskWorker(workers, Must(ToolchainFor(Must(ParseFullTarget(target)))),
                     {.source = source});
  };
  constexpr const char* kWidest = R"(
      #if !defined(__AVX512BF16__) || !defined(__AVX512VBMI2__) || \
          defined(__PREFETCHI__) || defined(__AVX512VP2INTERSECT__)
      #error
      #endif
      typedef float Wide __attribute__((vector_size(64)));
      typedef __bf16 Halves __attribute__((vector_size(64)));
      Wide Dot(Wide sum, Halves a) {
        return __builtin_ia32_dpbf16ps_512(sum, a, a);
      })";
  for (const char* target :
       {"cpu:znver5", "cpu:graniterapids", "cpu:znver4 +prefetchi"}) {
    const CompileReply wide = compile(target, kWidest);
    EXPECT_THAT(wide.binary, Not(IsEmpty())) << target << wide.log;
    EXPECT_THAT(
        compile(target, "auto f() { return __builtin_ia32_rdpid(); }").log,
        HasSubstr("needs target feature rdpid"))
        << target;
  }
}
#endif

}  // namespace
}  // namespace sj
