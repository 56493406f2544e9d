#include "graph/passes/recognize/heads.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shape/broadcast.h"

namespace sj {
namespace {

bool HasSameMatrices(const Shape& a, const Shape& b) {
  return a.size() >= 2 && b.size() >= 2 &&
         IsProvedSame(Shape(a.end() - 2, a.end()), Shape(b.end() - 2, b.end()));
}

bool TransposesMatrices(const Term& term) {
  const Node* const node = term.From("transpose");
  if (node == nullptr) return false;
  std::vector<int64_t> order = PermutationOf(*node);
  std::swap(order[order.size() - 2], order.back());
  return std::ranges::is_sorted(order);
}

// How many times in a row the term shows each matrix of an expand's input. 1 if
// it does anything else.
int64_t RepeatsOf(const Term& term) {
  const Term input = term.Argument("expand");
  const int rank = term.type().rank();
  if (!input.is_value() || rank < 3) return 1;
  Shape once = term.type().shape;
  const Dim repeats = std::exchange(once[rank - 3], 1);
  return IsProvedSame(PaddedTo(rank, input.type().shape), once)
             ? std::max<int64_t>(repeats.constant().value_or(1), 1)
             : 1;
}

}  // namespace

Heads Heads::Of(const Term& term, bool transposed, bool takes_scale) {
  Heads heads = {.shape = PaddedTo(4, term.type().shape),
                 .source = term,
                 .transposed = transposed};
  if (transposed) std::swap(heads.shape[2], heads.shape[3]);
  while (true) {
    Term& source = heads.source;
    const Term reshaped = source.Argument("reshape");
    if (const auto [inner, factor] = Unscaled(source);
        takes_scale && inner != source) {
      heads.scale *= factor;
      source = inner;
    } else if (reshaped.is_value() &&
               HasSameMatrices(reshaped.type().shape, source.type().shape)) {
      source = reshaped;
    } else if (TransposesMatrices(source)) {
      heads.transposed = !heads.transposed;
      source = source.Argument("transpose");
    } else {
      break;
    }
  }
  const int64_t repeats = RepeatsOf(heads.source);
  if (heads.shape[1].constant().value_or(1) % repeats == 0) {
    heads.repeats = repeats;
  }
  return heads;
}

Drafted Heads::Build(Draft& draft, bool grouped) const {
  const bool shrinks = grouped && repeats > 1;
  Drafted value = draft[shrinks ? source.Argument("expand") : source];
  Shape result = shape;
  if (shrinks) result[1] = FloorDiv(shape[1], repeats);
  if (!transposed) return draft.Reshape(value, result);
  std::swap(result[2], result[3]);
  return draft.SwapDims(draft.Reshape(value, result), 2);
}

}  // namespace sj
