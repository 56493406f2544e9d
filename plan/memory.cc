#include "plan/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "shape/broadcast.h"

namespace sj {
namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Program& program, absl::Span<const LoweredGroup> steps)
      : program_(program), steps_(steps), owners_(program.value_count()) {
    plan_.homes.resize(program.value_count());
    plan_.last_reads.resize(program.value_count());
    std::iota(owners_.begin(), owners_.end(), 0);
    for (int step = 0; step < std::ssize(steps); ++step) NoteUses(step);
  }

  MemoryPlan Run(const std::vector<bool>& strided) && {
    int tensor = 0;
    for (const ValueId input : program_.inputs()) {
      plan_.homes[input] = {Home::Kind::kCaller, tensor++};
    }
    for (const Program::Output& output : program_.outputs()) {
      plan_.homes[output.value] = {Home::Kind::kCaller, tensor++};
    }
    for (const auto& [value, state] : program_.outputs()) {
      const int home = plan_.homes[value].index;
      plan_.first_writes.push_back(
          state ? PlaceState(value, *state, strided[home])
                : step_of_.at(value));
    }
    for (int step = 0; step < std::ssize(steps_); ++step) PlaceTensorsOf(step);
    return std::move(plan_);
  }

 private:
  void NoteUses(int step) {
    const LoweredGroup& lowered = steps_[step];
    for (const ValueId output : lowered.outputs) step_of_[output] = step;
    if (lowered.index_map) {
      owners_[lowered.outputs.front()] = owners_[lowered.inputs.front()];
      return;
    }
    for (int i = 0; i < std::ssize(lowered.inputs); ++i) {
      const ValueId id = lowered.inputs[i];
      LastRead& read = plan_.last_reads[owners_[id]];
      // What is read twice may be replaced only if both uses allow it.
      read.in_place = (read.step < step || read.in_place) &&
                      id == owners_[id] &&
                      std::ranges::count(lowered.needs.in_place_inputs, i) > 0;
      read.step = step;
    }
  }

  // Whether the step that computes `result` may write it over `input`.
  bool MayReplace(ValueId input, ValueId result) const {
    const LastRead& read = plan_.last_reads[input];
    return read.step == step_of_.at(result) && read.in_place &&
           program_.type(input).dtype == program_.type(result).dtype &&
           IsProvedSame(program_.type(input).shape,
                        program_.type(result).shape);
  }

  // The values from `result` back to `state`, without that, if each may replace
  // the one before it. An update of a cache then touches only what it changes.
  std::vector<ValueId> UpdatesInPlace(ValueId result, ValueId state) const {
    std::map<ValueId, ValueId> replacers;
    std::vector<ValueId> pending = {result};
    while (!pending.empty() && !replacers.contains(state)) {
      const ValueId value = pending.back();
      pending.pop_back();
      for (const ValueId input : steps_[step_of_.at(value)].inputs) {
        const bool is_free = plan_.homes[input].kind == Home::Kind::kNone &&
                             step_of_.contains(input);
        if ((input == state || is_free) && MayReplace(input, value) &&
            replacers.emplace(input, value).second && is_free) {
          pending.push_back(input);
        }
      }
    }
    std::vector<ValueId> updates;
    for (auto link = replacers.find(state); link != replacers.end();
         link = replacers.find(link->second)) {
      updates.push_back(link->second);
    }
    return updates;
  }

  // Returns the first step that writes the state.
  int PlaceState(ValueId result, ValueId state, bool strided) {
    const Home home = plan_.homes[result];
    const std::vector<ValueId> updates = UpdatesInPlace(result, state);
    // The values on the way have been lowered as contiguous.
    if (updates.size() == 1 || (!updates.empty() && !strided)) {
      for (const ValueId update : updates) plan_.homes[update] = home;
      return step_of_.at(updates.front());
    }
    if (plan_.last_reads[state].step >= step_of_.at(result)) {
      plan_.blocked_outputs.push_back(
          static_cast<int>(plan_.first_writes.size()));
    }
    return step_of_.at(result);
  }

  Home Reserve(const TensorType& type, int step, std::string label) {
    const auto is_measured = [&](const Dim& dim) {
      return std::ranges::any_of(dim.Symbols(), [&](const Atom* symbol) {
        return measured_.contains(symbol->id);
      });
    };
    if (!measured_.empty() && std::ranges::any_of(type.shape, is_measured)) {
      return {Home::Kind::kBorrowed};
    }
    return {Home::Kind::kWorkspace,
            plan_.workspace.Add(type.Bytes(), step, std::move(label))};
  }

  void PlaceTensorsOf(int step) {
    const LoweredGroup& lowered = steps_[step];
    std::vector<Home>& scratch = plan_.scratch.emplace_back();
    for (const ValueId input : lowered.inputs) {
      const std::optional<int> constant = program_.constant_index(input);
      if (!constant || plan_.homes[input].kind != Home::Kind::kNone) continue;
      plan_.homes[input] = {Home::Kind::kWeight,
                            static_cast<int>(plan_.weights.size())};
      plan_.weights.push_back(*constant);
    }
    if (lowered.index_map) return;
    if (const auto& measured = lowered.group.leader().inferred().measured) {
      measured_.insert(measured->symbol()->id);
    }
    std::set<ValueId> replaceable(lowered.inputs.begin(), lowered.inputs.end());
    for (const ValueId output : lowered.outputs) {
      Home& home = plan_.homes[output];
      if (home.kind != Home::Kind::kNone) continue;
      const auto replaced =
          std::ranges::find_if(replaceable, [&](ValueId input) {
            return plan_.homes[input].kind == Home::Kind::kWorkspace &&
                   MayReplace(input, output);
          });
      if (replaced != replaceable.end()) {
        home = plan_.homes[replaceable.extract(replaced).value()];
      } else {
        const TensorType& type = program_.type(output);
        home = Reserve(type, step, type.ToString());
      }
      if (home.kind == Home::Kind::kWorkspace) {
        plan_.workspace.KeepUntil(
            home.index, std::max(step, plan_.last_reads[output].step));
      }
    }
    for (const TensorType& type : lowered.needs.scratch) {
      scratch.push_back(Reserve(
          type, step, "scratch of " + lowered.group.leader().op().name));
    }
  }

  const Program& program_;
  const absl::Span<const LoweredGroup> steps_;
  // For a view, the value in whose memory it lies; otherwise the value itself.
  std::vector<ValueId> owners_;
  std::map<ValueId, int> step_of_;
  std::set<uint64_t> measured_;  // Symbols.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan PlanMemory(const Program& program,
                      absl::Span<const LoweredGroup> steps,
                      const std::vector<bool>& strided) {
  return MemoryPlanner(program, steps).Run(strided);
}

}  // namespace sj
