#include "plan/frame.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"

namespace sj {
namespace {

// Null unless the tensor can be a size.
const int64_t* ElementOf(const TensorView& view) {
  const bool fits =
      view.rank == 0 && view.dtype == DType::kI64 && view.IsAligned();
  return fits ? reinterpret_cast<const int64_t*>(view.data) : nullptr;
}

}  // namespace

absl::Status Frame::BindInputs(const TensorView* inputs) {
  const absl::Span<int64_t> slots = absl::MakeSpan(slots_);
  schedule_.tape.Reset(slots);
  for (const auto& [input, dim, slot, range, divisor] : schedule_.symbols) {
    const TensorView& view = inputs[input];
    const int64_t* const size = dim == Schedule::SymbolSource::kElement
                                    ? ElementOf(view)
                                : dim < view.rank ? &view.sizes[dim]
                                                  : nullptr;
    if (size == nullptr || !range.Contains(*size) ||
        (divisor != 1 && *size % divisor != 0)) {
      return Mismatch(schedule_.inputs[input], view);
    }
    slots[slot] = *size;
  }
  schedule_.tape.Evaluate(slots);
  for (const Schedule::Input& input : schedule_.inputs) {
    const TensorView& view = *inputs++;
    if (!input.size) {
      SJ_RETURN_IF_ERROR(Match(input, view));
    } else if (const int64_t* size = ElementOf(view);
               size == nullptr || *size != slots[input.size_slot]) {
      return Mismatch(input, view);
    }
  }
  return CheckGuards(schedule_.stages.front());
}

absl::Status Frame::BindMeasured(Tape::Slot slot, int64_t value,
                                 const Schedule::Stage& stage) {
  slots_[slot] = value;
  schedule_.tape.Evaluate(absl::MakeSpan(slots_));
  return CheckGuards(stage);
}

absl::Status Frame::Match(const Schedule::Tensor& tensor,
                          const TensorView& view) const {
  bool same =
      view.dtype == tensor.type.dtype && view.rank == tensor.type.rank();
  for (int d = 0; same && d < view.rank; ++d) {
    same = view.sizes[d] == (*this)[tensor.shape + d];
  }
  return same ? absl::OkStatus() : Mismatch(tensor, view);
}

absl::Status Frame::CheckGuards(const Schedule::Stage& stage) const {
  for (const auto& [holds, guard] : stage.checks) {
    if ((*this)[holds] == 0) [[unlikely]] {
      return guard.Failure(bindings());
    }
  }
  return absl::OkStatus();
}

[[gnu::cold, gnu::noinline]] absl::Status Frame::Mismatch(
    const Schedule::Input& input, const TensorView& view) const {
  if (!input.size) {
    return Mismatch(static_cast<const Schedule::Tensor&>(input), view);
  }
  const int64_t* const size = ElementOf(view);
  if (size == nullptr) {
    return Error(kTypeError, input.name,
                 " is a size, so it must be an i64[] with data, not ",
                 view.Type().ToString(),
                 view.data == nullptr ? " with none" : "");
  }
  const int64_t bound = (*this)[input.size_slot];
  return Error(kShapeError, input.name, " is ", *size, " but must be ",
               bound != kOverflow
                   ? absl::StrCat(bound, ", as an earlier input says")
               : *size < 0 ? "0 or more"
                           : Declaration(*input.size->symbol()));
}

[[gnu::cold, gnu::noinline]] absl::Status Frame::Mismatch(
    const Schedule::Tensor& tensor, const TensorView& view) const {
  const std::string declared = tensor.type.ToString();
  const std::string bound = Message(tensor.type).Render(bindings());
  const bool named = declared != bound &&
                     std::ranges::any_of(declared.substr(declared.find('[')),
                                         absl::ascii_isalpha);
  return Error(view.dtype == tensor.type.dtype ? kShapeError : kTypeError,
               tensor.name, " is ", view.Type().ToString(), " but must be ",
               named ? declared + ", here " : "", bound);
}

}  // namespace sj
