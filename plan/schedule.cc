#include "plan/schedule.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

namespace sj {
namespace {

// For each input that is read, as in "other of fmod".
std::map<ValueId, std::string> FirstUses(const Program& program) {
  std::map<ValueId, std::string> uses;
  for (const Node& node : program.nodes()) {
    for (const Param& param : node.op().params) {
      for (const Operand& operand : node.call().Tensors(param.name)) {
        const ValueId id = node.inputs[operand.index];
        if (!program.is_input(id) || uses.contains(id)) continue;
        uses[id] = absl::StrCat(param.name, " of ", node.op().name);
      }
    }
  }
  return uses;
}

// Whether one has just the calls of the other, in their order.
bool HasSameCalls(const Program& a, const Program& b) {
  const auto call_of = [](const Node& node) { return &node.call(); };
  return std::ranges::equal(a.nodes(), b.nodes(), {}, call_of, call_of);
}

class Scheduler {
 public:
  Scheduler(const Program& source, const Program& program,
            const std::vector<bool>& strided, const MemoryPlan& memory)
      : source_(source),
        program_(program),
        strided_(strided),
        memory_(memory),
        tensors_(program.value_count(), -1),
        last_uses_(program.value_count(), -1) {}

  absl::StatusOr<Schedule> Run(std::vector<LoweredGroup> steps) && {
    schedule_.stages.emplace_back();
    SJ_RETURN_IF_ERROR(AddInputs(steps));
    for (const Node& node : source_.nodes()) {
      if (const std::optional<Dim>& measured = node.inferred().measured) {
        stage_of_[measured->symbol()->id] = schedule_.stages.size();
        schedule_.stages.emplace_back();
      }
    }
    // The first rule to break is reported. The caller's own say best what is
    // wrong, and the rest follow in the order of the nodes.
    AddGuards(source_.requirements());
    for (const Node& node : source_.nodes()) AddGuards(node.inferred().guards);
    for (const Node& node : program_.nodes()) AddGuards(node.inferred().guards);
    AddOutputs();
    for (int step = 0; step < std::ssize(steps); ++step) {
      for (const ValueId input : steps[step].inputs) last_uses_[input] = step;
    }
    for (LoweredGroup& step : steps) AddStep(step);
    schedule_.workspace = memory_.workspace.Finish(schedule_.tape);
    schedule_.weights = memory_.weights;
    for (const int constant : memory_.weights) {
      const ValueId value = program_.constants()[constant].value;
      schedule_.weight_bytes += std::min(program_.type(value).Bytes().offset(),
                                         kUnbounded - schedule_.weight_bytes);
    }
    return std::move(schedule_);
  }

 private:
  int current_step() const { return static_cast<int>(schedule_.steps.size()); }

  // Gives an input or output the next entry.
  Schedule::Tensor AddBoundary(ValueId id, std::string name) {
    const TensorType& type = program_.type(id);
    return {type, schedule_.tape.AddArray(type.shape),
            strided_[schedule_.tensor_count++], std::move(name)};
  }

  void AddSymbol(const Dim& size, int input, int dim) {
    const Atom* symbol = size.symbol();
    if (symbol == nullptr || !stage_of_.emplace(symbol->id, 0).second) return;
    schedule_.symbols.push_back(
        {input, dim, schedule_.tape.Add(size), symbol->range, symbol->divisor});
  }

  absl::Status AddInputs(absl::Span<const LoweredGroup> steps) {
    std::map<ValueId, std::string> uses = FirstUses(source_);
    const bool rewritten = !HasSameCalls(source_, program_);
    for (const ValueId id : program_.inputs()) {
      const int index = schedule_.tensor_count;
      const Dim* const size = program_.size_given_by(id);
      const std::string use =
          size != nullptr ? size->ToString() : uses[source_.inputs()[index]];
      Schedule::Input& input = schedule_.inputs.emplace_back(Schedule::Input{
          AddBoundary(id, absl::StrCat("input ", index,
                                       use.empty() ? "" : " (" + use + ")")),
          memory_.last_reads[id]});
      const int reader = input.last_read.step;
      input.may_copy =
          rewritten || (reader >= 0 && steps[reader].group.nodes.size() > 1);
      for (int d = 0; d < input.type.rank(); ++d) {
        AddSymbol(input.type.shape[d], index, d);
      }
      if (size == nullptr) continue;
      input.size = *size;
      input.size_slot = schedule_.tape.Add(*size);
      AddSymbol(*size, index, Schedule::SymbolSource::kElement);
    }
    for (const Schedule::Input& input : schedule_.inputs) {
      for (const Dim& dim : input.type.shape) {
        for (const Atom* symbol : dim.Symbols()) {
          if (stage_of_.contains(symbol->id)) continue;
          return Error(kShapeError, input.name, " is ", input.type.ToString(),
                       ", but no input has ", symbol->name,
                       " as a whole dim or is that size, so its value cannot "
                       "be found");
        }
      }
    }
    return absl::OkStatus();
  }

  void AddOutputs() {
    for (const auto& [id, state] : program_.outputs()) {
      const auto index = static_cast<int>(schedule_.outputs.size());
      const Node* const producer =
          source_.producer(source_.outputs()[index].value);
      const std::string origin =
          producer != nullptr ? " (out of " + producer->op().name + ")" : "";
      Schedule::Output& output =
          schedule_.outputs.emplace_back(Schedule::Output{
              AddBoundary(id, absl::StrCat("output ", index, origin)),
              memory_.first_writes[index]});
      if (state) output.state = memory_.homes[*state].index;
      if (output.strided) output.strides = schedule_.tape.Reserve(kMaxRank);
      schedule_.stages[StageOf(output.type.shape)].outputs.push_back(index);
    }
  }

  // The first stage in which all of `dims` have values.
  size_t StageOf(absl::Span<const Dim> dims) const {
    size_t stage = 0;
    if (schedule_.stages.size() == 1) return stage;
    for (const Dim& dim : dims) {
      for (const Atom* symbol : dim.Symbols()) {
        stage = std::max(stage, stage_of_.at(symbol->id));
      }
    }
    return stage;
  }

  void AddGuards(absl::Span<const Guard> guards) {
    for (const Guard& guard : guards) {
      const Tape::Slot holds = schedule_.tape.Add(guard.condition);
      if (!checked_.insert(holds).second) continue;
      size_t stage = 0;
      for (const Comparison& comparison : guard.condition.undecided()) {
        stage = std::max(stage, StageOf({comparison.left, comparison.right}));
      }
      schedule_.stages[stage].checks.push_back({holds, guard});
    }
  }

  // Gives the step its next operand, in an entry that is not in use.
  int AddTemporary(const TensorType& type, Home home, Schedule::Step& step) {
    if (free_tensors_.empty())
      free_tensors_.push_back(schedule_.tensor_count++);
    const int tensor = free_tensors_.back();
    free_tensors_.pop_back();
    const bool late = step.measure && StageOf(type.shape) == stage_;
    (late ? step.measured_temporaries : step.temporaries)
        .push_back({tensor, type.dtype, type.rank(),
                    schedule_.tape.AddArray(type.shape),
                    schedule_.tape.Add(type.Count()), home});
    return step.tensor_of_operand.emplace_back(tensor);
  }

  // A result keeps its entry until its last use. A weight, or what a prologue
  // computes, gets one for each step.
  void Connect(ValueId id, bool is_result, Schedule::Step& step) {
    const Home home = memory_.homes[id];
    if (home.kind == Home::Kind::kCaller) {
      step.tensor_of_operand.push_back(home.index);
    } else if (tensors_[id] >= 0) {
      step.tensor_of_operand.push_back(tensors_[id]);
    } else {
      const int tensor = AddTemporary(program_.type(id), home, step);
      (is_result ? tensors_[id] : ending_tensors_.emplace_back()) = tensor;
    }
  }

  void FreeTensors(absl::Span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (tensors_[id] < 0 || last_uses_[id] > current_step()) continue;
      free_tensors_.push_back(std::exchange(tensors_[id], -1));
    }
  }

  void AddStep(LoweredGroup& lowered) {
    const Group& group = lowered.group;
    const Node& node = group.main != nullptr ? *group.main : group.nodes.back();
    const Op& op = node.op();
    const auto count = [](const auto& items) {
      return static_cast<int>(items.size());
    };
    Schedule::Step step = {
        .op = &op,
        .node = node,
        .fault_source = FaultSource(op),
        .description = group.ToString(),
        .outline = {group.main != nullptr ? count(group.main->inputs) : 0,
                    count(lowered.inputs), count(lowered.outputs),
                    count(group.prologue), count(group.epilogue)},
        .kernels = std::move(lowered.needs.kernels),
        .sizes = schedule_.tape.AddArray(lowered.needs.sizes),
        .launcher = std::move(lowered.launcher)};
    if (const std::optional<Dim>& measured =
            group.leader().inferred().measured) {
      stage_ = stage_of_.at(measured->symbol()->id);
      step.measured = schedule_.tape.Add(*measured);
      step.measure = std::move(lowered.needs.measure);
    }
    for (const ValueId id : lowered.inputs)
      Connect(id, /*is_result=*/false, step);
    for (const ValueId id : lowered.outputs)
      Connect(id, /*is_result=*/true, step);
    for (size_t i = 0; i < lowered.needs.scratch.size(); ++i) {
      ending_tensors_.push_back(AddTemporary(
          lowered.needs.scratch[i], memory_.scratch[current_step()][i], step));
    }
    if (const std::optional<IndexMap>& map = lowered.index_map) {
      const auto [strides, is_new] =
          strides_of_tensor_.try_emplace(step.tensor_of_operand.back());
      if (is_new) strides->second = schedule_.tape.Reserve(kMaxRank);
      step.view = {IndexMapper(*map), schedule_.tape.AddArray(map->Steps()),
                   strides->second};
    }
    FreeTensors(lowered.inputs);
    FreeTensors(lowered.outputs);
    std::ranges::move(std::exchange(ending_tensors_, {}),
                      std::back_inserter(free_tensors_));
    schedule_.steps.push_back(std::move(step));
  }

  const Program& source_;
  const Program& program_;
  const std::vector<bool>& strided_;
  const MemoryPlan& memory_;
  Schedule schedule_;
  std::vector<int> tensors_;  // Each temporary value's entry, while it has one.
  std::vector<int> last_uses_;  // A step for each value.
  std::vector<int> free_tensors_;
  std::vector<int> ending_tensors_;  // Free once this step is over.
  std::map<int, Tape::Slot> strides_of_tensor_;
  std::map<uint64_t, size_t> stage_of_;  // By symbol.
  size_t stage_ = 0;
  std::set<Tape::Slot> checked_;
};

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(const Program& source,
                                      const Program& program,
                                      const std::vector<bool>& strided,
                                      std::vector<LoweredGroup> steps,
                                      const MemoryPlan& memory) {
  return Scheduler(source, program, strided, memory).Run(std::move(steps));
}

}  // namespace sj
