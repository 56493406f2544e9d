#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_GPU_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_GPU_H_

#include <optional>

#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "templates/common/attention_args.h"

namespace sj {

class GpuAttention {
 public:
  GpuAttention(const Call& call, const Dim& keys, Lowering& lowering);

  // The output is not empty.
  absl::Status Run(Launch& launch, const kernel::AttentionArgs& args) const;

 private:
  KernelSet by_rows_;
  Operand partials_;
  std::optional<KernelSet> on_tensor_cores_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_GPU_H_
