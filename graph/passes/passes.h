// The rewrites between a program as it was written and the one that is lowered.
// None reads a constant's data, since a manifest holds none.

#ifndef SHAPEJIT_GRAPH_PASSES_PASSES_H_
#define SHAPEJIT_GRAPH_PASSES_PASSES_H_

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "absl/types/span.h"
#include "base/logger.h"
#include "base/status.h"
#include "graph/program.h"
#include "runtime/target.h"

namespace sj {

// In the order in which they run. Up to kHoist they do not look at the target,
// so that plans for different devices agree on what their constants are.
enum class Pass : uint8_t {
  kSimplify,
  kRecognize,
  kNarrow,
  kMerge,
  kChannelsLast,
  kHoist,
  kDecompose,
  kSelect,
  kCopyOutputs,
  kFuse,
};

class PassSet {
 public:
  constexpr PassSet(std::initializer_list<Pass> passes) {
    for (const Pass pass : passes) bits_ |= 1U << static_cast<int>(pass);
  }

  constexpr bool Contains(Pass pass) const {
    return (bits_ & PassSet{pass}.bits_) != 0;
  }
  friend constexpr PassSet operator|(PassSet a, PassSet b) {
    a.bits_ |= b.bits_;
    return a;
  }
  friend constexpr PassSet operator&(PassSet a, PassSet b) {
    a.bits_ &= b.bits_;
    return a;
  }
  friend constexpr PassSet operator-(PassSet a, PassSet b) {
    a.bits_ &= ~b.bits_;
    return a;
  }
  friend bool operator==(PassSet, PassSet) = default;

 private:
  uint32_t bits_ = 0;
};

// No program can be lowered without these. They add no kernel that the eager
// calls lack, but for copies.
inline constexpr PassSet kRequiredPasses = {Pass::kDecompose,
                                            Pass::kCopyOutputs};
// These change which kernels run, but not the logical values of constants.
inline constexpr PassSet kKernelPasses = {Pass::kSelect, Pass::kFuse};
// For what is run as it was written: an eager call, or a constant's recipe.
inline constexpr PassSet kDirectPasses = kRequiredPasses | PassSet{Pass::kFuse};
// All that keep the bits of the eager calls.
inline constexpr PassSet kExactPasses =
    kRequiredPasses | kKernelPasses |
    PassSet{Pass::kSimplify, Pass::kChannelsLast, Pass::kHoist};
// The rest may reorder float sums, and keep more precision.
inline constexpr PassSet kRelaxedPasses =
    kExactPasses | PassSet{Pass::kRecognize, Pass::kNarrow, Pass::kMerge};

// At the debug level, the log gets the program after each pass. `strided` says
// for each input and then each output whether it may have any strides. Those
// that it leaves out are contiguous.
absl::StatusOr<Program> RunPasses(const Program& program, PassSet passes,
                                  const Target& target,
                                  const Logger& logger = {},
                                  const std::vector<bool>& strided = {});

// The most bytes of weights that a product may have to be merged with others.
inline constexpr int64_t kMaxMergedWeightBytes = int64_t{1} << 20;

// Each pass has a file of its name, which says what it does.
absl::StatusOr<Program> Simplify(const Program& program);
absl::StatusOr<Program> Recognize(const Program& program);
absl::StatusOr<Program> Narrow(const Program& program);
absl::StatusOr<Program> Merge(const Program& program);
absl::StatusOr<Program> MergeQuantized(const Program& program);
absl::StatusOr<Program> ChannelsLast(const Program& program,
                                     bool may_reorder_sums);
absl::StatusOr<Program> Hoist(const Program& program);
absl::StatusOr<Program> Decompose(const Program& program, const Target& target);
absl::StatusOr<Program> Select(const Program& program, const Target& target);
absl::StatusOr<Program> SelectQuantized(const Program& program,
                                        const Target& target);
absl::StatusOr<Program> SelectFilters(const Program& program,
                                      const Target& target);
absl::StatusOr<Program> SelectAttention(const Program& program,
                                        const Target& target);
absl::StatusOr<Program> CopyOutputs(const Program& program);
absl::StatusOr<Program> Fuse(const Program& program,
                             const std::vector<bool>& strided);

// Decompose, for only the operators that have no kernel on any target.
absl::StatusOr<Program> DecomposeForAnyTarget(const Program& program);

// Makes each of these outputs a copy that is taken after all else has run.
absl::StatusOr<Program> CopyOutputsLast(const Program& program,
                                        absl::Span<const int> outputs);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_PASSES_H_
