#include "shape/guard.h"

namespace sj {

std::string Message::Render(const Bindings& bindings) const {
  std::string text;
  for (const auto& piece : pieces_) {
    if (const auto* dim = std::get_if<Dim>(&piece)) {
      text += dim->Bind(bindings).ToString();
    } else if (const auto* type = std::get_if<TensorType>(&piece)) {
      TensorType bound = *type;
      for (Dim& size : bound.shape) size = size.Bind(bindings);
      text += bound.ToString();
    } else {
      text += std::get<std::string>(piece);
    }
  }
  return text;
}

std::string Subject::Explain(const Message& rule,
                             const Bindings& bindings) const {
  const std::string details = operands.Render(bindings);
  return absl::StrCat(name, ": ", rule.Render(bindings),
                      details.empty() ? "" : "; ", details);
}

absl::Status Guard::Failure(const Bindings& bindings) const {
  return Error(kShapeError, subject->Explain(rule, bindings));
}

bool Guard::IsOverflowCheck() const {
  return condition.undecided().front().kind == Comparison::Kind::kFits;
}

std::string Guard::ToString() const {
  return absl::StrCat(subject->name, ": ", rule.Render());
}

absl::Status Rules::Add(Guard guard) {
  if (guard.condition.truth() == Truth::kFalse) return guard.Failure({});
  guards_.push_back(std::move(guard));
  return absl::OkStatus();
}

}  // namespace sj
