// softmax(query @ transpose(key) * scale + mask) @ value.
//
// The result is the same for every mask, rows that it empties included, so long
// as the values are finite and the scores lie within 2^100 of 0. Several masks
// are added to each other first.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "graph/passes/recognize/families.h"
#include "graph/passes/recognize/heads.h"
#include "graph/passes/recognize/masks.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

// Bounds the search, since either side of a sum may hold the scores.
constexpr int kMaxMasks = 4;
// Wider heads are no attention of a model's, and are better left to products.
constexpr int64_t kMaxRecognizedWidth = 512;
// attention computes in f32, which would be less than f64 asks for.
constexpr DTypeSet kAttentionDTypes = {DType::kF16, DType::kBF16, DType::kF32};

struct Scores {
  Term product;
  double scale = 1;
  std::optional<double> softcap;
  std::vector<MaskStep> masks;  // In the order in which they apply.
};

// Whether the term is a step that can vanish: only `readers` nodes need it.
bool IsInnerStep(const Term& term, const Uses& uses, size_t readers = 1) {
  return term.is_value() && kAttentionDTypes.Contains(term.type().dtype) &&
         !uses.is_output(term.value()) &&
         uses.readers(term.value()).size() == readers;
}

// Looks through casts and scalar factors, and multiplies `scale` by those.
Term PastFactors(Term term, const Uses& uses, double& scale) {
  while (IsInnerStep(term, uses)) {
    auto [inner, factor] = Unscaled(term);
    if (term.From("cast") != nullptr) inner = term.Argument("cast");
    if (inner == term) return term;
    scale *= factor;
    term = inner;
  }
  return {};
}

Term PastCasts(Term term, const Uses& uses) {
  while (term.From("cast") != nullptr && IsInnerStep(term, uses)) {
    term = term.Argument("cast");
  }
  return term;
}

// A scaled product, or softcap * tanh of that over softcap.
std::optional<Scores> UnmaskedScoresOf(const Term& term, const Uses& uses) {
  Scores scores;
  scores.product = PastFactors(term, uses, scores.scale);
  if (scores.product.From("tanh") != nullptr && scores.scale > 0) {
    scores.softcap = scores.scale;
    scores.product =
        PastFactors(scores.product.Argument("tanh"), uses, scores.scale);
  }
  if (scores.product.From("matmul") == nullptr) return std::nullopt;
  return scores;
}

std::optional<Scores> ScoresOf(const Term& term, const Uses& uses,
                               int masks_left = kMaxMasks) {
  if (!IsInnerStep(term, uses) || masks_left < 0) return std::nullopt;
  // A cast that narrows could take a finite mask to minus infinity.
  if (const Term narrow = term.Argument("cast");
      narrow.is_value() && HoldsAllOf(term.type().dtype, narrow.type().dtype)) {
    return ScoresOf(narrow, uses, masks_left);
  }
  for (const auto& [inner, mask] : MaskingsOf(term)) {
    if (std::optional<Scores> scores = ScoresOf(inner, uses, masks_left - 1)) {
      scores->masks.push_back(mask);
      return scores;
    }
  }
  return UnmaskedScoresOf(term, uses);
}

// p, for where(p != p, 0, p).
Term UnderNanGuard(const Term& term, const Uses& uses) {
  const Term test = term.Argument("where");
  const Term p = term.Argument("where", 2);
  const bool is_guard = term.Argument("where", 1).number() == 0 &&
                        test.Argument("ne", 0) == p &&
                        test.Argument("ne", 1) == p;
  return is_guard && IsInnerStep(term, uses) &&
                 uses.SoleReader(test.value()) != nullptr
             ? p
             : Term();
}

// A product packs a constant once, and attention could not.
bool IsFactorOfAttention(const Term& term) {
  const int rank = term.type().rank();
  return rank >= 2 && rank <= 4 && !term.is_invariant() &&
         kAttentionDTypes.Contains(term.type().dtype);
}

bool HasNarrowHeads(const Heads& heads) {
  const int64_t width = heads.shape[3].constant().value_or(0);
  return width > 0 && width <= kMaxRecognizedWidth;
}

// Whether each run of equal heads can be one head, in both alike.
bool AreGroupedAlike(const Heads& key, const Heads& value, const Dim& heads) {
  return key.repeats == value.repeats && Eq(key.shape[1], heads).IsProved() &&
         Eq(value.shape[1], heads).IsProved();
}

// `result` is [batch, heads, queries, width]. Products broadcast and attention
// does not, so each operand is expanded to what it met.
std::vector<Drafted> OperandsOf(const Term& query, const Heads& key,
                                const Heads& value, const Shape& result,
                                Draft& draft) {
  const bool grouped = AreGroupedAlike(key, value, result[1]);
  Dim groups = grouped ? FloorDiv(result[1], key.repeats) : result[1];
  if (key.shape[1].constant() == 1 && value.shape[1].constant() == 1) {
    groups = 1;
  }
  const Dim& width = key.shape[3];
  const Dim& length = value.shape[2];
  const DType widest =
      Promote(query.type().dtype,
              Promote(key.source.type().dtype, value.source.type().dtype));
  return {
      draft.Expand(draft.Cast(draft[query], widest),
                   {result[0], result[1], result[2], width}),
      draft.Expand(key.Build(draft, grouped),
                   {result[0], groups, length, width}),
      draft.Expand(value.Build(draft, grouped),
                   {result[0], groups, length, result[3]}),
  };
}

}  // namespace

Drafted RecognizeAttention(const Term& term, Draft& draft) {
  const Uses& uses = draft.uses();
  if (term.From("matmul") == nullptr) return std::nullopt;
  const Term weights = PastCasts(term.Argument("matmul"), uses);
  const Term unguarded = UnderNanGuard(weights, uses);
  const bool guarded = unguarded.is_value();
  const Term softmax = guarded ? unguarded : weights;
  if (softmax.From("softmax") == nullptr ||
      !IsInnerStep(softmax, uses, guarded ? 2 : 1) ||
      !IsLastDim(softmax.From("softmax")->call().Int("dim"), softmax)) {
    return std::nullopt;
  }
  const std::optional<Scores> scores =
      ScoresOf(softmax.Argument("softmax"), uses);
  if (!scores) return std::nullopt;

  const auto [query, query_scale] =
      Unscaled(scores->product.Argument("matmul"));
  const Term keys = scores->product.Argument("matmul", 1);
  const Term values = term.Argument("matmul", 1);
  if (!std::ranges::all_of(std::vector{term, query, keys, values},
                           IsFactorOfAttention)) {
    return std::nullopt;
  }
  const Heads key = Heads::Of(keys, /*transposed=*/true, /*takes_scale=*/true);
  const Heads value =
      Heads::Of(values, /*transposed=*/false, /*takes_scale=*/false);
  const double scale = scores->scale * query_scale * key.scale;
  if (!HasNarrowHeads(key) || !HasNarrowHeads(value) ||
      !std::isnormal(static_cast<float>(scale))) {
    return std::nullopt;
  }

  std::vector<Drafted> tensors =
      OperandsOf(query, key, value, PaddedTo(4, term.type().shape), draft);
  if (!scores->masks.empty()) {
    tensors.push_back(BiasForAttention(scores->masks, guarded, draft));
  }
  std::vector<NamedArgument> attributes = {{"scale", scale}};
  if (scores->softcap) attributes.push_back({"softcap", *scores->softcap});
  const Drafted result = draft.Add("attention", tensors, std::move(attributes));
  return draft.Cast(draft.Reshape(result, term.type().shape),
                    term.type().dtype);
}

Drafted RecognizeGroupedHeads(const Term& term, Draft& draft) {
  const Node* const node = term.From("attention");
  if (node == nullptr) return std::nullopt;
  const auto heads_at = [&](int position) {
    return Heads::Of(term.Argument("attention", position),
                     /*transposed=*/false, /*takes_scale=*/false);
  };
  const Heads key = heads_at(1);
  const Heads value = heads_at(2);
  if (key.repeats == 1 || !AreGroupedAlike(key, value, key.shape[1])) {
    return std::nullopt;
  }
  std::vector<Drafted> tensors;
  tensors.reserve(node->inputs.size());
  for (const ValueId input : node->inputs) tensors.push_back(draft[input]);
  tensors[node->call().Tensor("key").index] = key.Build(draft, true);
  tensors[node->call().Tensor("value").index] = value.Build(draft, true);
  return draft.Repeat(node->call(), tensors);
}

}  // namespace sj
