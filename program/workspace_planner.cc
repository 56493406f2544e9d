#include "program/workspace_planner.h"

#include "runtime/device.h"

namespace sj {

int WorkspacePlanner::Acquire(const Dim& bytes) {
  const Tape::Slot size = tape_.Add(CeilDiv(bytes, kAlignment) * kAlignment);
  if (free_.empty()) {
    sizes_.push_back(size);
    return static_cast<int>(sizes_.size()) - 1;
  }
  // A region of the very same size wastes nothing. Any other still costs no
  // more than a new one would.
  auto chosen = free_.lower_bound({size, 0});
  if (chosen == free_.end()) --chosen;
  const int region = chosen->second;
  free_.erase(chosen);
  sizes_[region] = tape_.AddMax(sizes_[region], size);
  return region;
}

WorkspacePlanner::Layout WorkspacePlanner::Finish() {
  Layout layout = {.bytes = tape_.Add(Dim(0))};
  for (const Tape::Slot size : sizes_) {
    layout.offsets.push_back(layout.bytes);
    layout.bytes = tape_.AddSum(layout.bytes, size);
  }
  // Room to align whatever address the caller gives.
  if (!sizes_.empty()) {
    layout.bytes = tape_.AddSum(layout.bytes, tape_.Add(Dim(kAlignment)));
  }
  return layout;
}

}  // namespace sj
