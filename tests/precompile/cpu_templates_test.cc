// The CPU templates for processors that the host may not be. Nothing is run.

#include <elf.h>

#include <cstring>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "tests/precompile/every_kernel.h"

namespace sj {
namespace {

void ExpectEveryKernelCompiles(const std::string& triple,
                               const std::string& processor, int elf_machine) {
  Target host = TargetNamed("cpu");
  host.features.clear();
  Toolchain toolchain = ToolchainFor(host).value();
  std::erase_if(toolchain.options, [](const std::string& option) {
    return option.starts_with("-march=") || option.starts_with("-mcpu=");
  });
  toolchain.options.insert(toolchain.options.end(),
                           {"--target=" + triple, processor});
  for (const auto& [stub, reply] : CompileEveryKernel(host, toolchain)) {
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

}  // namespace
}  // namespace sj
