#include "plan/schedule.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "graph/passes/fuse.h"
#include "plan/lower.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

using Home = Schedule::Temporary::Home;

class Scheduler {
 public:
  Scheduler(const Program& program, const ScheduleOptions& options)
      : program_(program), options_(options), values_(program.value_count()) {}

  absl::StatusOr<Schedule> Run() && {
    if (program_.outputs().empty()) {
      return Error(kValueError, "the program has no outputs");
    }
    schedule_.stages.emplace_back();
    const std::vector<Group> groups =
        options_.fuse ? Fuse(program_) : KeepApart(program_);
    FindLastReaders(groups);
    SJ_RETURN_IF_ERROR(AddInputs());
    AddOutputs();
    AddConstants();
    auto group = groups.begin();
    for (const Program::Node& node : program_.nodes()) {
      AddGuards(node);
      if (&group->last() == &node) SJ_RETURN_IF_ERROR(AddStep(*group++));
    }
    schedule_.workspace = workspace_.Finish(schedule_.tape);
    return std::move(schedule_);
  }

 private:
  struct Value {
    int view = -1;  // While it has one.
    bool strided = false;
    bool constant = false;  // As in Operand.
    int last_reader = -1;
    // The value whose memory it lies in, if that is another's.
    std::optional<ValueId> owner;
    bool has_alias = false;
    Home home = Home::kNone;  // Also for the program's inputs and outputs.
    int index = 0;
  };

  int current_step() const { return static_cast<int>(schedule_.steps.size()); }

  bool IsBoundary(int view) const {
    return view >= 0 && std::cmp_less(view, schedule_.inputs.size() +
                                                schedule_.outputs.size());
  }

  void FindLastReaders(const std::vector<Group>& groups) {
    int step = 0;
    for (const Group& group : groups) {
      for (const Group::Nodes& nodes :
           {group.prologue, {group.main}, group.epilogue}) {
        for (const Program::Node* node : nodes) {
          if (node == nullptr) continue;
          for (const ValueId id : node->inputs) values_[id].last_reader = step;
        }
      }
      ++step;
    }
  }

  // For each value that is read, as in "other of fmod".
  std::map<ValueId, std::string> FirstUses() const {
    std::map<ValueId, std::string> uses;
    for (const Program::Node& node : program_.nodes()) {
      const Op& op = node.call.op();
      for (const Param& param : op.params) {
        for (const Operand& operand : node.call.Tensors(param.name)) {
          uses.emplace(node.inputs[operand.index],
                       absl::StrCat(param.name, " of ", op.name));
        }
      }
    }
    return uses;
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
    std::map<ValueId, std::string> uses = FirstUses();
    for (const ValueId id : program_.inputs()) {
      const int index = schedule_.view_count;
      std::string name = absl::StrCat("input ", index);
      const std::string& use = uses[id];
      if (!use.empty()) absl::StrAppend(&name, " (", use, ")");
      schedule_.inputs.push_back({AddBoundary(id, name)});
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

  void AddConstants() {
    for (const auto& [id, data] : program_.constants()) {
      values_[id].constant = true;
      values_[id].home = Home::kHeld;
      values_[id].index = static_cast<int>(schedule_.held.size());
      schedule_.held.push_back(
          {program_.type(id).Bytes().offset(), true, data});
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

  // In the order of the nodes, so that the first rule to break is reported.
  void AddGuards(const Program::Node& node) {
    if (const std::optional<Dim>& measured = node.inferred.measured) {
      stage_of_[measured->symbol()->id] = schedule_.stages.size();
      schedule_.stages.emplace_back();
    }
    for (const Guard& guard : node.inferred.guards) {
      const Tape::Slot holds = schedule_.tape.Add(guard.condition);
      if (!checked_.insert(holds).second) continue;
      size_t stage = 0;
      for (const Comparison& comparison : guard.condition.undecided()) {
        stage = std::max(stage, StageOf({comparison.left, comparison.right}));
      }
      schedule_.stages[stage].checks.push_back({holds, guard});
    }
  }

  // Gives the step its next operand, in a view that is not in use.
  int AddTemporary(const TensorType& type, Home home, int index,
                   Schedule::Step& step) {
    if (free_views_.empty()) free_views_.push_back(schedule_.view_count++);
    const int view = free_views_.back();
    free_views_.pop_back();
    const bool late =
        step.measure && StageOf(type.shape) + 1 == schedule_.stages.size();
    (late ? step.measured_temporaries : step.temporaries)
        .push_back({view, type.dtype, type.rank(),
                    schedule_.tape.AddArray(type.shape),
                    schedule_.tape.Add(type.Count()), home, index});
    return step.view_of_operand.emplace_back(view);
  }

  // Memory for a tensor from this step on.
  std::pair<Home, int> Reserve(const TensorType& type, std::string label) {
    if (StageOf(type.shape) > 0) return {Home::kBorrowed, 0};
    return {Home::kWorkspace,
            workspace_.Add(type.Bytes(), current_step(), std::move(label))};
  }

  // A constant, or what a prologue computes, gets a view for this step alone.
  void ConnectInput(ValueId id, Schedule::Step& step) {
    const Value& value = values_[id];
    if (value.view >= 0) {
      step.view_of_operand.push_back(value.view);
    } else {
      ending_views_.push_back(
          AddTemporary(program_.type(id), value.home, value.index, step));
    }
  }

  // Keeps the memory that the step reads. Returns the values that its output
  // may replace: one that is read twice is safe only if both uses are.
  std::vector<ValueId> NoteReads(const LoweredGroup& lowered) {
    std::map<ValueId, bool> in_place;
    for (int i = 0; i < std::ssize(lowered.inputs); ++i) {
      const ValueId id = lowered.inputs[i];
      if (id == lowered.computed) continue;
      const ValueId owner_id = values_[id].owner.value_or(id);
      const Value& owner = values_[owner_id];
      if (owner.home == Home::kWorkspace) {
        workspace_.KeepUntil(owner.index, current_step());
      } else if (owner.home == Home::kHeld &&
                 i != lowered.needs.prepared_input) {
        schedule_.held[owner.index].read_by_runs = true;
      }
      in_place.try_emplace(owner_id, true).first->second &=
          id == owner_id &&
          std::ranges::count(lowered.needs.in_place_inputs, i) > 0;
    }
    std::vector<ValueId> replaceable;
    for (const auto& [id, allowed] : in_place) {
      if (allowed) replaceable.push_back(id);
      const int view = values_[id].view;
      if (view < 0 || view >= std::ssize(schedule_.inputs)) continue;
      schedule_.inputs[view].last_reader = current_step();
      schedule_.inputs[view].in_place = allowed;
      schedule_.inputs[view].read_fused = lowered.is_fused;
    }
    return replaceable;
  }

  // An intermediate result takes the buffer of an input that ends here, if the
  // operator can work in place.
  std::pair<Home, int> HomeFor(const TensorType& type,
                               const std::vector<ValueId>& replaceable) {
    for (const ValueId id : replaceable) {
      const Value& value = values_[id];
      if (value.home == Home::kWorkspace && !value.has_alias &&
          value.last_reader == current_step() &&
          program_.type(id).dtype == type.dtype &&
          IsProvedSame(program_.type(id).shape, type.shape)) {
        return {value.home, value.index};
      }
    }
    return Reserve(type, type.ToString());
  }

  void ConnectOutput(ValueId id, const std::vector<ValueId>& replaceable,
                     Schedule::Step& step) {
    Value& value = values_[id];
    const TensorType& type = program_.type(id);
    if (value.view < 0) {
      std::tie(value.home, value.index) = HomeFor(type, replaceable);
      value.view = AddTemporary(type, value.home, value.index, step);
      return;
    }
    const int index = value.view - static_cast<int>(schedule_.inputs.size());
    schedule_.outputs[index].writer = current_step();
    absl::StrAppend(&schedule_.outputs[index].name, " (out of ", step.op->name,
                    ")");
    schedule_.stages[StageOf(type.shape)].outputs.push_back(index);
    step.view_of_operand.push_back(value.view);
  }

  void ConnectMemory(const Needs::Memory& memory, Schedule::Step& step) {
    std::pair<Home, int> place = {Home::kHeld, schedule_.held.size()};
    if (memory.prepared) {
      schedule_.held.push_back(
          {.bytes = memory.type.Bytes().offset(), .read_by_runs = true});
    } else {
      place = Reserve(memory.type, "scratch of " + step.op->name);
    }
    ending_views_.push_back(
        AddTemporary(memory.type, place.first, place.second, step));
  }

  void MakeAlias(const Program::Node& node, const View& view,
                 Schedule::Step& step) {
    const ValueId source_id = node.inputs.front();
    Value& source = values_[source_id];
    Value& result = values_[node.outputs.front()];
    const TensorType& type = node.inferred.outputs.front();
    const Shape steps = view.Steps();
    const auto is_number = [](const Dim& dim) { return dim.terms().empty(); };
    source.has_alias = true;
    result.owner = source.owner.value_or(source_id);
    result.strided = source.strided || !view.keeps_contiguity;
    result.constant = source.constant &&
                      std::ranges::all_of(steps, is_number) &&
                      std::ranges::all_of(type.shape, is_number);
    ConnectInput(source_id, step);
    result.view = AddTemporary(type, Home::kNone, 0, step);
    const auto [strides, is_new] = strides_of_view_.try_emplace(result.view);
    if (is_new) strides->second = schedule_.tape.Reserve(kMaxRank);
    step.alias = {Viewer(view), schedule_.tape.AddArray(steps), strides->second,
                  result.constant};
  }

  void MakeLaunch(const Program::Node& last, LoweredGroup& lowered,
                  Schedule::Step& step) {
    Needs& needs = lowered.needs;
    step.kernels = std::move(needs.kernels);
    step.sizes = schedule_.tape.AddArray(needs.sizes);
    step.launcher = std::move(lowered.launcher);
    step.prepare = std::move(needs.prepare);
    if (last.inferred.measured) {
      step.measured = schedule_.tape.Add(*last.inferred.measured);
      step.measure = std::move(needs.measure);
    }
    for (const ValueId id : lowered.inputs) ConnectInput(id, step);
    const std::vector<ValueId> replaceable = NoteReads(lowered);
    for (const ValueId id : last.outputs) ConnectOutput(id, replaceable, step);
    for (const Needs::Memory& memory : needs.memory)
      ConnectMemory(memory, step);
  }

  void FreeViews(absl::Span<const ValueId> ids) {
    for (const ValueId id : ids) {
      Value& value = values_[id];
      if (value.view < 0 || IsBoundary(value.view) ||
          value.last_reader > current_step()) {
        continue;
      }
      free_views_.push_back(std::exchange(value.view, -1));
    }
  }

  absl::Status AddStep(const Group& group) {
    const Program::Node& last = group.last();
    const Op& op = (group.main != nullptr ? *group.main : last).call.op();
    Schedule::Step step = {.op = &op,
                           .fault_source = FaultSource(op),
                           .description = Describe(group)};
    const auto operand_of = [this](ValueId id) {
      return Operand{.type = program_.type(id),
                     .strided = values_[id].strided,
                     .constant = options_.fuse && values_[id].constant};
    };
    std::optional<View> view;
    if (op.view && !IsBoundary(values_[last.outputs.front()].view)) {
      view = op.view(CallWithLayouts(last, operand_of),
                     last.inferred.outputs.front());
    }
    if (view) {
      MakeAlias(last, *view, step);
      FreeViews(last.inputs);
    } else {
      SJ_ASSIGN_OR_RETURN(LoweredGroup lowered,
                          Lower(group, operand_of, options_.lowering));
      MakeLaunch(last, lowered, step);
      FreeViews(lowered.inputs);
    }
    FreeViews(last.outputs);
    std::ranges::move(std::exchange(ending_views_, {}),
                      std::back_inserter(free_views_));
    schedule_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  const Program& program_;
  const ScheduleOptions& options_;
  std::vector<Value> values_;
  Schedule schedule_;
  WorkspacePlanner workspace_;
  std::vector<int> free_views_;
  std::vector<int> ending_views_;  // Free once this step is over.
  std::map<int, Tape::Slot> strides_of_view_;
  std::map<uint64_t, size_t> stage_of_;  // By symbol.
  std::set<Tape::Slot> checked_;
};

}  // namespace

absl::StatusOr<Schedule> Schedule::Build(const Program& program,
                                         const ScheduleOptions& options) {
  return Scheduler(program, options).Run();
}

}  // namespace sj
