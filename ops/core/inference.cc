#include "ops/core/inference.h"

#include <algorithm>
#include <utility>

#include "ops/core/definition.h"
#include "shape/form_limits.h"

namespace sj {
namespace {

// Each slice can double a size's form.
constexpr FormLimits kInferredForm = {.functions = 4096, .depth = 128};

}  // namespace

absl::StatusOr<Inferred> Inference::Run(const Call& call) {
  if (!call.op().infer) return InferByDefinition(call);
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
  // The dims are multiplied out, so their terms multiply too.
  constexpr size_t kMaxTerms = 1 << 17;
  size_t terms = 1;
  for (const Dim& dim : type.shape) {
    if (!IsWithin(dim, kInferredForm)) {
      return Error(kValueError, call_.op().name,
                   ": a size of the result would nest more than ",
                   kInferredForm.functions, " functions, or more than ",
                   kInferredForm.depth, " deep");
    }
    terms *=
        std::max<size_t>(dim.terms().size() + (dim.offset() != 0 ? 1 : 0), 1);
    if (terms <= kMaxTerms) continue;
    return Refuse(kValueError, "the result's size would have more than ",
                  kMaxTerms, " terms");
  }
  // An input has been checked already, and so vouches for what is no larger.
  const auto covers = [&type](const Operand& input) {
    return SizeOf(input.type.dtype) >= SizeOf(type.dtype) &&
           std::ranges::equal(input.type.shape, type.shape,
                              [](const Dim& a, const Dim& b) {
                                return std::is_eq(CompareForms(a, b));
                              });
  };
  if (std::ranges::none_of(call_.inputs(), covers)) {
    SJ_RETURN_IF_ERROR(Require(Fits(type.NominalBytes()), "the result ", type,
                               " must be smaller than 2^63 bytes"));
  }
  type.weak = false;
  result_.outputs.push_back(std::move(type));
  return absl::OkStatus();
}

absl::Status Inference::AddWeakOutput(DType dtype) {
  result_.outputs.push_back({.dtype = dtype, .weak = true});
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
