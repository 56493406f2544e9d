// The second step from a program to a schedule: where each tensor lies.

#ifndef SHAPEJIT_PLAN_MEMORY_H_
#define SHAPEJIT_PLAN_MEMORY_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "graph/program.h"
#include "plan/lower.h"
#include "plan/workspace.h"

namespace sj {

struct Home {
  enum class Kind : uint8_t {
    kNone,       // It is a view of another tensor, or has only a shape.
    kCaller,     // In the run's tensor `index`, counting inputs, then outputs.
    kWorkspace,  // In the buffer `index`.
    kWeight,     // In the plan's weight `index`.
    kBorrowed,   // Its size depends on data, so the run allocates it.
  };

  Kind kind = Kind::kNone;
  int index = 0;
};

// The last step that reads a value's memory, directly or through views.
struct LastRead {
  int step = -1;
  bool in_place = false;  // Whether that step may write the very same elements.
};

struct MemoryPlan {
  std::vector<Home> homes;                 // By value.
  std::vector<LastRead> last_reads;        // By value.
  std::vector<std::vector<Home>> scratch;  // By step.
  std::vector<int> first_writes;           // A step for each output.
  std::vector<int> weights;                // The constants that steps read.
  WorkspacePlanner workspace;
  // The outputs that cannot be written into their state when they are computed,
  // as that would change what is still to be read. Unless there are none, the
  // rest is of no use.
  std::vector<int> blocked_outputs;
};

// `strided` is as for LowerGroups, which made the steps.
MemoryPlan PlanMemory(const Program& program,
                      absl::Span<const LoweredGroup> steps,
                      const std::vector<bool>& strided);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_MEMORY_H_
