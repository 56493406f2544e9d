// The engine behind the operators that write at indices.

#ifndef SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_H_
#define SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_H_

#include <cstdint>

#include "ops/core/call.h"
#include "ops/core/lowering.h"
#include "ops/core/op.h"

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
  // A promise that no cell is hit twice.
  bool unique_indices = false;
  // With `broadcast`: the indices are 0-d or 1-D, and lie along the axis.
  bool indices_are_list = false;
};

inline Shape AtLeast1d(const TensorType& type) {
  return type.rank() == 0 ? Shape{1} : type.shape;
}

// For an Op.
inline constexpr const char* kScatterErrors =
    "An index outside -size..size-1 is an index error, and leaves the output "
    "as it was.";
inline Op::FaultMeaning ScatterFault(absl::string_view indices) {
  return {
      kIndexError,
      absl::StrCat(indices,
                   " holds $0, which is out of range for a dim of size $1")};
}

Launcher LowerCpuScatter(const Scatter& scatter, Lowering& lowering);
Launcher LowerGpuScatter(const Scatter& scatter, Lowering& lowering);

// An index out of range is reported as a fault, and the output is not touched.
inline Launcher LowerScatter(Scatter scatter, Lowering& lowering) {
  lowering.AllowInPlace(scatter.input);
  if (scatter.reduce == Reduce::kAssign) scatter.include_self = true;
  return lowering.target().is_gpu() ? LowerGpuScatter(scatter, lowering)
                                    : LowerCpuScatter(scatter, lowering);
}

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_H_
