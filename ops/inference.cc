#include "ops/inference.h"

#include <utility>

namespace sj {

absl::StatusOr<Inferred> Inference::Run(const Call& call) {
  Inference inference(call);
  SJ_RETURN_IF_ERROR(call.op().infer(call, inference));
  Inferred result = std::move(inference.result_);
  result.guards = std::move(inference).TakeGuards();
  return result;
}

absl::Status Inference::AddOutput(TensorType type) {
  if (type.rank() > kMaxRank) {
    return Refuse(kShapeError, "the result would have ", type.rank(),
                  " dims, and the limit is ", kMaxRank);
  }
  SJ_RETURN_IF_ERROR(Require(Fits(type.NominalBytes()), "the result ", type,
                             " must be smaller than 2^63 bytes"));
  result_.outputs.push_back(std::move(type));
  return absl::OkStatus();
}

Dim Inference::MeasuredSize(Range bounds) {
  return result_.measured.emplace(Dim::Symbol("", bounds));
}

absl::StatusOr<int> Inference::Axis(absl::string_view name, int rank) const {
  const int64_t axis = call_.Int(name);
  if (axis < -rank || axis >= rank) {
    return Refuse(kIndexError, name, " (", axis, ") must be from ", -rank,
                  " to ", rank - 1);
  }
  return WrapAxis(axis, rank);
}

}  // namespace sj
