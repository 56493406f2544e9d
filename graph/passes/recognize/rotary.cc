// Rotary embedding, which turns pairs (a, b) of a head's elements. A pair is
// one element of each half, or two neighbours. It is spelt in two ways:
//
//     x * cos + join(-b, a) * sin                  with tables as wide as x
//     join(a * cos - b * sin, b * cos + a * sin)   with tables half as wide

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "graph/passes/recognize/families.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// How far back a proof about a table looks.
constexpr int kMaxTableSteps = 10;

struct Pairing {
  int64_t count;  // Of pairs in a row.
  bool interleaved;
};

// The first and the second elements of all pairs.
struct Members {
  Term first;
  Term second;
  Pairing pairing;
};

struct Rotation {
  Term input;
  Term cos;
  Term sin;
  Pairing pairing;
};

// The size of a dim, which counts from the end. 0 if it is not fixed.
int64_t FixedSize(const Term& term, int from_end = 1) {
  if (!term.is_value() || term.type().rank() < from_end) return 0;
  return term.type().shape.end()[-from_end].constant().value_or(0);
}

// It has the same elements in the same order.
Term PastReshape(const Term& term) {
  return term.From("reshape") != nullptr ? term.Argument("reshape") : term;
}

// What a concat of two tensors along the last dim joins.
std::pair<Term, Term> JoinedByRow(const Term& term) {
  const Node* const concat = term.From("concat");
  if (concat == nullptr || concat->inputs.size() != 2 ||
      !IsLastDim(concat->call().Int("dim"), term)) {
    return {};
  }
  return {term.Input(0), term.Input(1)};
}

std::optional<Members> MembersOf(const Term& term) {
  const int64_t count = FixedSize(term) / 2;
  if (count == 0 || FixedSize(term) % 2 != 0) return std::nullopt;
  const Term joined = PastReshape(term);
  const auto [first, second] = JoinedByRow(joined);
  const int64_t width = FixedSize(first);
  const bool interleaved = width == 1 && FixedSize(joined, 2) == count;
  if ((width != count && !interleaved) ||
      !IsProvedSame(first.type(), second.type())) {
    return std::nullopt;
  }
  return Members{first, second, {count, interleaved}};
}

// x, if the term is `count` elements of each of its rows, from `first` on.
Term SlicedByRow(const Term& term, int64_t first, int64_t count, int64_t step) {
  const Node* const slice = term.From("slice");
  if (slice == nullptr || FixedSize(term) != count ||
      !IsLastDim(slice->call().Int("dim"), term) ||
      slice->call().Int("step") != step) {
    return {};
  }
  const IndexMap map =
      slice->op().index_map(slice->call(), term.type()).value();
  return map.first.steps.constant() == first ? term.Argument("slice") : Term();
}

// x, if the term has that member of each of its pairs, in their order.
Term SourceOfMember(const Term& term, int member, const Pairing& pairing) {
  const auto [count, interleaved] = pairing;
  const Term slice = PastReshape(term);
  Term x = interleaved ? SlicedByRow(slice, member, count, 2)
                       : SlicedByRow(slice, member * count, count, 1);
  if (interleaved && !x.is_value()) {
    const Term pairs = SlicedByRow(slice, member, 1, 1);
    if (FixedSize(pairs) == 2) x = pairs.Argument("reshape");
  }
  return FixedSize(x) == 2 * count ? x : Term();
}

// Whether the term is reshape(expand(x)) in a way that repeats each member.
bool IsRepeatedForPairs(const Term& term, const Pairing& pairing) {
  const Term repeated = term.Argument("reshape");
  const int twice = pairing.interleaved ? 1 : 2;
  return FixedSize(repeated, twice) == 2 &&
         FixedSize(repeated, 3 - twice) == pairing.count &&
         FixedSize(repeated.Argument("expand"), twice) == 1;
}

// Whether each row of the result is a row of the first input.
bool MovesWholeRows(const Term& term) {
  const Node& node = *term.producer();
  const std::string& name = node.op().name;
  if (name == "transpose") return IsLastDim(PermutationOf(node).back(), term);
  if (name == "slice") return !IsLastDim(node.call().Int("dim"), term);
  if (name == "gather") {
    return !IsLastDim(node.call().Int("axis"), term.Argument(name));
  }
  return (name == "reshape" || name == "expand") &&
         FixedSize(term.Argument(name)) == FixedSize(term);
}

// Whether the two members of each pair are proved equal. A constant has no such
// proof, since no pass reads its data.
bool HasEqualMembers(const Term& term, const Pairing& pairing,
                     int steps = kMaxTableSteps) {
  if (term.type().rank() == 0 || FixedSize(term) == 1) return true;
  const Node* const node = term.producer();
  if (node == nullptr || steps == 0 || FixedSize(term) != 2 * pairing.count) {
    return false;
  }
  if (const std::optional<Members> members = MembersOf(term)) {
    return members->first == members->second &&
           members->pairing.interleaved == pairing.interleaved;
  }
  if (IsRepeatedForPairs(term, pairing)) return true;
  if (MovesWholeRows(term)) {
    return HasEqualMembers(term.Argument(node->op().name), pairing, steps - 1);
  }
  if (!node->op().element) return false;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    if (!HasEqualMembers(term.Input(i), pairing, steps - 1)) return false;
  }
  return true;
}

// The other factor, if the term is a product of x with a tensor.
Term FactorBeside(const Term& term, const Term& x) {
  for (const auto& [factor, other] : term.BothWays("mul")) {
    if (factor == x) return other;
  }
  return {};
}

std::optional<Rotation> RotationByWideTables(const Term& term) {
  for (const auto& [straight, crossed] : term.BothWays("add")) {
    for (const auto& [turned, sin] : crossed.BothWays("mul")) {
      const std::optional<Members> members = MembersOf(turned);
      if (!members) continue;
      const auto& [minus_b, a, pairing] = *members;
      const Term x = SourceOfMember(a, 0, pairing);
      const Term cos = FactorBeside(straight, x);
      if (SourceOfMember(PastReshape(minus_b).Argument("neg"), 1, pairing) ==
              x &&
          IsProvedSame(turned.type(), x.type()) &&
          FixedSize(cos) == FixedSize(x) && FixedSize(sin) == FixedSize(x) &&
          HasEqualMembers(cos, pairing) && HasEqualMembers(sin, pairing)) {
        return Rotation{x, cos, sin, pairing};
      }
    }
  }
  return std::nullopt;
}

std::optional<Rotation> RotationByNarrowTables(const Term& term) {
  const std::optional<Members> members = MembersOf(term);
  if (!members) return std::nullopt;
  const Pairing& pairing = members->pairing;
  const Term difference = PastReshape(members->first);
  const Term sum = PastReshape(members->second);
  Shape half = term.type().shape;
  half.back() = pairing.count;
  for (const auto& [a, cos] : difference.Argument("sub", 0).BothWays("mul")) {
    for (const auto& [b, sin] : difference.Argument("sub", 1).BothWays("mul")) {
      const Term x = SourceOfMember(a, 0, pairing);
      // With these shapes, the tables meet a and b as they would meet x.
      if (SourceOfMember(b, 1, pairing) != x ||
          !IsProvedSame(x.type().shape, term.type().shape) ||
          !IsProvedSame(a.type().shape, half) ||
          !IsProvedSame(b.type().shape, half) ||
          FixedSize(cos) != pairing.count || FixedSize(sin) != pairing.count) {
        continue;
      }
      for (const auto& [b_cos, a_sin] : sum.BothWays("add")) {
        if (FactorBeside(b_cos, b) == cos && FactorBeside(a_sin, a) == sin) {
          return Rotation{x, cos, sin, pairing};
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<Rotation> WholeRotationOf(const Term& term) {
  std::optional<Rotation> rotation = RotationByWideTables(term);
  return rotation ? rotation : RotationByNarrowTables(term);
}

// The start of each head, turned, and then the rest of it.
std::optional<Rotation> PartialRotationOf(const Term& term) {
  const auto [start, rest] = JoinedByRow(term);
  std::optional<Rotation> rotation = WholeRotationOf(start);
  if (!rotation) return std::nullopt;
  const int64_t width = 2 * rotation->pairing.count;
  const Term x = SlicedByRow(rotation->input, 0, width, 1);
  if (SlicedByRow(rest, width, FixedSize(x) - width, 1) != x) {
    return std::nullopt;
  }
  rotation->input = x;
  return rotation;
}

// Which of the middle dims of [batch, heads, tokens, width] or [batch, tokens,
// heads, width] both tables are the same along.
std::optional<int> HeadDimOf(const Rotation& rotation) {
  for (const int dim : {1, 2}) {
    if (PaddedTo(4, rotation.cos.type().shape)[dim].constant() == 1 &&
        PaddedTo(4, rotation.sin.type().shape)[dim].constant() == 1) {
      return dim;
    }
  }
  return std::nullopt;
}

}  // namespace

Drafted RecognizeRotary(const Term& term, Draft& draft) {
  std::optional<Rotation> rotation = PartialRotationOf(term);
  if (!rotation) {
    // The reader is replaced, and would leave this call behind for its checks.
    const Node* const reader = draft.uses().SoleReader(term.value());
    if (reader != nullptr && PartialRotationOf(term.Other(reader->result()))) {
      return std::nullopt;
    }
    rotation = WholeRotationOf(term);
  }
  if (!rotation || rotation->input.type().dtype != term.type().dtype ||
      std::max({term.type().rank(), rotation->cos.type().rank(),
                rotation->sin.type().rank()}) > 4) {
    return std::nullopt;
  }
  const std::optional<int> head_dim = HeadDimOf(*rotation);
  if (!head_dim) return std::nullopt;

  const Shape shape = PaddedTo(4, term.type().shape);
  const Pairing& pairing = rotation->pairing;
  const auto narrow = [&](const Term& table) {
    Shape sizes = PaddedTo(4, table.type().shape);
    sizes.erase(sizes.begin() + *head_dim);
    Drafted rows = draft.Reshape(draft[table], sizes);
    if (FixedSize(table) != pairing.count) {
      const int64_t step = pairing.interleaved ? 2 : 1;
      rows = draft.Add("slice", {rows},
                       {{"dim", int64_t{-1}},
                        {"end", pairing.count * step},
                        {"step", step}});
    }
    return draft.Expand(rows, {shape[0], shape[3 - *head_dim], pairing.count});
  };
  const auto heads_first = [&](Drafted value) {
    return *head_dim == 1 ? value : draft.SwapDims(value, 1);
  };
  const Drafted turned =
      draft.Add("rotary_embedding",
                {heads_first(draft.Expand(draft[rotation->input], shape)),
                 narrow(rotation->cos), narrow(rotation->sin)},
                {{"interleaved", pairing.interleaved}});
  return draft.Reshape(heads_first(turned), term.type().shape);
}

}  // namespace sj
