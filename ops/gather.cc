#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/inference.h"
#include "ops/launch.h"
#include "ops/loop_nest.h"
#include "ops/map.h"
#include "ops/op.h"
#include "templates/common/gather_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = call.Tensor("input").type;
  if (result.rank() == 0) {
    return inference.Refuse(kShapeError, "input must not be 0-d");
  }
  SJ_ASSIGN_OR_RETURN(const int axis, inference.Axis("axis", result.rank()));
  const Shape& indices = call.Tensor("indices").type.shape;
  result.shape.insert(result.shape.erase(result.shape.begin() + axis),
                      indices.begin(), indices.end());
  return inference.AddOutput(std::move(result));
}

class Gather {
 public:
  Gather(const Call& call, Lowering& lowering)
      : input_(call.Tensor("input")),
        indices_(call.Tensor("indices")),
        output_(lowering.output()),
        axis_(WrapAxis(call.Int("axis"), input_.type.rank())),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("gather.h"), {"Gather"})
                .SetType("Element", IntegerOfSameSize(input_.type.dtype))
                .SetType("Index", indices_.type.dtype))) {}

  absl::Status operator()(Launch& launch) const {
    const TensorView& input = launch[input_];
    const TensorView& indices = launch[indices_];
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();

    kernel::GatherArgs args;
    args.output = output.data;
    args.input = input.data;
    args.indices = indices.data;
    args.axis = {input.sizes[axis_], input.Strides()[axis_]};
    args.fault = launch.fault_sink();
    const kernel::Nest& nest = args.nest;
    BuildGatherNest(input, indices, output, args.nest);
    const int bytes = SizeOf(output.dtype);
    const bool copies_rows = nest.strides[0][kernel::kGatherIndices] == 0;
    if (!launch.device().target.is_gpu()) {
      // A lone element costs about as much as a cache line of a row.
      const int work = copies_rows ? 2 * bytes : 32;
      return launch.Run(kernels_[0], {launch.TasksFor(nest.count, work)}, args);
    }

    const int lanes = kernel::kPackBytes / bytes;
    args.narrow = IsNarrow(nest, kernel::kGatherOperands);
    args.packed = copies_rows && nest.sizes[0] % lanes == 0 &&
                  args.axis.stride % lanes == 0 &&
                  IsPackable(nest, kernel::kGatherOutput, output, lanes) &&
                  IsPackable(nest, kernel::kGatherInput, input, lanes);
    return launch.Run(
        kernels_[0],
        launch.GridFor(args.packed ? nest.count / lanes : nest.count), args);
  }

 private:
  // The indices step through their own dims of the output, and the input
  // through the others.
  void BuildGatherNest(const TensorView& input, const TensorView& indices,
                       const TensorView& output, kernel::Nest& nest) const {
    std::array<DimArray, kernel::kGatherOperands> strides = {output.Strides()};
    const DimArray own = input.Strides();
    DimArray& spread = strides[kernel::kGatherInput];
    std::copy_n(own.begin(), axis_, spread.begin());
    std::copy_n(own.begin() + axis_ + 1, input.rank - axis_ - 1,
                spread.begin() + axis_ + indices.rank);
    std::copy_n(indices.Strides().begin(), indices.rank,
                strides[kernel::kGatherIndices].begin() + axis_);
    BuildNest(output.shape(), strides, LoopOrder::kFirstOperand, nest);
  }

  Operand input_;
  Operand indices_;
  Operand output_;
  int axis_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "gather",
      .summary = "Picks the slices of input along axis that indices names, as "
                 "numpy.take and ONNX's Gather do.",
      .params = {{.name = "input", .kind = Kind::kTensor},
                 {.name = "indices",
                  .kind = Kind::kTensor,
                  .dtypes = kIndexDTypes,
                  .doc = "Of any rank. -size..-1 counts from the end."},
                 {.name = "axis", .kind = Kind::kInt, .fallback = int64_t{0}}},
      .result = "The shape of input, with the dims of indices in place of "
                "axis. The dtype of input.",
      .errors = "An index outside -size..size-1 is an index error, unless the "
                "result is empty. A 0-d input is a shape error.",
      .example = {{"i32:[[1,2],[3,4],[5,6]]", "i64:[2,0,-1]"},
                  "i32:[[5,6],[1,2],[5,6]]"},
      .fault = {kIndexError,
                "indices holds $0, which is out of range for a dim of size $1"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Gather(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
