// The host's side of templates/common/carry_args.h, for CPUs.

#ifndef SHAPEJIT_OPS_ENGINES_CARRIES_H_
#define SHAPEJIT_OPS_ENGINES_CARRIES_H_

#include <algorithm>
#include <cstdint>

#include "base/status.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "shape/dim.h"
#include "templates/common/carry_args.h"

namespace sj {

// 1 if so many terms are too many for f32 alone, and otherwise 0.
inline Dim IsLongRun(const Dim& terms) {
  return Min(FloorDiv(terms, kernel::kLongRun), 1);
}

// Terms come in lines, each with cells of its own.
template <typename Size>
struct TermLines {
  Size count;
  Size terms;  // In one line.
  Size cells;  // The same.
};

class Carries {
 public:
  Carries(Lowering& lowering, const TermLines<Dim>& most) {
    const Dim carried =
        IsLongRun(most.terms) * most.count *
        Min(FloorDiv(most.terms, kernel::kTermsPerCarry), most.cells);
    const Dim slots = carried + FloorDiv(carried, kCellsPerSpareSlot);
    cells_ = lowering.AddScratch({DType::kI64, {slots}});
    totals_ = lowering.AddScratch({DType::kF64, {slots}});
  }

  // A table for long lines, of which every `width` share their tallies. Its
  // slots are not cleared.
  kernel::CarryTable TableFor(const Launch& launch,
                              const TermLines<int64_t>& lines,
                              int64_t width = 1) const {
    const int64_t carried =
        lines.count / width *
        std::min(lines.terms / kernel::kTermsPerCarry, lines.cells);
    return {.cells = DataOf<float*>(launch[cells_]),
            .totals = DataOf<double>(launch[totals_]),
            .slots = carried + carried / kCellsPerSpareSlot,
            .width = width};
  }

  static void Clear(const kernel::CarryTable& table) {
    std::fill_n(table.cells, table.slots, nullptr);
  }

  // `kernel` is the SettleCarries of the operator's own binary.
  static absl::Status Settle(Launch& launch, KernelSet::Id kernel,
                             const kernel::CarryTable& table) {
    if (table.slots == 0) return absl::OkStatus();
    return launch.Run(kernel, {launch.TasksFor(table.slots, 8 + table.width)},
                      table);
  }

 private:
  // Searches in a table that is nearly full are long.
  static constexpr int64_t kCellsPerSpareSlot = 2;

  Operand cells_;
  Operand totals_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_CARRIES_H_
