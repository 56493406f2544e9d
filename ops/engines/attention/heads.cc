#include "ops/engines/attention/heads.h"

#include <array>

#include "shape/broadcast.h"

namespace sj {

absl::Status RequireHeads(const Call& call, const Inference& inference,
                          absl::string_view name, absl::string_view layout) {
  if (call.Tensor(name).type.rank() == kHeadsRank) return absl::OkStatus();
  return inference.Refuse(kShapeError, name, " must have 4 dims, ", layout);
}

absl::Status RequireSameDim(const Call& call, Inference& inference, int dim,
                            absl::string_view name, absl::string_view other) {
  const Dim& size = call.Tensor(name).type.shape[dim];
  const Dim& wanted = call.Tensor(other).type.shape[dim];
  return inference.Require(Eq(size, wanted), name, " dim ", dim, " (", size,
                           ") must equal that of ", other, " (", wanted, ")");
}

absl::Status RequireOnePerSequence(const Call& call, Inference& inference,
                                   absl::string_view name,
                                   const Dim& sequences) {
  if (!call.Has(name)) return absl::OkStatus();
  SJ_ASSIGN_OR_RETURN(const Operand operand,
                      call.TensorOrScalar(name, DType::kI64));
  const Shape& shape = operand.type.shape;
  if (shape.empty()) return absl::OkStatus();
  if (shape.size() > 1) {
    return inference.Refuse(kShapeError, name, " must have at most 1 dim");
  }
  return inference.Require(ExpandsTo(shape[0], sequences), name, " dim 0 (",
                           shape[0], ") must be 1 or the number of sequences (",
                           sequences, ")");
}

Operand PositionsOperand(const Call& call, absl::string_view name) {
  if (!call.Has(name)) return {.type = {.dtype = DType::kI64}};
  return call.TensorOrScalar(name, DType::kI64).value();
}

kernel::Heads HeadsOf(const TensorView& view) {
  // An empty tensor's data may be null, to which nothing may be added.
  if (view.count == 0) return {};
  std::array<int64_t, kHeadsRank> strides = {};
  int64_t dense = 1;
  for (int d = view.rank - 1; d >= 0; --d) {
    if (view.sizes[d] == 1) continue;
    strides[kHeadsRank - view.rank + d] =
        view.contiguous() ? dense : view.strides[d];
    dense *= view.sizes[d];
  }
  return {view.data, strides[kSequenceDim], strides[kHeadDim],
          strides[kTokenDim], strides[kElementDim]};
}

kernel::Positions PositionsOf(const Launch& launch, const Operand& operand) {
  const TensorView& view = launch[operand];
  const kernel::Heads layout = HeadsOf(view);
  return {.data = layout.data,
          .scalar = static_cast<int64_t>(operand.scalar),
          .sequence_stride = view.rank == 2 ? layout.pitch : layout.step,
          .token_stride = view.rank == 2 ? layout.step : 0,
          .is_i32 = operand.type.dtype == DType::kI32};
}

absl::Status CheckPositions(Launch& launch, const kernel::Positions& positions,
                            int64_t sequences, int64_t last) {
  if (launch.device().target.is_gpu()) return absl::OkStatus();
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    const int64_t value = positions.At(sequence);
    if (value < 0 || value > last) return FaultError(launch, value, last);
  }
  return absl::OkStatus();
}

absl::Status FaultError(Launch& launch, int64_t value, int64_t limit) {
  return ToStatus(kernel::Fault{launch.fault_sink().source, value, limit});
}

}  // namespace sj
