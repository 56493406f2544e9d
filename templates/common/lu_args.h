// Determinants by LU factorisation with partial pivoting.
//
// Config: the type Element; the fact Order.

#ifndef SHAPEJIT_TEMPLATES_COMMON_LU_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_LU_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

// A known order up to this is unrolled.
constexpr int kLuUnrolledOrder = 8;
// Up to this order, a GPU works in shared memory and needs no scratch.
constexpr int kLuSharedOrder = 48;
// The columns that a CPU eliminates in one round.
constexpr int kLuPanel = 32;
// A CPU's scratch is a square whose side is the order, rounded up to whole
// panels, plus this. cpu/lu.h has what it holds.
constexpr int kLuMargin = 112;

// The operands of LuArgs::batch.
enum LuOperand : uint8_t { kLuInput, kLuLog, kLuSign, kLuOperands };

struct LuArgs {
  const void* input;
  void* log;
  void* sign;  // If null, the log of a negative determinant is NaN.
  int64_t order;
  int64_t row_stride;
  int64_t column_stride;
  void* scratch;  // [tasks or blocks, side, side]
  int64_t side;
  int64_t round;  // For kernels that run one round: its first column.
  Nest batch;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_LU_ARGS_H_
