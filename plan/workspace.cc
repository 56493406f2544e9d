#include "plan/workspace.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

#include "runtime/device.h"

namespace sj {
namespace {

// Sizes that no proof can order are compared at this value of each symbol. A
// poor guess wastes memory, and does no other harm.
constexpr int64_t kTypicalSize = 128;
// Keeps the time to plan linear in the number of buffers.
constexpr size_t kMaxCandidates = 64;

int64_t TypicalValue(const Dim& dim) {
  Bindings bindings;
  for (const Atom* symbol : dim.Symbols()) {
    bindings[symbol->id] =
        std::clamp(kTypicalSize, symbol->range.min, symbol->range.max);
  }
  return dim.Bind(bindings).constant().value_or(kUnbounded);
}

}  // namespace

int WorkspacePlanner::Add(const Dim& bytes, int step, std::string label) {
  lives_.push_back({bytes, TypicalValue(bytes), step, step, std::move(label)});
  return static_cast<int>(lives_.size()) - 1;
}

// The largest go first, so that small buffers fill the gaps between them.
std::vector<size_t> WorkspacePlanner::ChooseRegions() const {
  std::vector<size_t> order(lives_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t buffer) {
    return lives_[buffer].typical_bytes;
  });
  std::vector<std::map<int, int>> busy;  // For each region, first step to last.
  std::vector<size_t> candidates;        // The most recently used first.
  std::vector<size_t> regions(lives_.size());
  for (const size_t buffer : order) {
    const Life& life = lives_[buffer];
    auto chosen = std::ranges::find_if(candidates, [&](size_t region) {
      const auto later = busy[region].upper_bound(life.last);
      return later == busy[region].begin() ||
             std::prev(later)->second < life.first;
    });
    if (chosen == candidates.end()) {
      if (candidates.size() == kMaxCandidates) candidates.pop_back();
      chosen = candidates.insert(candidates.end(), busy.size());
      busy.emplace_back();
    }
    regions[buffer] = *chosen;
    busy[*chosen][life.first] = life.last;
    std::rotate(candidates.begin(), chosen, chosen + 1);
  }
  return regions;
}

WorkspaceLayout WorkspacePlanner::Finish(Tape& tape) const {
  WorkspaceLayout layout = {.bytes = tape.Add(Dim(0))};
  if (lives_.empty()) return layout;
  const std::vector<size_t> regions = ChooseRegions();
  layout.regions.resize(std::ranges::max(regions) + 1);
  std::vector<Tape::Slot> sizes(layout.regions.size(), layout.bytes);
  std::set<std::pair<size_t, Tape::Slot>> counted;
  for (size_t buffer = 0; buffer < lives_.size(); ++buffer) {
    const Life& life = lives_[buffer];
    layout.regions[regions[buffer]].insert(life.label);
    const Tape::Slot bytes =
        tape.Add(CeilDiv(life.bytes, kAlignment) * kAlignment);
    if (counted.emplace(regions[buffer], bytes).second)
      sizes[regions[buffer]] = tape.AddMax(sizes[regions[buffer]], bytes);
  }
  std::vector<Tape::Slot> starts;
  for (const Tape::Slot largest : sizes) {
    starts.push_back(layout.bytes);
    layout.bytes = tape.AddSum(layout.bytes, largest);
  }
  for (const size_t region : regions) layout.offsets.push_back(starts[region]);
  // Room to align whatever address the caller gives.
  layout.bytes = tape.AddSum(layout.bytes, tape.Add(Dim(kAlignment)));
  return layout;
}

}  // namespace sj
