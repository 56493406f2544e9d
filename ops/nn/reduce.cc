// sum, mean and max.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/rows/rows.h"

namespace sj {
namespace {

// `dim` has been checked. A 0-d tensor accepts 0 and -1, and has neither.
DimSet ReducedDims(const Call& call) {
  const int rank = call.Tensor("input").type.rank();
  const DimSet all = (1U << rank) - 1;
  if (!call.Has("dim") || rank == 0) return all;
  DimSet dims;
  for (const int64_t dim : call.Ints("dim")) dims.set(WrapAxis(dim, rank));
  return dims;
}

absl::Status CheckDims(const Call& call, const Inference& inference) {
  if (!call.Has("dim")) return absl::OkStatus();
  const int rank = std::max(call.Tensor("input").type.rank(), 1);
  DimSet seen;
  for (const int64_t dim : call.Ints("dim")) {
    if (dim < -rank || dim >= rank) {
      return inference.Refuse(kIndexError, "dim (", dim, ") must be from ",
                              -rank, " to ", rank - 1);
    }
    const int wrapped = WrapAxis(dim, rank);
    if (seen[wrapped]) {
      return inference.Refuse(kValueError, "dim names dim ", wrapped, " twice");
    }
    seen.set(wrapped);
  }
  return absl::OkStatus();
}

enum class Reduction : uint8_t { kSum, kMean, kMax };

absl::Status Infer(Reduction reduction, const Call& call,
                   Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckDims(call, inference));
  const TensorType& input = call.Tensor("input").type;
  const DimSet dims = ReducedDims(call);
  const bool widens =
      reduction == Reduction::kSum && KindOf(input.dtype) != DTypeKind::kFloat;
  TensorType result = {.dtype = widens ? DType::kI64 : input.dtype};
  for (int d = 0; d < input.rank(); ++d) {
    if (!dims[d]) {
      result.shape.push_back(input.shape[d]);
      continue;
    }
    if (call.Bool("keepdim")) result.shape.emplace_back(1);
    if (reduction != Reduction::kMax) continue;
    SJ_RETURN_IF_ERROR(inference.Require(Le(1, input.shape[d]), "input dim ", d,
                                         " is reduced, and must not be empty"));
  }
  return inference.AddOutput(std::move(result));
}

DType TotalDType(Reduction reduction, DType dtype, const Target& target) {
  if (KindOf(dtype) == DTypeKind::kFloat) return WideFloat(dtype);
  if (reduction != Reduction::kMax) return DType::kI64;
  // GPUs exchange nothing narrower than i32 between threads.
  if (target.is_gpu()) return Promote(dtype, DType::kI32);
  return dtype == DType::kBool ? DType::kU8 : dtype;
}

// Adds what the three have in common to `op`.
Op Complete(Reduction reduction, const std::string& method, DTypeSet dtypes,
            Op op) {
  using Kind = Param::Kind;
  op.params = {{.name = "input", .kind = Kind::kTensor, .dtypes = dtypes},
               {.name = "dim",
                .kind = Kind::kInts,
                .fallback = None(),
                .doc = "The dims to reduce; by default, all."},
               {.name = "keepdim",
                .kind = Kind::kBool,
                .fallback = false,
                .doc = "Keeps those dims, with a size of 1."}};
  op.result.insert(0, "The shape of input, without the reduced dims. ");
  op.errors.insert(0, "A dim that is named twice is a value error.");
  op.infer = [=](const Call& call, Inference& inference) {
    return Infer(reduction, call, inference);
  };
  op.lower = [=](const Call& call, Lowering& lowering) {
    const Operand& input = call.Tensor("input");
    return LowerReduction({.method = method,
                           .input = input,
                           .dims = ReducedDims(call),
                           .total_dtype = TotalDType(
                               reduction, input.type.dtype, lowering.target())},
                          lowering);
  };
  op.takes_prologue = op.takes_epilogue = true;
  return op;
}

std::vector<Op> Define() {
  return {
      Complete(Reduction::kSum, "RowSum", kAllDTypes,
               {.name = "sum",
                .summary = "Adds up input along some dims. The sum of no "
                           "elements is 0.",
                .result = "Floats keep their dtype. The rest give i64, which "
                          "wraps.",
                .example = {{"i32:[[1,2,3],[4,5,6]]", "dim=1"}, "i64:[6,15]"}}),
      Complete(Reduction::kMean, "RowMean", kFloatDTypes,
               {.name = "mean",
                .summary = "Averages input along some dims. The mean of no "
                           "elements is NaN. That of finite ones is finite, "
                           "even if their sum is not.",
                .result = "The dtype of input.",
                .example = {{"f32:[[1,2],[4,7]]", "dim=0"}, "f32:[2.5,4.5]"}}),
      Complete(Reduction::kMax, "RowMax", kAllDTypes,
               {.name = "max",
                .summary = "The largest element of input along some dims, as "
                           "torch.amax gives it. NaN propagates.",
                .result = "The dtype of input.",
                .errors = " A reduced dim of size 0 is a shape error.",
                .example = {{"i32:[[1,9],[4,7]]", "dim=-1", "keepdim=true"},
                            "i32:[[9],[7]]"}})};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
