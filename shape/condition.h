// Comparisons of dims, which are true, false or unknown.

#ifndef SHAPEJIT_SHAPE_CONDITION_H_
#define SHAPEJIT_SHAPE_CONDITION_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "shape/dim.h"

namespace sj {

// kTrue and kFalse hold for every binding under which no size overflows.
enum class Truth : uint8_t { kFalse, kUnknown, kTrue };

struct Comparison {
  enum class Kind : uint8_t {
    kEqual,
    kLessEqual,
    kFits,  // Computing `left` does not overflow. `right` is unused.
  };

  Kind kind;
  Dim left;
  Dim right;
};

// One comparison, or several of which one must hold. It is judged when it is
// made, from its own dims alone, and does not convert to bool.
class Condition {
 public:
  explicit Condition(Comparison comparison);

  Truth truth() const { return truth_; }
  bool IsProved() const { return truth_ == Truth::kTrue; }

  // If the truth is unknown: the comparisons of which one would have to hold.
  absl::Span<const Comparison> undecided() const { return undecided_; }

  // Judged again, with the bound symbols replaced by their values.
  Condition Bind(const Bindings& bindings) const;

  friend Condition operator|(Condition a, const Condition& b);

 private:
  explicit Condition(Truth truth) : truth_(truth) {}

  Truth truth_;
  std::vector<Comparison> undecided_;
};

inline Condition Eq(const Dim& a, const Dim& b) {
  return Condition({Comparison::Kind::kEqual, a, b});
}
inline Condition Le(const Dim& a, const Dim& b) {
  return Condition({Comparison::Kind::kLessEqual, a, b});
}
inline Condition Lt(const Dim& a, const Dim& b) { return Le(a + 1, b); }
inline Condition Ne(const Dim& a, const Dim& b) { return Lt(a, b) | Lt(b, a); }
inline Condition Fits(const Dim& dim) {
  return Condition({Comparison::Kind::kFits, dim, 0});
}

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_CONDITION_H_
