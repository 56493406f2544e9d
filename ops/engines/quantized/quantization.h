// How weights are quantised, as the operators on them are told, and the rules
// that those share.

#ifndef SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZATION_H_
#define SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZATION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "jit/kernel_spec.h"
#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "templates/common/quantized/codes.h"

namespace sj {

// What weights are quantised from, and scaled and multiplied in.
inline constexpr DTypeSet kQuantizableDTypes = {DType::kF16, DType::kBF16,
                                                DType::kF32};

struct Quantization {
  // For a call with the tensors of QuantizationParams, or the attributes of
  // PackedParams.
  static Quantization Of(const Call& call);

  // What stands for the weights' tensors in a call on their packed form.
  static std::vector<Param> PackedParams();
  std::vector<NamedArgument> PackedAttributes() const;

  bool by_column() const { return block_size == kernel::quantized::kByColumn; }
  // In a row of so many weights.
  Dim Blocks(const Dim& depth) const;
  Dim CodeBytes(const Dim& depth) const;

  // Sets the members that templates/common/quantized/codes.h lists.
  KernelSpec AddTo(KernelSpec spec) const;

  friend auto operator<=>(const Quantization&, const Quantization&) = default;

  int bits;
  int64_t block_size;
  DType code;
  DType scale;
  std::optional<DType> zero;
};

// The parameters that all operators on quantised weights have.
struct QuantizationParams {
  QuantizationParams();

  Param codes;
  Param scales;
  Param zero_points;
  Param bits;
  Param block_size;
};

absl::Status CheckBitsAndBlockSize(const Call& call, Inference& inference);
// kByColumn for None.
int64_t BlockSizeIn(const Call& call);

// The tensors of quantised weights, among a call's inputs.
struct QuantizedOperands {
  static QuantizedOperands Of(const Call& call);

  // Checks all of the call's QuantizationParams, for rows of `depth` weights,
  // or by default as many as the codes hold. Returns that depth.
  static absl::StatusOr<Dim> Check(const Call& call, std::optional<Dim> depth,
                                   Inference& inference);

  kernel::quantized::Tensors Locate(const Launch& launch) const;

  Operand codes;
  Operand scales;
  std::optional<Operand> zeros;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZATION_H_
