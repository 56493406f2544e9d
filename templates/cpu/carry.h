// common/carry_args.h has the plan.

#ifndef SHAPEJIT_TEMPLATES_CPU_CARRY_H_
#define SHAPEJIT_TEMPLATES_CPU_CARRY_H_

#include "templates/common/carry_args.h"
#include "templates/common/reductions.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Returns whether the cells are due to be carried.
template <typename Tally>
SJ_INLINE bool CountTerm(Tally& tally) {
  static_assert(kTermsPerCarry == 256);
  return static_cast<uint8_t>(++tally) == 0;
}

// Tasks share the table but no cells, so they compete only for empty slots.
[[gnu::cold]] SJ_OUTLINE inline void Carry(const CarryTable& table,
                                           float* cells) {
  if (table.slots == 0) return;
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const uint64_t hash = reinterpret_cast<uint64_t>(cells) * kGoldenRatio;
  const auto spread =
      static_cast<int64_t>(__uint128_t{hash} * table.slots >> 64);
  int64_t slot = (table.part * table.slots + spread) / table.parts;
  float* owner = nullptr;
  for (;; slot = slot + 1 < table.slots ? slot + 1 : 0) {
    owner = __atomic_load_n(table.cells + slot, __ATOMIC_RELAXED);
    if (owner == cells ||
        (owner == nullptr &&
         __atomic_compare_exchange_n(table.cells + slot, &owner, cells, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))) {
      break;
    }
  }
  double* const totals = table.totals + slot * table.width;
  for (int64_t i = 0; i < table.width; ++i) {
    totals[i] = owner == nullptr ? cells[i] : totals[i] + cells[i];
    cells[i] = Sum::Neutral<float>();
  }
}

template <typename C>
SJ_OUTLINE void SettleCarries(const CarryTable& table, Task task) {
  const Interval share = task.Share(table.slots);
  for (int64_t slot = share.begin; slot < share.end; ++slot) {
    float* const cells = table.cells[slot];
    if (cells == nullptr) continue;
    const double* const totals = table.totals + slot * table.width;
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < table.width; ++i) {
      cells[i] = Convert<float>(totals[i] + cells[i]);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CARRY_H_
