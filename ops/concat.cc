#include <map>
#include <utility>
#include <vector>

#include "ops/inference.h"
#include "ops/launch.h"
#include "ops/map.h"
#include "ops/op.h"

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
  }

  absl::Status operator()(Launch& launch) const {
    TensorView slice = launch[output_];
    if (slice.count == 0) return absl::OkStatus();
    const DimArray strides = slice.Strides();
    slice.strides = strides.data();
    for (const Operand& operand : inputs_) {
      const TensorView& input = launch[operand];
      slice.sizes = input.sizes;
      slice.count = input.count;
      SJ_RETURN_IF_ERROR(
          converters_.at(operand.type.dtype).Run(launch, input, slice));
      slice.data += input.sizes[dim_] * strides[dim_] * SizeOf(slice.dtype);
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Operand> inputs_;
  Operand output_;
  int dim_;
  std::map<DType, Copier> converters_;  // By the dtype that they read.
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
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Concat(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
