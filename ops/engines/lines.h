// Launches the kernels of templates/common/line_args.h.

#ifndef SHAPEJIT_OPS_ENGINES_LINES_H_
#define SHAPEJIT_OPS_ENGINES_LINES_H_

#include "jit/kernel_spec.h"
#include "ops/core/lowering.h"
#include "ops/core/op.h"
#include "ops/core/operand.h"

namespace sj {

// `spec` has one kernel, and gets the type Input here. The outputs have the
// shape of `input` but for `dim`, which they may also lack. A 0-d tensor is one
// line. No line is shared between threads.
Launcher LowerLines(KernelSpec spec, const Operand& input, int dim,
                    Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_LINES_H_
