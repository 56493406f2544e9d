#include "jit/toolchain.h"

#include "jit/gpu_toolchains.h"

namespace sj {

std::vector<std::string> Toolchain::Command(
    const std::filesystem::path& folder) const {
  std::vector<std::string> command = worker_arguments;
  command.insert(command.begin(), folder / worker);
  return command;
}

absl::StatusOr<Toolchain> ToolchainFor(const Target& target) {
  if (target.backend == Backend::kCuda) return NvrtcToolchain(target);
  if (target.backend == Backend::kHip) return HiprtcToolchain(target);

  // No fast-math and no contraction: results follow IEEE 754 to the bit. Strict
  // aliasing is off because scratch memory is reused under other types. Loops
  // are unrolled only where a template asks, to keep compiles short.
  std::vector<std::string> options = {std::string("--target=") + SJ_HOST_TRIPLE,
                                      "-std=c++20",
                                      "-O2",
                                      "-fno-unroll-loops",
                                      "-fPIC",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fno-strict-aliasing",
                                      "-fno-exceptions",
                                      "-fno-rtti",
                                      "-fno-stack-protector",
                                      "-fno-asynchronous-unwind-tables",
                                      "-nostdinc"};
#ifdef __x86_64__
  options.push_back("-march=" + target.architecture);
  options.emplace_back("-mprefer-vector-width=512");
#else
  options.push_back("-mcpu=" + target.architecture);
#endif
  for (const std::string& feature : FeaturesToCompileWith(target)) {
    options.insert(options.end(),
                   {"-Xclang", "-target-feature", "-Xclang", feature});
  }
  if (target.backend == Backend::kSim) AddSimOptions(target, options);
  return Toolchain{.worker = "shapejit-clang",
                   .identity = "clang " SJ_LLVM_VERSION,
                   .options = std::move(options)};
}

}  // namespace sj
