// The copies that joining_attention makes before it attends.

#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_PAST_JOINER_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_PAST_JOINER_H_

#include <cstdint>
#include <string>

#include "ops/core/call.h"
#include "ops/core/launch.h"
#include "templates/cpu/attention/job.h"

namespace sj {

class PastJoiner {
 public:
  PastJoiner(const Call& call, Lowering& lowering);

  // Writes the joined keys and values. If it `leaves_most`, it may leave out
  // some of a large past, for the kernel of few rows to copy as it reads.
  absl::StatusOr<kernel::attention::UncopiedPast> Join(Launch& launch,
                                                       bool leaves_most) const;

 private:
  // The keys, or the values.
  struct Part {
    Part(const Call& call, const std::string& name, const Operand& output,
         Lowering& lowering);

    bool IsWorthLeaving(const Launch& launch) const;
    absl::Status JoinFrom(Launch& launch, int64_t first_token) const;

    Operand past;
    Operand update;
    Operand joined;
    KernelSet kernels;
  };

  Part keys_;
  Part values_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_PAST_JOINER_H_
