#include "graph/passes/recognize/masks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace sj {
namespace {

constexpr double kInfiniteBias = std::numeric_limits<double>::infinity();
// To add a number as low as this to a score gives that number, in f32.
constexpr double kAbsorbingBias = -0x1p126;

// What a call of where on floats picks for a parameter, if that is a scalar.
std::optional<double> ChoiceOf(const Term& term, int position) {
  const std::optional<double> given = term.Argument("where", position).number();
  const DType dtype = term.type().dtype;
  if (!given || !kFloatDTypes.Contains(dtype)) return std::nullopt;
  return ToDouble(DecodeScalar(EncodeScalar(*given, dtype).value(), dtype));
}

// All the masks as one addend, of f32.
Drafted SumOfMasks(absl::Span<const MaskStep> masks, Draft& draft) {
  Drafted bias;
  for (size_t i = 0; i < masks.size(); ++i) {
    const auto& [tensor, fill, hides] = masks[i];
    const bool is_first = i == 0;
    if (!fill) {
      const Drafted addend = draft.Cast(draft[tensor], DType::kF32);
      bias = is_first ? addend : draft.Add("add", {bias, addend});
      continue;
    }
    const NamedArgument hidden = {hides ? "input" : "other", *fill};
    bias = is_first ? draft.Add("where", {draft[tensor]},
                                {hidden, {hides ? "other" : "input", 0.0}})
                    : draft.Add("where", {draft[tensor], bias}, {hidden});
  }
  return bias;
}

// All the numbers that a mask can add, if those are known.
std::optional<std::vector<double>> NumbersAddedBy(const MaskStep& mask) {
  if (mask.fill) return std::vector{0.0, *mask.fill};
  Term bias = mask.tensor;
  while (bias.producer() != nullptr && bias.producer()->op().index_map) {
    bias = bias.Input(0);
  }
  const std::optional<double> first = ChoiceOf(bias, 1);
  const std::optional<double> second = ChoiceOf(bias, 2);
  if (!first || !second) return std::nullopt;
  return std::vector{*first, *second};
}

// Whether some element of each row is true.
Drafted AnyInRow(Drafted flags, Draft& draft) {
  const Drafted count =
      draft.Add("sum", {flags}, {{"dim", int64_t{-1}}, {"keepdim", true}});
  return draft.Add("ne", {count}, {{"other", int64_t{0}}});
}

}  // namespace

std::vector<std::pair<Term, MaskStep>> MaskingsOf(const Term& term) {
  std::vector<std::pair<Term, MaskStep>> ways;
  // A sum in f16 loses a score beside the lowest f16, and one in f32 does not.
  if (term.type().dtype != DType::kF16) {
    for (const auto& [scores, bias] : term.BothWays("add")) {
      if (bias.is_value()) ways.emplace_back(scores, MaskStep{bias});
    }
  }
  for (const int position : {1, 2}) {
    // With a higher fill, a sum would leave the scores a say in a hidden row.
    const std::optional<double> fill = ChoiceOf(term, position);
    if (fill && *fill <= kAbsorbingBias) {
      ways.emplace_back(term.Argument("where", 3 - position),
                        MaskStep{term.Argument("where"), fill, position == 1});
    }
  }
  return ways;
}

// The two differ in two kinds of row. One of nothing but minus infinity is NaN
// from softmax, and 0 from attention and behind a guard. One with a bias that
// is NaN or plus infinity is 0 only behind a guard.
Drafted BiasForAttention(absl::Span<const MaskStep> masks, bool guarded,
                         Draft& draft) {
  const Drafted bias = SumOfMasks(masks, draft);
  const auto is_harmless = [guarded](double number) {
    return guarded ? number < kInfiniteBias : number != -kInfiniteBias;
  };
  if (const auto numbers = NumbersAddedBy(masks.front());
      masks.size() == 1 && numbers &&
      std::ranges::all_of(*numbers, is_harmless)) {
    return bias;
  }
  if (guarded) {
    const Drafted spoils = draft.Add(
        "logical_not", {draft.Add("lt", {bias}, {{"other", kInfiniteBias}})});
    return draft.Add("where", {AnyInRow(spoils, draft), bias},
                     {{"input", -kInfiniteBias}});
  }
  const Drafted shows = draft.Add("ne", {bias}, {{"other", -kInfiniteBias}});
  return draft.Add("where", {AnyInRow(shows, draft), bias},
                   {{"other", std::numeric_limits<double>::quiet_NaN()}});
}

}  // namespace sj
