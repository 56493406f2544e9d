// Bounds the error of f32 cells that gather terms in an order set by data.
//
// Most cells get few terms, and to keep all in f64 would double the traffic. So
// each has a tally of one byte. Whenever that wraps, the cell's value is
// carried over to a total in f64, in a hash table, and the cell starts again.
// At the end those totals are settled: put back into their cells.

#ifndef SHAPEJIT_TEMPLATES_COMMON_CARRY_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_CARRY_ARGS_H_

#include "templates/common/base.h"

namespace sj::kernel {

// Fewer terms than this may be gathered in f32 alone.
constexpr int64_t kLongRun = 1024;
constexpr int64_t kTermsPerCarry = 256;

struct CarryTable {
  float** cells;   // For each slot, the first of its cells, or null.
  double* totals;  // [slots, width]
  int64_t slots;   // If 0, nothing is carried.
  int64_t width;   // How many contiguous cells share a tally.
  // Where searches start. Tasks that are sure to need as many slots as each
  // other start in a part each, and so do not take turns at cache lines.
  int64_t part = 0;
  int64_t parts = 1;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_CARRY_ARGS_H_
