#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_H_

#include "ops/core/call.h"
#include "ops/core/lowering.h"

namespace sj {

// For a call of attention or of joining_attention.
absl::StatusOr<Launcher> LowerAttention(const Call& call, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_H_
