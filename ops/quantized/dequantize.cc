// dequantize and quantized_gather, and what the pass `select` makes of that
// where it packs the weights.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/quantized/quantization.h"
#include "templates/common/quantized/dequantize_args.h"

namespace sj {
namespace {

// `shape` is that of the result, but for its last dim.
absl::Status AddResult(const Call& call, Shape shape, const Dim& width,
                       Inference& inference) {
  shape.push_back(width);
  return inference.AddOutput(
      {call.DTypeNamedBy("dtype").value_or(Quantization::Of(call).scale),
       std::move(shape)});
}

absl::StatusOr<Dim> CheckWeights(const Call& call, Inference& inference) {
  if (!call.Has("width")) {
    return QuantizedOperands::Check(call, std::nullopt, inference);
  }
  const Dim width = call.Size("width");
  SJ_RETURN_IF_ERROR(inference.Require(Le(0, width), "width (", width,
                                       ") must not be negative"));
  return QuantizedOperands::Check(call, Max(width, 0), inference);
}

absl::Status InferDequantize(const Call& call, Inference& inference) {
  SJ_ASSIGN_OR_RETURN(const Dim width, CheckWeights(call, inference));
  return AddResult(call, {call.Tensor("codes").type.shape[0]}, width,
                   inference);
}

absl::Status InferGather(const Call& call, Inference& inference) {
  SJ_ASSIGN_OR_RETURN(const Dim width, CheckWeights(call, inference));
  return AddResult(call, call.Tensor("indices").type.shape, width, inference);
}

absl::Status InferPackedGather(const Call& call, Inference& inference) {
  return AddResult(call, call.Tensor("indices").type.shape, call.Size("width"),
                   inference);
}

class Dequantizer {
 public:
  Dequantizer(const Call& call, const Operand* indices, Lowering& lowering)
      : output_(lowering, lowering.output()),
        kernels_(lowering.AddKernels(
            Quantization::Of(call)
                .AddTo({lowering.Template("dequantize.h"), {"Dequantize"}})
                .SetType("Output", lowering.output().type.dtype)
                .SetClass("Index", indices != nullptr
                                       ? KernelTypeName(indices->type.dtype)
                                       : "void"))),
        // A packed table reports in the name of what the user called.
        fault_source_(FaultSource(*FindOp("quantized_gather").value())) {
    if (indices != nullptr) indices_.emplace(lowering, *indices);
    if (call.op().internal) {
      packed_ = call.Tensor("packed");
      packed_rows_ = call.Int("rows");
    } else {
      weights_ = QuantizedOperands::Of(call);
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = output_.View(launch);
    if (output.count == 0) return absl::OkStatus();
    const int64_t depth = output.shape().back();
    kernel::quantized::DequantizeArgs args = {
        .output = output.data,
        .rows = output.count / depth,
        .depth = depth,
        .fault = {launch.fault_sink().record, fault_source_}};
    if (weights_) {
      args.weights = weights_->Locate(launch);
      args.table_rows = launch[weights_->codes].sizes[0];
    } else {
      args.panels = launch[packed_].data;
      args.panel_bytes = launch[packed_].sizes[1];
      args.table_rows = packed_rows_;
    }
    if (indices_) {
      SJ_RETURN_IF_ERROR(indices_->Load(launch));
      args.indices = indices_->View(launch).data;
    }
    // A packed row is spread over all of its panel.
    const int64_t row_bytes = depth * SizeOf(DType::kF32) + args.panel_bytes;
    const Geometry geometry =
        launch.device().target.is_gpu()
            ? launch.GridFor(output.count)
            : Geometry{launch.TasksFor(args.rows, row_bytes)};
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[0], geometry, args));
    return output_.Store(launch);
  }

 private:
  Dense output_;
  KernelSet kernels_;
  uint32_t fault_source_;
  std::optional<Dense> indices_;
  std::optional<QuantizedOperands> weights_;  // Unless they are packed.
  Operand packed_;
  int64_t packed_rows_ = 0;
};

absl::StatusOr<Launcher> LowerDequantize(const Call& call, Lowering& lowering) {
  return Dequantizer(call, nullptr, lowering);
}

absl::StatusOr<Launcher> LowerGather(const Call& call, Lowering& lowering) {
  return Dequantizer(call, &call.Tensor("indices"), lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const QuantizationParams shared;
  const Param indices = {.name = "indices",
                         .kind = Kind::kTensor,
                         .dtypes = kIndexDTypes,
                         .doc = "Of any rank. -N..-1 counts from the end."};
  const Param width = {
      .name = "width",
      .kind = Kind::kInt,
      .fallback = None(),
      .keyword_only = true,
      .is_size = true,
      .doc =
          "K, the length of a row of the weights. By default it is all that "
          "the codes hold, with any padding."};
  const Param dtype = {.name = "dtype",
                       .kind = Kind::kDType,
                       .dtypes = kQuantizableDTypes,
                       .fallback = None(),
                       .keyword_only = true,
                       .doc = "By default, the dtype of scales."};
  const Op::FaultMeaning bad_index = {
      kIndexError,
      "indices holds $0, which is out of range for a dim of size $1"};
  std::vector<Param> packed = Quantization::PackedParams();
  packed.insert(
      packed.begin(),
      {{.name = "packed", .kind = Kind::kTensor, .dtypes = {DType::kU8}},
       indices,
       {.name = "rows", .kind = Kind::kInt},
       width,
       dtype});
  return {{.name = "dequantize",
           .summary = "The weights that codes stand for: (code - zero point) * "
                      "scale, computed in f32.",
           .params = {shared.codes, shared.scales, shared.zero_points,
                      shared.bits, shared.block_size, width, dtype},
           .result = "The shape [N,K], and the dtype dtype.",
           .example = {{"u8:[[120,127,130,135]]", "f32:[[0.5]]", "bits=8",
                        "block_size=None"},
                       "f32:[[-4,-0.5,1,3.5]]"},
           .infer = InferDequantize,
           .lower = LowerDequantize},
          {.name = "quantized_gather",
           .summary = "The rows of dequantize's result that indices names. It "
                      "reads no others.",
           .params = {shared.codes, shared.scales, indices, shared.zero_points,
                      shared.bits, shared.block_size, width, dtype},
           .result = "The dims of indices and then K, and the dtype dtype.",
           .errors = "An index outside -N..N-1 is an index error, unless the "
                     "result is empty.",
           .example = {{"u8:[[120,127],[130,135]]", "f32:[[0.5],[1]]",
                        "i64:[1,1,0]", "bits=8", "block_size=None"},
                       "f32:[[2,7],[2,7],[-4,-0.5]]"},
           .fault = bad_index,
           .infer = InferGather,
           .lower = LowerGather,
           .is_indexed = true},
          {.name = "packed_quantized_gather",
           .internal = true,
           .summary = "quantized_gather on a CPU, given pack_quantized of the "
                      "weights and how many rows they have.",
           .params = packed,
           .fault = bad_index,
           .infer = InferPackedGather,
           .lower = LowerGather,
           .is_indexed = true}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
