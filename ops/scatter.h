// The engine behind the operators that write at indices.

#ifndef SHAPEJIT_OPS_SCATTER_H_
#define SHAPEJIT_OPS_SCATTER_H_

#include <cstdint>

#include "ops/call.h"
#include "ops/lowering.h"
#include "ops/op.h"

namespace sj {

enum class Reduce : uint8_t { kAssign, kSum, kMean, kProduct, kMin, kMax };

// The output is `input` with, for each position p of the indices, values[p]
// reduced into p with its `axis` coordinate replaced by indices[p].
//
// The indices have the input's rank, where a 0-d tensor counts as 1-d. The
// values have the input's dtype.
struct Scatter {
  Operand input;
  Operand indices;
  Operand values;
  int axis = 0;
  Reduce reduce = Reduce::kAssign;
  bool include_self = true;
  // Whether the indices expand to the input's shape off the axis. The values
  // always expand to the shape of the positions, or else cover it.
  bool broadcast = false;
};

// An index out of range is reported as a fault before the output is touched.
Launcher LowerScatter(const Scatter& scatter, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_SCATTER_H_
