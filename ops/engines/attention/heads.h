// What attention, append_cache and rotary_embedding share: tensors of heads,
// and the positions or lengths of sequences.

#ifndef SHAPEJIT_OPS_ENGINES_ATTENTION_HEADS_H_
#define SHAPEJIT_OPS_ENGINES_ATTENTION_HEADS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "templates/common/heads.h"

namespace sj {

// The dims of a tensor of heads.
inline constexpr int kSequenceDim = 0;
inline constexpr int kHeadDim = 1;
inline constexpr int kTokenDim = 2;
inline constexpr int kElementDim = 3;
inline constexpr int kHeadsRank = 4;

// Refuses a tensor of another rank. `layout` is as in "[B,H,S,D]".
absl::Status RequireHeads(const Call& call, const Inference& inference,
                          absl::string_view name, absl::string_view layout);

absl::Status RequireSameDim(const Call& call, Inference& inference, int dim,
                            absl::string_view name, absl::string_view other);

// Checks that the argument is an integer, or a tensor that is 0-d or has an
// element for each sequence or one for all.
absl::Status RequireOnePerSequence(const Call& call, Inference& inference,
                                   absl::string_view name,
                                   const Dim& sequences);

// An argument that inference has accepted as positions. None counts as 0.
Operand PositionsOperand(const Call& call, absl::string_view name);

// A tensor of lower rank gets dims in front.
kernel::Heads HeadsOf(const TensorView& view);

// A tensor of lower rank gets dims behind.
kernel::Positions PositionsOf(const Launch& launch, const Operand& operand);

// The error for a value outside 0..last, as the operator's kernels report it.
// On a GPU, whose memory the host cannot read, they check it themselves.
absl::Status CheckPositions(Launch& launch, const kernel::Positions& positions,
                            int64_t sequences, int64_t last);

// The error that a kernel's report of these would become.
absl::Status FaultError(Launch& launch, int64_t value, int64_t limit);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ATTENTION_HEADS_H_
