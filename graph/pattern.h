// For looking back from a value at how it is computed.

#ifndef SHAPEJIT_GRAPH_PATTERN_H_
#define SHAPEJIT_GRAPH_PATTERN_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "graph/program.h"

namespace sj {

// One of a program's values, a scalar, or nothing. Whatever is asked of the
// wrong kind gives false or nothing, so a pattern needs no checks on the way.
class Term {
 public:
  Term() = default;
  Term(const Program& program, ValueId value)
      : program_(&program), value_(value) {}

  bool is_value() const { return program_ != nullptr; }
  ValueId value() const { return value_; }
  const TensorType& type() const { return program_->type(value_); }
  std::optional<double> number() const { return number_; }
  bool is_invariant() const { return program_->is_invariant(value_); }

  // The node that computes it, or null.
  const Node* producer() const;
  // One of the tensors that that node reads.
  Term Input(size_t index) const { return Other(producer()->inputs[index]); }
  // Another value of the same program.
  Term Other(ValueId value) const { return {*program_, value}; }

  // The node that computes it, if that calls this operator.
  const Node* From(absl::string_view op_name) const;
  // What that node was given for the parameter at `position`.
  Term Argument(absl::string_view op_name, int position = 0) const;
  // That node's first two arguments, in both orders.
  std::vector<std::pair<Term, Term>> BothWays(absl::string_view op_name) const;
  // The other argument of a node that has the scalar `number` on either side.
  // The tolerance is relative.
  Term Beside(absl::string_view op_name, double number,
              double tolerance = 0) const;

  // Only values are equal.
  friend bool operator==(const Term& a, const Term& b) {
    return a.is_value() && b.is_value() && a.value_ == b.value_;
  }

 private:
  const Program* program_ = nullptr;
  ValueId value_ = 0;
  std::optional<double> number_;
};

// a and b, for a / b that is not rounded.
Term Dividend(const Term& term);
Term Divisor(const Term& term);
// x, for x to that power.
Term BaseOf(const Term& term, double exponent);
bool IsSquareOf(const Term& term, const Term& x);
// x and c, for x * c or x / (1 / c) with a scalar c. Otherwise the term and 1.
std::pair<Term, double> Unscaled(const Term& term);

// `dim` may count from the end.
inline bool IsLastDim(int64_t dim, const Term& term) {
  return dim == -1 || dim == term.type().rank() - 1;
}

// The matrix that `value` is the transpose of, if it is one.
std::optional<ValueId> Untransposed(const Program& program, ValueId value);

// For each dim of the result of a call of transpose, that of its input.
std::vector<int64_t> PermutationOf(const Node& transpose);

// The input of a cast that loses nothing and gives wider elements, if `value`
// is the result of one.
std::optional<ValueId> Unwidened(const Program& program, ValueId value);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PATTERN_H_
