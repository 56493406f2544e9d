// Launches attention on a CPU. templates/cpu/attention/job.h says how it is cut
// up.

#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_CPU_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_CPU_H_

#include <optional>

#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "templates/cpu/attention/job.h"

namespace sj {

class CpuAttention {
 public:
  CpuAttention(const Call& call, const Dim& keys, Lowering& lowering);

  static bool HasFewRows(const kernel::AttentionArgs& args);

  // The output is not empty, and the lengths have been checked. Only few
  // rows may come with a past to copy.
  absl::Status Run(Launch& launch, const kernel::AttentionArgs& args,
                   const kernel::attention::UncopiedPast& past) const;

 private:
  // Each is left out of a plan whose sizes rule it out.
  struct FewRows {
    KernelSet kernels;
    Operand scratch;
    Operand partials;
  };
  struct ManyRows {
    KernelSet kernels;
    Operand scratch;
  };

  absl::Status RunFewRows(Launch& launch, const kernel::AttentionArgs& args,
                          const kernel::attention::UncopiedPast& past) const;
  absl::Status RunManyRows(Launch& launch,
                           const kernel::AttentionArgs& args) const;

  std::optional<FewRows> few_;
  std::optional<ManyRows> many_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_CPU_H_
