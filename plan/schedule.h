// A program lowered for a target: all that a Plan is but the loaded kernels.

#ifndef SHAPEJIT_PLAN_SCHEDULE_H_
#define SHAPEJIT_PLAN_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "graph/program.h"
#include "jit/kernel_spec.h"
#include "ops/core/lowering.h"
#include "ops/core/op.h"
#include "ops/core/view.h"
#include "plan/workspace_planner.h"
#include "shape/guard.h"
#include "shape/tape.h"

namespace sj {

struct ScheduleOptions {
  LoweringOptions lowering;
  // For each of the program's inputs and then each of its outputs, whether it
  // may have any strides. Missing entries are false.
  std::vector<bool> strided;
  // Whether neighbouring operators share kernels, and constants are packed.
  bool fuse = true;
};

// A run has a view for each input, then for each output, then for temporaries,
// which take turns.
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
    int last_reader = -1;  // A step.
    // Whether that step's output may be the very same elements.
    bool in_place = false;
    // Whether that step is fused. Apart, its operators might have read the
    // input before any wrote the output, so an overlap costs a copy and no
    // error.
    bool read_fused = false;
  };

  struct Output : Tensor {
    int writer = 0;  // A step.
  };

  // The dim of an input that gives a symbol its value.
  struct SymbolSource {
    int input;
    int dim;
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

  // Memory that lasts as long as the plan.
  struct Held {
    int64_t bytes;
    bool is_constant;  // If not, a step prepares it.
    // A constant's data, which is valid only until the plan is prepared.
    const std::byte* data = nullptr;
    bool read_by_runs = false;
  };

  // A view that is set just before a step: of an intermediate value, a
  // constant, or an operator's own memory.
  struct Temporary {
    enum class Home : uint8_t {
      kNone,       // It has only a shape.
      kWorkspace,  // In the buffer `index`.
      kHeld,       // In held[index].
      kBorrowed,   // Its size depends on data, so the run allocates it.
    };

    int view;
    DType dtype;
    int rank;
    Slot shape;
    Slot count;
    Home home = Home::kNone;
    int index = 0;
  };

  // What a step does that only points its second operand into its first.
  struct Alias {
    Viewer viewer;
    Slot steps;
    Slot strides;
    bool is_constant;
  };

  struct Step {
    const Op* op;
    uint32_t fault_source;
    std::string description;  // The call, with its types.
    std::vector<KernelSpec> kernels;
    std::vector<int> view_of_operand;
    Slot sizes = 0;
    std::vector<Temporary> temporaries;
    Launcher launcher;  // Unless it is an alias.
    std::optional<Alias> alias;
    Launcher prepare;  // As in Lowering::SetPrepare.

    // For a step that measures a size, after which a stage begins.
    Measure measure;
    Slot measured = 0;
    std::vector<Temporary> measured_temporaries;
  };

  static absl::StatusOr<Schedule> Build(const Program& program,
                                        const ScheduleOptions& options);

  Tape tape;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<SymbolSource> symbols;
  std::vector<Stage> stages;
  std::vector<Step> steps;
  int view_count = 0;
  std::vector<Held> held;
  WorkspaceLayout workspace;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_SCHEDULE_H_
