#include "ops/engines/quantized/quantization.h"

#include <bit>
#include <string>
#include <utility>

namespace sj {
namespace {

constexpr int64_t kLeastQuantizedBlock = 16;
constexpr int64_t kLargestQuantizedBlock = int64_t{1} << 30;

kernel::quantized::Matrix QuantizedMatrixOf(const TensorView& view) {
  const DimArray strides = view.Strides();
  return {view.data, strides[0], strides[1]};
}

absl::Status CheckQuantizedDTypes(const Quantization& how,
                                  Inference& inference) {
  if (how.code == DType::kI8 && how.bits != 8) {
    return inference.Refuse(kTypeError, "codes must be u8 at 4 bits");
  }
  if (how.zero && how.zero != how.code && !kFloatDTypes.Contains(*how.zero)) {
    return inference.Refuse(
        kTypeError, "zero_points must be floats, or have the dtype of codes");
  }
  return absl::OkStatus();
}

}  // namespace

Quantization Quantization::Of(const Call& call) {
  Quantization how = {static_cast<int>(call.Int("bits")), BlockSizeIn(call)};
  if (call.op().internal && call.op().name != "pack_quantized") {
    how.code = call.DTypeNamedBy("code_dtype").value();
    how.scale = call.DTypeNamedBy("scale_dtype").value();
    how.zero = call.DTypeNamedBy("zero_dtype");
    return how;
  }
  const QuantizedOperands weights = QuantizedOperands::Of(call);
  how.code = weights.codes.type.dtype;
  how.scale = weights.scales.type.dtype;
  if (weights.zeros) how.zero = weights.zeros->type.dtype;
  return how;
}

std::vector<Param> Quantization::PackedParams() {
  using Kind = Param::Kind;
  const QuantizationParams shared;
  return {shared.bits,
          shared.block_size,
          {.name = "code_dtype", .kind = Kind::kDType},
          {.name = "scale_dtype", .kind = Kind::kDType},
          {.name = "zero_dtype", .kind = Kind::kDType, .fallback = None()}};
}

std::vector<NamedArgument> Quantization::PackedAttributes() const {
  return {
      {"bits", int64_t{bits}},
      {"block_size", by_column() ? Argument() : Argument(block_size)},
      {"code_dtype", std::string(NameOf(code))},
      {"scale_dtype", std::string(NameOf(scale))},
      {"zero_dtype", zero ? Argument(std::string(NameOf(*zero))) : Argument()}};
}

Dim Quantization::Blocks(const Dim& depth) const {
  return by_column() ? 1 : CeilDiv(depth, block_size);
}

Dim Quantization::CodeBytes(const Dim& depth) const {
  return by_column() ? CeilDiv(depth, 8 / bits)
                     : Blocks(depth) * (block_size * bits / 8);
}

KernelSpec Quantization::AddTo(KernelSpec spec) const {
  spec.SetInt("kBits", bits)
      .SetInt("kBlockSize", block_size)
      .SetType("Code", code)
      .SetType("Scale", scale)
      .SetClass("Zero", zero ? KernelTypeName(*zero) : "void");
  return spec;
}

QuantizationParams::QuantizationParams()
    : codes{.name = "codes",
            .kind = Param::Kind::kTensor,
            .dtypes = {DType::kU8, DType::kI8},
            .doc =
                "Has a row of bytes for each of the N rows of the weights, "
                "as quantize gives it. i8 is only for 8 bits."},
      scales{.name = "scales",
             .kind = Param::Kind::kTensor,
             .dtypes = kQuantizableDTypes,
             .doc = "Has the shape [N,blocks]."},
      zero_points{
          .name = "zero_points",
          .kind = Param::Kind::kTensor,
          .dtypes = DTypeSet{DType::kU8, DType::kI8} | kQuantizableDTypes,
          .fallback = None(),
          .doc =
              "Has the shape [N,blocks], and is of floats or of the dtype "
              "of codes. By default they are 2^(bits-1) for u8, and 0 for "
              "i8."},
      bits{.name = "bits",
           .kind = Param::Kind::kInt,
           .fallback = int64_t{4},
           .keyword_only = true,
           .doc = "4 or 8."},
      block_size{.name = "block_size",
                 .kind = Param::Kind::kInt,
                 .choices = {"None"},
                 .fallback = int64_t{32},
                 .keyword_only = true,
                 .doc =
                     "How many neighbours in a row of the weights share a "
                     "scale: a power of 2 from 16 to 2^30, or None for the "
                     "whole row."} {}

absl::Status CheckBitsAndBlockSize(const Call& call, Inference& inference) {
  if (const int64_t bits = call.Int("bits"); bits != 4 && bits != 8) {
    return inference.Refuse(kValueError, "bits must be 4 or 8, not ", bits);
  }
  if (!call.Has("block_size")) return absl::OkStatus();
  const int64_t size = call.Int("block_size");
  if (size < kLeastQuantizedBlock || size > kLargestQuantizedBlock ||
      !std::has_single_bit(static_cast<uint64_t>(size))) {
    return inference.Refuse(
        kValueError,
        "block_size must be None or a power of 2 from 16 to 2^30, not ", size);
  }
  return absl::OkStatus();
}

int64_t BlockSizeIn(const Call& call) {
  return call.Has("block_size") ? call.Int("block_size")
                                : kernel::quantized::kByColumn;
}

QuantizedOperands QuantizedOperands::Of(const Call& call) {
  QuantizedOperands weights = {call.Tensor("codes"), call.Tensor("scales")};
  if (call.Has("zero_points")) weights.zeros = call.Tensor("zero_points");
  return weights;
}

absl::StatusOr<Dim> QuantizedOperands::Check(const Call& call,
                                             std::optional<Dim> depth,
                                             Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckBitsAndBlockSize(call, inference));
  const Quantization how = Quantization::Of(call);
  SJ_RETURN_IF_ERROR(CheckQuantizedDTypes(how, inference));
  for (const char* name : {"codes", "scales", "zero_points"}) {
    if (call.Has(name) && call.Tensor(name).type.rank() != 2) {
      return inference.Refuse(kShapeError, name, " must have 2 dims");
    }
  }
  const Shape& codes = call.Tensor("codes").type.shape;
  Dim width = std::move(depth).value_or(codes[1] * (8 / how.bits));
  const Dim bytes = how.CodeBytes(width);
  SJ_RETURN_IF_ERROR(inference.Require(Eq(codes[1], bytes), "codes dim 1 (",
                                       codes[1], ") must be ", bytes,
                                       " for rows of ", width, " weights"));
  const Dim blocks = how.Blocks(width);
  for (const char* name : {"scales", "zero_points"}) {
    if (!call.Has(name)) continue;
    const Shape& shape = call.Tensor(name).type.shape;
    SJ_RETURN_IF_ERROR(
        inference.Require(Eq(shape[0], codes[0]), name, " dim 0 (", shape[0],
                          ") must equal codes dim 0 (", codes[0], ")"));
    SJ_RETURN_IF_ERROR(inference.Require(
        Eq(shape[1], blocks), name, " dim 1 (", shape[1],
        ") must equal the number of blocks in a row (", blocks, ")"));
  }
  return width;
}

kernel::quantized::Tensors QuantizedOperands::Locate(
    const Launch& launch) const {
  return {
      QuantizedMatrixOf(launch[codes]), QuantizedMatrixOf(launch[scales]),
      zeros ? QuantizedMatrixOf(launch[*zeros]) : kernel::quantized::Matrix{}};
}

}  // namespace sj
