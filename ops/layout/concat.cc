#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/core/result_layout.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/map.h"
#include "templates/common/interleave_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  const absl::Span<const Operand> tensors = call.Tensors("tensors");
  TensorType result = tensors.front().type;
  if (result.rank() == 0) {
    return inference.Refuse(kShapeError, "tensors[0] must not be 0-d");
  }
  SJ_ASSIGN_OR_RETURN(const int dim, inference.Axis("dim", result.rank()));
  std::vector<Dim> lengths;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = tensors[i].type;
    if (type.rank() != result.rank()) {
      return inference.Refuse(kShapeError, "tensors[", i, "] (", type,
                              ") must have the rank of tensors[0]");
    }
    result.dtype = Promote(result.dtype, type.dtype);
    lengths.push_back(type.shape[dim]);
    for (int d = 0; d < type.rank(); ++d) {
      if (d == dim) continue;
      Dim& size = result.shape[d];
      SJ_RETURN_IF_ERROR(inference.Require(
          Eq(type.shape[d], size), "tensors[", i, "] dim ", d, " (",
          type.shape[d], ") must equal that of the tensors before it (", size,
          ")"));
      // Later tensors are held against a known size as soon as there is one.
      if (type.shape[d].constant()) size = type.shape[d];
    }
  }
  result.shape[dim] = Sum(lengths);
  return inference.AddOutput(std::move(result));
}

// Copies each tensor into its slice of the output.
class Concat {
 public:
  Concat(const Call& call, Lowering& lowering)
      : output_(lowering.output()),
        dim_(WrapAxis(call.Int("dim"), output_.type.rank())) {
    for (const Operand& tensor : call.Tensors("tensors")) {
      inputs_.push_back(tensor);
      const DType from = tensor.type.dtype;
      if (converters_.contains(from)) continue;
      converters_.emplace(from, Copier(lowering, from, output_.type.dtype));
    }
    if (!lowering.target().is_gpu() && dim_ > 0) {
      interleave_ = lowering.AddKernels({"cpu/interleave.h", {"Interleave"}});
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    const DimArray strides = output.Strides();
    const int64_t step = strides[dim_] * SizeOf(output.dtype);
    kernel::InterleaveArgs pieces;
    pieces.to_pitch = step * output.sizes[dim_];
    pieces.count = 0;
    const bool interleaves =
        interleave_ && ShouldInterleave(output, pieces.to_pitch);
    if (interleaves) pieces.rows = output.Bytes() / pieces.to_pitch;

    TensorView slice = output;
    slice.strides = strides.data();
    for (const Operand& operand : inputs_) {
      const TensorView& input = launch[operand];
      slice.sizes = input.sizes;
      slice.count = input.count;
      if (!interleaves || !AddPiece(input, slice, pieces)) {
        SJ_RETURN_IF_ERROR(
            converters_.at(operand.type.dtype).Run(launch, input, slice));
      } else if (pieces.count == kernel::InterleaveArgs::kMaxPieces) {
        SJ_RETURN_IF_ERROR(CopyPieces(launch, pieces));
      }
      slice.data += input.sizes[dim_] * step;
    }
    return pieces.count > 0 ? CopyPieces(launch, pieces) : absl::OkStatus();
  }

 private:
  // One tensor at a time, narrow slices would each go over all of the output's
  // cache lines. Wide ones of a large output gain more by going past the cache.
  bool ShouldInterleave(const TensorView& output, int64_t pitch) const {
    constexpr int64_t kWideBytes = 4096;
    return pitch > 0 && pitch < output.Bytes() &&
           pitch / std::ssize(inputs_) <
               (output.Bytes() < kCacheBytes ? 16 * kWideBytes : kWideBytes);
  }

  // Fails unless both are matrices whose rows are those of `pieces`.
  static bool AddPiece(const TensorView& input, const TensorView& slice,
                       kernel::InterleaveArgs& pieces) {
    if (input.dtype != slice.dtype || input.count == 0) return false;
    kernel::Nest nest;
    BuildNest(input.shape(), {slice.Strides(), input.Strides()},
              LoopOrder::kFirstOperand, nest);
    const int64_t size = SizeOf(input.dtype);
    const int outer = nest.rank - 1;
    const bool has_plain_rows =
        outer == 0 ||
        (outer == 1 && nest.strides[0][0] == 1 && nest.strides[0][1] == 1);
    if (!has_plain_rows || nest.sizes[outer] != pieces.rows ||
        nest.strides[outer][0] * size != pieces.to_pitch) {
      return false;
    }
    pieces.pieces[pieces.count++] = {DataOf<char>(slice), DataOf<char>(input),
                                     nest.strides[outer][1] * size,
                                     input.Bytes() / pieces.rows};
    return true;
  }

  absl::Status CopyPieces(Launch& launch,
                          kernel::InterleaveArgs& pieces) const {
    int64_t width = 0;
    for (int i = 0; i < pieces.count; ++i) width += pieces.pieces[i].width;
    SJ_RETURN_IF_ERROR(launch.Run(
        (*interleave_)[0], {launch.TasksFor(pieces.rows, 2 * width)}, pieces));
    pieces.count = 0;
    return absl::OkStatus();
  }

  std::vector<Operand> inputs_;
  Operand output_;
  int dim_;
  std::map<DType, Copier> converters_;  // By the dtype that they read.
  std::optional<KernelSet> interleave_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "concat",
      .summary = "Joins tensors along dim, in list order.",
      .params = {{.name = "tensors",
                  .kind = Kind::kTensorList,
                  .doc = "They have one rank, and agree in every dim but dim."},
                 {.name = "dim", .kind = Kind::kInt, .fallback = int64_t{0}}},
      .result = "The shape of the tensors, with the sum of their sizes at dim. "
                "The dtype is what theirs promote to.",
      .errors = "An empty list is a value error. A 0-d tensor is a shape "
                "error.",
      .example = {{"i32:[[1],[2]]", "i32:[[3,4],[5,6]]", "dim=1"},
                  "i32:[[1,3,4],[2,5,6]]"},
      .result_layout = KeepChannelsLast,
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Concat(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
