#ifndef SHAPEJIT_PLAN_WORKSPACE_H_
#define SHAPEJIT_PLAN_WORKSPACE_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "shape/dim.h"
#include "shape/tape.h"

namespace sj {

// One block of memory, cut into regions that are aligned to kAlignment.
struct WorkspaceLayout {
  std::vector<Tape::Slot> offsets;  // For each buffer.
  Tape::Slot bytes = 0;
  // For each region, the labels of the buffers that take turns in it.
  std::vector<std::set<std::string>> regions;
};

// Buffers whose lives do not meet share a region, which is as large as the
// largest of them. Which share is decided once; the offsets follow from the
// sizes in each run.
class WorkspacePlanner {
 public:
  // Returns the buffer's number. It is in use from `step` on.
  int Add(const Dim& bytes, int step, std::string label);
  void KeepUntil(int buffer, int step) { lives_[buffer].last = step; }

  WorkspaceLayout Finish(Tape& tape) const;

 private:
  struct Life {
    Dim bytes;
    int64_t typical_bytes;
    int first;
    int last;
    std::string label;
  };

  // The region of each buffer. They are numbered from 0, without gaps.
  std::vector<size_t> ChooseRegions() const;

  std::vector<Life> lives_;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_WORKSPACE_H_
