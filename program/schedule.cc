#include "program/schedule.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "program/workspace_planner.h"

namespace sj {
namespace {

class Scheduler {
 public:
  Scheduler(const Program& program, const ScheduleOptions& options)
      : program_(program), options_(options), values_(program.value_count()) {}

  absl::StatusOr<Schedule> Run() && {
    if (program_.outputs().empty()) {
      return Error(kValueError, "the program has no outputs");
    }
    schedule_.stages.emplace_back();
    FindLastReaders();
    SJ_RETURN_IF_ERROR(AddInputs());
    AddOutputs();
    for (const Program::Node& node : program_.nodes()) {
      SJ_RETURN_IF_ERROR(AddStep(node));
    }
    WorkspacePlanner::Layout layout = workspace_.Finish();
    schedule_.region_offsets = std::move(layout.offsets);
    schedule_.workspace_bytes = layout.bytes;
    return std::move(schedule_);
  }

 private:
  struct Value {
    int view = -1;
    bool strided = false;
    int last_reader = -1;
    std::string first_use;      // As in "other of fmod".
    std::optional<int> region;  // While it holds one.
  };

  int current_step() const { return static_cast<int>(schedule_.steps.size()); }

  void FindLastReaders() {
    int step = 0;
    for (const Program::Node& node : program_.nodes()) {
      const Op& op = node.call.op();
      for (const Param& param : op.params) {
        for (const Operand& operand : node.call.Tensors(param.name)) {
          Value& value = values_[node.inputs[operand.index]];
          if (std::exchange(value.last_reader, step) >= 0) continue;
          value.first_use = absl::StrCat(param.name, " of ", op.name);
        }
      }
      ++step;
    }
  }

  // Gives an input or output the next view.
  Schedule::Tensor AddBoundary(ValueId id, std::string name) {
    Value& value = values_[id];
    value.view = schedule_.view_count++;
    value.strided = std::cmp_less(value.view, options_.strided.size()) &&
                    options_.strided[value.view];
    const TensorType& type = program_.type(id);
    return {type, schedule_.tape.AddArray(type.shape), value.strided,
            std::move(name)};
  }

  absl::Status AddInputs() {
    for (const ValueId id : program_.inputs()) {
      const int index = schedule_.view_count;
      std::string name = absl::StrCat("input ", index);
      const std::string& use = values_[id].first_use;
      if (!use.empty()) absl::StrAppend(&name, " (", use, ")");
      schedule_.inputs.push_back(
          {AddBoundary(id, name), values_[id].last_reader});
      const TensorType& type = program_.type(id);
      for (int d = 0; d < type.rank(); ++d) {
        const Atom* symbol = type.shape[d].symbol();
        if (symbol == nullptr || !stage_of_.emplace(symbol->id, 0).second)
          continue;
        schedule_.symbols.push_back({index, d,
                                     schedule_.tape.Add(type.shape[d]),
                                     symbol->range, symbol->divisor});
      }
    }
    for (const Schedule::Input& input : schedule_.inputs) {
      for (const Dim& dim : input.type.shape) {
        for (const Atom* symbol : dim.Symbols()) {
          if (stage_of_.contains(symbol->id)) continue;
          return Error(kShapeError, input.name, " is ", input.type.ToString(),
                       ", but no input has ", symbol->name,
                       " as a whole dim, so its value cannot be found");
        }
      }
    }
    return absl::OkStatus();
  }

  void AddOutputs() {
    for (const ValueId id : program_.outputs()) {
      schedule_.outputs.push_back(
          {AddBoundary(id, absl::StrCat("output ", schedule_.outputs.size()))});
    }
  }

  // The first stage in which all of `dims` have values.
  size_t StageOf(absl::Span<const Dim> dims) const {
    size_t stage = 0;
    for (const Dim& dim : dims) {
      for (const Atom* symbol : dim.Symbols()) {
        stage = std::max(stage, stage_of_.at(symbol->id));
      }
    }
    return stage;
  }

  void AddGuard(const Guard& guard) {
    const Tape::Slot holds = schedule_.tape.Add(guard.condition);
    if (!checked_.insert(holds).second) return;
    size_t stage = 0;
    for (const Comparison& comparison : guard.condition.undecided()) {
      stage = std::max(stage, StageOf({comparison.left, comparison.right}));
    }
    schedule_.stages[stage].checks.push_back({holds, guard});
  }

  Schedule::Temporary AddTemporary(const TensorType& type,
                                   Schedule::Step& step) {
    Tape& tape = schedule_.tape;
    Schedule::Temporary temporary = {.dtype = type.dtype,
                                     .rank = type.rank(),
                                     .shape = tape.AddArray(type.shape),
                                     .count = tape.Add(type.Count())};
    const size_t stage = StageOf(type.shape);
    if (stage == 0) {
      const int region = workspace_.Acquire(type.Bytes());
      if (std::cmp_equal(region, view_of_region_.size())) {
        view_of_region_.push_back(schedule_.view_count++);
      }
      temporary.region = region;
      temporary.view = view_of_region_[region];
    } else {
      temporary.view = schedule_.view_count++;
    }
    const bool late = step.measure && stage + 1 == schedule_.stages.size();
    (late ? step.measured_temporaries : step.temporaries).push_back(temporary);
    step.view_of_operand.push_back(temporary.view);
    return temporary;
  }

  absl::StatusOr<Needs> Lower(const Program::Node& node, Schedule::Step& step) {
    Call call = node.call;
    int index = 0;
    for (const ValueId id : node.inputs) {
      if (values_[id].strided) call.MarkStrided(index);
      ++index;
    }
    std::vector<Operand> outputs;
    outputs.reserve(node.outputs.size());
    for (const ValueId id : node.outputs) {
      outputs.push_back({index++, program_.type(id), values_[id].strided});
    }
    Lowering lowering(options_.lowering, std::move(outputs));
    SJ_ASSIGN_OR_RETURN(step.launcher, call.op().lower(call, lowering));
    return std::move(lowering).TakeNeeds();
  }

  void ConnectInputs(const Program::Node& node, const Needs& needs,
                     Schedule::Step& step) {
    // A value that is passed twice is safe only if both uses are.
    std::map<int, bool> in_place;
    for (const ValueId id : node.inputs) {
      const bool allowed = std::ranges::count(needs.in_place_inputs,
                                              step.view_of_operand.size()) > 0;
      const int view = step.view_of_operand.emplace_back(values_[id].view);
      in_place.try_emplace(view, true).first->second &= allowed;
    }
    for (const auto& [view, allowed] : in_place) {
      if (std::cmp_less(view, schedule_.inputs.size())) {
        schedule_.inputs[view].in_place = allowed;
      }
    }
  }

  void ConnectOutputs(const Program::Node& node, Schedule::Step& step) {
    for (const ValueId id : node.outputs) {
      Value& value = values_[id];
      const TensorType& type = program_.type(id);
      if (value.view < 0) {
        const Schedule::Temporary temporary = AddTemporary(type, step);
        value.view = temporary.view;
        value.region = temporary.region;
        continue;
      }
      const int index = value.view - static_cast<int>(schedule_.inputs.size());
      schedule_.outputs[index].writer = current_step();
      absl::StrAppend(&schedule_.outputs[index].name, " (out of ",
                      step.op->name, ")");
      schedule_.stages[StageOf(type.shape)].outputs.push_back(index);
      step.view_of_operand.push_back(value.view);
    }
  }

  absl::Status AddStep(const Program::Node& node) {
    Schedule::Step step = {.op = &node.call.op(),
                           .fault_source = FaultSource(node.call.op()),
                           .description = absl::StrCat(
                               node.call.op().name, "(",
                               node.call.Describe().operands.Render(), ")")};
    SJ_ASSIGN_OR_RETURN(Needs needs, Lower(node, step));
    if (const std::optional<Dim>& measured = node.inferred.measured) {
      stage_of_[measured->symbol()->id] = schedule_.stages.size();
      schedule_.stages.emplace_back();
      step.measured = schedule_.tape.Add(*measured);
      step.measure = std::move(needs.measure);
    }
    for (const Guard& guard : node.inferred.guards) AddGuard(guard);
    step.kernels = std::move(needs.kernels);
    step.sizes = schedule_.tape.AddArray(needs.sizes);

    ConnectInputs(node, needs, step);
    ConnectOutputs(node, step);
    std::vector<std::optional<int>> finished;
    finished.reserve(needs.memory.size() + node.inputs.size() +
                     node.outputs.size());
    for (const auto& [type, prepared] : needs.memory) {
      finished.push_back(AddTemporary(type, step).region);
    }
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (values_[id].last_reader > current_step()) continue;
        finished.push_back(std::exchange(values_[id].region, std::nullopt));
      }
    }
    for (const std::optional<int>& region : finished) {
      if (region) workspace_.Release(*region);
    }
    schedule_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  const Program& program_;
  const ScheduleOptions& options_;
  std::vector<Value> values_;
  Schedule schedule_;
  WorkspacePlanner workspace_{schedule_.tape};
  std::vector<int> view_of_region_;
  std::map<uint64_t, size_t> stage_of_;  // By symbol.
  std::set<Tape::Slot> checked_;
};

}  // namespace

absl::StatusOr<Schedule> Schedule::Build(const Program& program,
                                         const ScheduleOptions& options) {
  return Scheduler(program, options).Run();
}

}  // namespace sj
