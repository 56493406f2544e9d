// Rules on shapes: refused now if false, checked at run time if unknown.

#ifndef SHAPEJIT_SHAPE_GUARD_H_
#define SHAPEJIT_SHAPE_GUARD_H_

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shape/condition.h"
#include "shape/dim.h"
#include "shape/tensor_type.h"

namespace sj {

// Text with dims and types in it. It reads the same at inference and at run
// time, except that by then the dims have values.
class Message {
 public:
  template <typename... Pieces>
  explicit Message(const Pieces&... pieces) {
    (Append(pieces), ...);
  }

  void Append(const absl::AlphaNum& text) {
    pieces_.emplace_back(std::string(text.Piece()));
  }
  template <typename T>
    requires std::same_as<T, Dim> || std::same_as<T, TensorType>
  void Append(const T& piece) {
    pieces_.emplace_back(piece);
  }

  std::string Render(const Bindings& bindings = {}) const;

 private:
  std::vector<std::variant<std::string, Dim, TensorType>> pieces_;
};

// What a set of rules is about. Each of their messages reads
// "<name>: <rule>; <operands>".
struct Subject {
  std::string name;
  Message operands;

  std::string Explain(const Message& rule, const Bindings& bindings = {}) const;
};

struct Guard {
  Condition condition;
  Message rule;
  std::shared_ptr<const Subject> subject;

  // The error for sizes that break the rule.
  absl::Status Failure(const Bindings& bindings) const;

  // Whether this only keeps a size from overflowing. Such guards go without
  // saying, and are left out of what users are shown.
  bool IsOverflowCheck() const;

  // As in "op: indices dim 0 (5) must not exceed values dim 0 (n)".
  std::string ToString() const;
};

// Collects the rules of one subject.
class Rules {
 public:
  explicit Rules(Subject subject)
      : subject_(std::make_shared<const Subject>(std::move(subject))) {}

  // A false condition is an error, an unknown one becomes a guard, and a true
  // one costs nothing. `rule` says what must hold, in the pieces of a Message.
  template <typename... Pieces>
  absl::Status Require(Condition condition, const Pieces&... rule) {
    if (condition.IsProved()) return absl::OkStatus();
    return Add({std::move(condition), Message(rule...), subject_});
  }

  // An error about the subject that does not depend on any size.
  template <typename... Pieces>
  absl::Status Refuse(absl::StatusCode kind, const Pieces&... rule) const {
    return Error(kind, subject_->Explain(Message(rule...)));
  }

  std::vector<Guard> TakeGuards() && { return std::move(guards_); }

 private:
  absl::Status Add(Guard guard);

  std::shared_ptr<const Subject> subject_;
  std::vector<Guard> guards_;
};

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_GUARD_H_
