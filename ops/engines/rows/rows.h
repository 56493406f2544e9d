// The engine of the operators that reduce or normalise: one method, along any
// dims, between a prologue and an epilogue. See templates/common/row_args.h.

#ifndef SHAPEJIT_OPS_ENGINES_ROWS_ROWS_H_
#define SHAPEJIT_OPS_ENGINES_ROWS_ROWS_H_

#include <string>
#include <vector>

#include "base/dtype.h"
#include "ops/core/call.h"
#include "ops/core/lowering.h"
#include "ops/core/op.h"
#include "ops/engines/rows/row_layout.h"

namespace sj {

struct RowProblem {
  std::string method;  // In row_methods.h or row_normalizers.h.
  Operand input;
  DimSet dims;  // Those that make up a row.
  DType total_dtype;
  // How many times longer the method takes than moving its elements.
  int cost = 1;
  // The weight and the bias: tensors or scalars that broadcast to the result.
  std::vector<Operand> parameters;
  double epsilon = 0;
};

// In which elements of a float dtype are computed.
inline DType WideFloat(DType dtype) { return Promote(dtype, DType::kF32); }

// The result has an element for each row.
Launcher LowerReduction(const RowProblem& problem, Lowering& lowering);
// The result has the shape of the input, and may be the very same elements.
Launcher LowerNormalization(RowProblem problem, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ROWS_ROWS_H_
