#ifndef SHAPEJIT_PROGRAM_WORKSPACE_PLANNER_H_
#define SHAPEJIT_PROGRAM_WORKSPACE_PLANNER_H_

#include <set>
#include <utility>
#include <vector>

#include "shape/dim.h"
#include "shape/tape.h"

namespace sj {

// Lays out buffers of symbolic size in one block of memory.
//
// Buffers whose lives do not meet share a region, which is as large as the
// largest of them. Which share is decided once; the offsets follow from the
// sizes in each run.
class WorkspacePlanner {
 public:
  struct Layout {
    std::vector<Tape::Slot> offsets;  // For each region.
    Tape::Slot bytes;
  };

  explicit WorkspacePlanner(Tape& tape) : tape_(tape) {}

  // Returns the buffer's region, which is aligned to kAlignment.
  int Acquire(const Dim& bytes);
  void Release(int region) { free_.emplace(sizes_[region], region); }

  Layout Finish();

 private:
  Tape& tape_;
  std::vector<Tape::Slot> sizes_;
  std::set<std::pair<Tape::Slot, int>> free_;  // Size, then region.
};

}  // namespace sj

#endif  // SHAPEJIT_PROGRAM_WORKSPACE_PLANNER_H_
