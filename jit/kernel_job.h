#ifndef SHAPEJIT_JIT_KERNEL_JOB_H_
#define SHAPEJIT_JIT_KERNEL_JOB_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/digest.h"
#include "base/status.h"
#include "cache/entry.h"
#include "jit/embedded_templates.h"
#include "jit/kernel_spec.h"
#include "jit/toolchain.h"
#include "runtime/target.h"

namespace sj {

// For logs and errors. `purpose` says who needs the kernel.
std::string DescribeKernel(const KernelSpec& spec, const Target& target,
                           absl::string_view purpose);

// All that decides one binary's bytes.
struct KernelJob {
  // An error means that the target's compiler is not installed.
  static absl::StatusOr<KernelJob> For(const KernelSpec& spec,
                                       const Target& target,
                                       absl::string_view purpose);

  // How much text the compiler reads, which is a fair guide to its time.
  size_t SourceBytes() const;

  Backend backend;
  Toolchain toolchain;
  std::string stub;
  std::vector<const Template*> templates;
  Digest key;
  std::string description;
  Entry labels;  // What is stored beside the binary.
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_KERNEL_JOB_H_
