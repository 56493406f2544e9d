#include "plan/frame.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"

namespace sj {

void Frame::BindNothing() {
  schedule_.tape.Reset(absl::MakeSpan(slots_));
  schedule_.tape.Evaluate(absl::MakeSpan(slots_));
}

absl::Status Frame::BindInputs(const TensorView* inputs) {
  const absl::Span<int64_t> slots = absl::MakeSpan(slots_);
  schedule_.tape.Reset(slots);
  for (const auto& [input, dim, slot, range, divisor] : schedule_.symbols) {
    const TensorView& view = inputs[input];
    if (dim >= view.rank || !range.Contains(view.sizes[dim]) ||
        (divisor != 1 && view.sizes[dim] % divisor != 0)) {
      return Mismatch(schedule_.inputs[input], view);
    }
    slots[slot] = view.sizes[dim];
  }
  schedule_.tape.Evaluate(slots);
  for (const Schedule::Input& input : schedule_.inputs) {
    SJ_RETURN_IF_ERROR(Match(input, *inputs++));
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
