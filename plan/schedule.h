// The last step from a program to a schedule: the tables that a run follows.

#ifndef SHAPEJIT_PLAN_SCHEDULE_H_
#define SHAPEJIT_PLAN_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"
#include "jit/kernel_spec.h"
#include "ops/core/index_map.h"
#include "ops/core/lowering.h"
#include "ops/core/op.h"
#include "plan/lower.h"
#include "plan/memory.h"
#include "plan/workspace.h"
#include "shape/guard.h"
#include "shape/tape.h"

namespace sj {

// A run has a table of tensors: an entry for each input, then for each output,
// and then those in which temporaries take turns.
//
// It passes through stages: stage 0 knows the inputs' sizes, and each measured
// size starts the next.
struct Schedule {
  using Slot = Tape::Slot;

  struct Tensor {
    TensorType type;
    Slot shape = 0;  // The first of type.rank() slots.
    bool strided = false;
    std::string name;  // For messages, as in "input 1 (other of fmod)".
  };

  struct Input : Tensor {
    LastRead last_read;
    // Whether an output that overlaps it costs a copy, and no error. As the
    // program was written, it might have been read before that was written.
    bool may_copy = false;
    // If it is one integer in host memory, the symbol that has its value.
    std::optional<Dim> size;
    Slot size_slot = 0;
  };

  struct Output : Tensor {
    int first_write = 0;       // A step.
    std::optional<int> state;  // The input whose memory it is.
    Slot strides = 0;          // Room for those of one that the run allocates.
  };

  // Where a symbol gets its value.
  struct SymbolSource {
    static constexpr int kElement = -1;

    int input;
    int dim;  // Or kElement.
    Slot slot;
    Range range;
    int64_t divisor;
  };

  struct Check {
    Slot holds;
    Guard guard;
  };

  // What can be done as soon as a stage begins.
  struct Stage {
    std::vector<Check> checks;
    std::vector<int> outputs;  // Those whose shape becomes known.
  };

  // An entry of the table that is set just before a step: for an intermediate
  // value, a weight, or an operator's scratch.
  struct Temporary {
    int tensor;
    DType dtype;
    int rank;
    Slot shape;
    Slot count;
    Home home;
  };

  // What a step does that only points its second operand into its first.
  struct View {
    IndexMapper mapper;
    Slot steps;
    Slot strides;
  };

  // How a step's operands and nodes divide, for profiles.
  struct Outline {
    int own_inputs;  // Those of the operator itself, which come first.
    int inputs;
    int outputs;
    int prologue_nodes;
    int epilogue_nodes;
  };

  struct Step {
    const Op* op;
    Node node;  // The one that calls `op`.
    uint32_t fault_source;
    std::string description;  // The call, with its types.
    Outline outline;
    std::vector<KernelSpec> kernels;
    std::vector<int> tensor_of_operand;
    Slot sizes = 0;
    std::vector<Temporary> temporaries;
    Launcher launcher;  // Unless it is a view.
    std::optional<View> view;

    // For a step that measures a size, after which a stage begins.
    Measure measure;
    Slot measured = 0;
    std::vector<Temporary> measured_temporaries;
  };

  Tape tape;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<SymbolSource> symbols;
  std::vector<Stage> stages;
  std::vector<Step> steps;
  int tensor_count = 0;
  std::vector<int> weights;  // As in MemoryPlan.
  int64_t weight_bytes = 0;
  WorkspaceLayout workspace;
};

// `program` is what the passes have made of `source`, whose guards and names
// count, so that errors are those of the program as it was written. `strided`
// is as for LowerGroups.
absl::StatusOr<Schedule> MakeSchedule(const Program& source,
                                      const Program& program,
                                      const std::vector<bool>& strided,
                                      std::vector<LoweredGroup> steps,
                                      const MemoryPlan& memory);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_SCHEDULE_H_
