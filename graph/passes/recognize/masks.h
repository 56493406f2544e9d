// The masks between the scores of attention and its softmax.

#ifndef SHAPEJIT_GRAPH_PASSES_RECOGNIZE_MASKS_H_
#define SHAPEJIT_GRAPH_PASSES_RECOGNIZE_MASKS_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "graph/passes/recognize/draft.h"
#include "graph/pattern.h"

namespace sj {

// Adds `tensor` to the scores, or puts `fill` where it equals `hides`.
struct MaskStep {
  Term tensor;
  std::optional<double> fill;
  bool hides = false;
};

// The ways to read a term as scores that a mask has been applied to.
std::vector<std::pair<Term, MaskStep>> MaskingsOf(const Term& term);

// The mask with which attention gives what softmax does after these steps, of
// which there is at least one. If `guarded`, 0 replaces the NaNs of softmax.
Drafted BiasForAttention(absl::Span<const MaskStep> masks, bool guarded,
                         Draft& draft);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_RECOGNIZE_MASKS_H_
