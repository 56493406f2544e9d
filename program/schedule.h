// A program lowered for a target: all that a Plan is but the loaded kernels.

#ifndef SHAPEJIT_PROGRAM_SCHEDULE_H_
#define SHAPEJIT_PROGRAM_SCHEDULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "jit/kernel_spec.h"
#include "ops/lowering.h"
#include "ops/op.h"
#include "program/program.h"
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

// A run has a view for each input, then for each output, then for temporaries.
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

  // An intermediate value, or scratch memory.
  struct Temporary {
    int view;
    DType dtype;
    int rank;
    Slot shape;
    Slot count;
    // Its place in the workspace. One whose size depends on data has none, and
    // is allocated while the plan runs.
    std::optional<int> region;
  };

  struct Step {
    const Op* op;
    uint32_t fault_source;
    std::string description;  // The call, with its types.
    std::vector<KernelSpec> kernels;
    std::vector<int> view_of_operand;
    Slot sizes = 0;
    std::vector<Temporary> temporaries;
    Launcher launcher;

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
  std::vector<Slot> region_offsets;
  Slot workspace_bytes = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_PROGRAM_SCHEDULE_H_
