#ifndef SHAPEJIT_GRAPH_PASSES_RECOGNIZE_DRAFT_H_
#define SHAPEJIT_GRAPH_PASSES_RECOGNIZE_DRAFT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"

namespace sj {

// A value of the program that is being built, or nothing.
using Drafted = std::optional<ValueId>;

// Tries out replacements. A call that its operator refuses gives nothing, and
// so does a call on nothing, so a pattern need not repeat an operator's rules.
//
// What a failed try has added is dead, and is dropped unless it may report bad
// data. So only steps that cannot fail may follow such a call. The guards of a
// new call must follow from those of the source, or a good run would fail.
class Draft {
 public:
  // `uses` are those of the rewriter's source.
  Draft(const Uses& uses, Rewriter& rewriter)
      : uses_(uses), rewriter_(rewriter) {}

  const Uses& uses() const { return uses_; }
  // What stands for one of the source's values.
  Drafted operator[](ValueId source_value) const {
    return rewriter_[source_value];
  }
  Drafted operator[](const Term& term) const {
    return term.is_value() ? (*this)[term.value()] : std::nullopt;
  }
  // Whether it has the term's type.
  bool Fits(Drafted value, const Term& term) const;

  // The tensors are positional.
  Drafted Add(absl::string_view op_name, absl::Span<const Drafted> tensors,
              std::vector<NamedArgument> attributes = {});
  // The same call on other tensors.
  Drafted Repeat(const Call& call, absl::Span<const Drafted> tensors);

  // These add nothing if there is nothing to change.
  Drafted Reshape(Drafted value, const Shape& shape);
  Drafted Expand(Drafted value, const Shape& shape);
  Drafted Cast(Drafted value, DType dtype);
  // Exchanges the dims `dim` and `dim + 1`. A negative one counts from the end.
  Drafted SwapDims(Drafted value, int dim);

 private:
  const TensorType& TypeOf(ValueId value) const {
    return rewriter_.program().type(value);
  }
  Drafted AddCall(const Op& op, absl::Span<const NamedArgument> arguments,
                  absl::Span<const Drafted> tensors);

  const Uses& uses_;
  Rewriter& rewriter_;
};

// The shape with leading dims of 1, as broadcasting would read it. It has at
// most `rank` dims.
Shape PaddedTo(int rank, Shape shape);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PASSES_RECOGNIZE_DRAFT_H_
