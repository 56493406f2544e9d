#include "jit/kernel_job.h"

#include "absl/strings/str_join.h"
#include "jit/bundles.h"

namespace sj {

std::string DescribeKernel(const KernelSpec& spec, const Target& target,
                           absl::string_view purpose) {
  return absl::StrCat(purpose, " on ", target.ToString(), " [", spec.ToString(),
                      "]");
}

absl::StatusOr<KernelJob> KernelJob::For(const KernelSpec& spec,
                                         const Target& target,
                                         absl::string_view purpose) {
  KernelJob job = {.backend = target.backend,
                   .stub = spec.Stub(),
                   .description = DescribeKernel(spec, target, purpose),
                   .labels = {.description = std::string(purpose),
                              .target = target.ToString(),
                              .kernel = spec.ToString()}};
  SJ_ASSIGN_OR_RETURN(job.toolchain, ToolchainFor(target));
  SJ_ASSIGN_OR_RETURN(job.templates, TemplatesUsedBy(spec.headers()));
  // The options spell out the whole target.
  const std::string options = absl::StrJoin(job.toolchain.options, "\n");
  std::vector<absl::string_view> fields = {kKernelAbi, job.toolchain.identity,
                                           options, job.stub};
  for (const Template* used : job.templates) fields.push_back(used->digest);
  job.key = Digest::Of(fields);
  return job;
}

size_t KernelJob::SourceBytes() const {
  size_t bytes = stub.size();
  for (const Template* used : templates) bytes += used->text.size();
  return bytes;
}

}  // namespace sj
