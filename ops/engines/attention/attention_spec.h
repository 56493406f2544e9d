#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_SPEC_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_SPEC_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/kernel_spec.h"
#include "ops/core/call.h"
#include "ops/core/lowering.h"

namespace sj {

// The query's heads for each of the key's, if that is known.
std::optional<int64_t> GroupOfAttention(const Call& call);

// Kernels with the Config of common/attention_args.h, for any device.
KernelSpec AttentionSpec(const Call& call, const Lowering& lowering,
                         std::string header, std::vector<std::string> kernels);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_ATTENTION_SPEC_H_
