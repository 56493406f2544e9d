// Resize. Positions are computed in f32, and in the CPU provider's order of
// operations, since the nearest element turns on how a quotient is rounded.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// Up to these, upsample_nearest repeats each element as often as any other.
constexpr int64_t kMaxRepeats = 64;
constexpr int64_t kMaxDenominator = 1024;
// Below this, f32 tells a product of a size and a scale from the nearest whole
// numbers.
constexpr int64_t kMaxExactProduct = int64_t{1} << 22;

struct Stretch {
  int64_t axis;
  Size from;
  Size to;
  std::optional<float> scale;  // If the node gives it.
};

// The size times the scale, in f32 and rounded down.
Size Scaled(Builder& builder, const Size& size, float scale) {
  Need(scale > 0 && scale < 0x1p31F, "a scale is not positive");
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  for (int64_t below = 2; !size.number() && below <= kMaxDenominator; ++below) {
    const double product = double{scale} * static_cast<double>(below);
    const double above = std::floor(product);
    // A scale a little under its fraction may round either way.
    if (static_cast<float>(above / static_cast<double>(below)) != scale)
      continue;
    const Size multiple = size * static_cast<int64_t>(above);
    if (product == above ||
        builder.Assume(multiple, SJ_LESS, kMaxExactProduct)) {
      return FloorDiv(multiple, below);
    }
    break;
  }
  return builder.AddFormula(
      {{size}, [scale](const std::vector<int64_t>& sizes) {
         return static_cast<int64_t>(
             std::clamp(scale * static_cast<float>(sizes[0]), 0.0F, 0x1p62F));
       }});
}

std::string CoordinatesOf(const Node& node) {
  return node.version == 10
             ? "asymmetric"
             : node.Text("coordinate_transformation_mode", "half_pixel");
}

// Whether an axis that the node gives a size is left as it is.
bool Stays(const Site& site, const Operand& x, const Stretch& stretch) {
  const auto& [axis, from, to, scale] = stretch;
  if (from.number() && to.number()) return IsSame(from, to);
  // The batch and the channels are seldom resized, even where that is not
  // proved.
  if (axis < 2 && x.rank() > 2) return site.builder.Assume(from, SJ_EQUAL, to);
  // Other coordinates put each element where it was.
  if (CoordinatesOf(site.node) == "tf_half_pixel_for_nn")
    return !site.builder.Assume(from, SJ_LESS + SJ_GREATER, to);
  return IsSame(from, to);
}

// The axes that change.
std::vector<Stretch> StretchesOf(const Site& site, const Operand& x) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes = site.node.Find<std::vector<int64_t>>("axes").value_or(axes);
  const bool has_sizes =
      site.Has(3) && !IsSame(Product(site.Input(3).shape), 0);
  Need(!has_sizes ||
           site.node.Text("keep_aspect_ratio_policy", "stretch") == "stretch",
       "it keeps the aspect ratio");
  const std::vector<double> scales =
      has_sizes ? std::vector<double>()
                : site.Numbers(site.node.version == 10 ? 1 : 2);
  Need((has_sizes ? site.Elements(3).size() : scales.size()) == axes.size(),
       "there is not one size or scale for each axis");
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = NormalAxis(axes[i], x.rank());
    const Size from = x.shape[axis];
    if (!has_sizes) {
      const auto scale = static_cast<float>(scales[i]);
      if (scale != 1)
        stretches.push_back(
            {axis, from, Scaled(site.builder, from, scale), scale});
      continue;
    }
    const Stretch stretch = {axis, from, site.Elements(3)[i]};
    if (!Stays(site, x, stretch)) stretches.push_back(stretch);
  }
  return stretches;
}

// Where each index of the result lies in the input.
Operand PositionsOf(const Site& site, const Stretch& stretch) {
  Builder& builder = site.builder;
  const auto number = [&](const Size& size) {
    return builder.Cast(site.Call("from_size", {size}), kF32);
  };
  const auto with = [&](const char* op, const Operand& x, double other) {
    return site.Call(op, {*x.value, other});
  };
  const Operand i = site.Call("arange", {stretch.to, {"dtype", "f32"}});
  const std::string mode = CoordinatesOf(site.node);
  if (mode == "align_corners") {
    return site.Map("div", {site.Map("mul", {i, number(stretch.from - 1)}),
                            number(Max(stretch.to - 1, 1))});
  }
  const Operand scale =
      stretch.scale
          ? builder.Scalar(*stretch.scale)
          : site.Map("div", {number(stretch.to), number(stretch.from)});
  if (mode == "asymmetric") return site.Map("div", {i, scale});
  Operand centres = site.Map("div", {with("add", i, 0.5), scale});
  if (mode == "tf_half_pixel_for_nn") return centres;
  if (mode == "half_pixel") return with("sub", centres, 0.5);
  Need(mode == "pytorch_half_pixel",
       "there is no rule for the coordinates " + mode);
  return site.Map("mul", {with("sub", centres, 0.5),
                          number(Min(Max(stretch.to - 1, 0), 1))});
}

std::string RoundingOf(const Node& node, const Stretch& stretch) {
  if (node.version == 10) return stretch.scale < 1.0F ? "ceil" : "floor";
  return node.Text("nearest_mode", "round_prefer_floor");
}

Operand NearestIndices(const Site& site, const Stretch& stretch) {
  const Operand places = site.Call(
      "clamp", {*PositionsOf(site, stretch).value, 0, stretch.from - 1});
  Operand low = site.builder.Cast(places, kI64);
  const std::string rounding = RoundingOf(site.node, stretch);
  if (rounding == "floor") return low;
  const Operand rest = site.Map("sub", {places, site.builder.Cast(low, kF32)});
  const Operand goes_up =
      site.Call(rounding == "round_prefer_ceil" ? "ge" : "gt",
                {*rest.value, rounding == "ceil" ? 0.0 : 0.5});
  return site.Map("add", {low, goes_up});
}

// For each spatial dim, how often each element is repeated, if that is all that
// happens.
std::optional<std::vector<int64_t>> RepeatsOf(
    const Node& node, const Operand& x, const std::vector<Stretch>& stretches) {
  if (x.rank() < 3 || x.rank() > 5) return std::nullopt;
  const std::string coordinates = CoordinatesOf(node);
  std::vector<int64_t> repeats(x.rank() - 2, 1);
  for (const Stretch& stretch : stretches) {
    const std::string rounding = RoundingOf(node, stretch);
    const bool is_even = coordinates == "asymmetric"
                             ? rounding == "floor"
                             : (coordinates.ends_with("half_pixel") ||
                                coordinates == "half_pixel_symmetric") &&
                                   rounding.starts_with("round_prefer_");
    int64_t count = kMaxRepeats;
    while (count > 0 &&
           !(IsSame(stretch.from * count, stretch.to) &&
             stretch.scale.value_or(count) == static_cast<float>(count))) {
      --count;
    }
    if (!is_even || count == 0 || stretch.axis < 2) return std::nullopt;
    repeats[stretch.axis - 2] = count;
  }
  return repeats;
}

Results ResizeRule(const Site& site) {
  const std::string mode = site.node.Text("mode", "nearest");
  Need(mode != "cubic" && site.node.Int("antialias", 0) == 0,
       "it is cubic, or it filters");
  Need(CoordinatesOf(site.node) != "tf_crop_and_resize", "it crops");
  Operand x = site.Tensor(0);
  Need(mode == "nearest" || IsFloat(x.dtype), "it interpolates integers");
  std::vector<Stretch> stretches = StretchesOf(site, x);
  if (stretches.empty()) return {x};
  if (const auto repeats = mode == "nearest"
                               ? RepeatsOf(site.node, x, stretches)
                               : std::nullopt) {
    return {site.Call(
        "upsample_nearest",
        {*x.value, {"scale_factor", ListArg(*repeats)}, {"exact", true}})};
  }
  // The outer dims move the longest runs, and so come when there is the most to
  // move.
  std::ranges::sort(stretches, std::greater(), &Stretch::axis);
  for (const Stretch& stretch : stretches) {
    x = mode == "nearest"
            ? site.Call("gather",
                        {*x.value, *NearestIndices(site, stretch).value,
                         stretch.axis})
            : site.Call(
                  "resample",
                  {*x.value, *PositionsOf(site, stretch).value, stretch.axis});
  }
  return {x};
}

}  // namespace

std::vector<Rule> ResizeRules() { return {{"Resize", 10, 19, ResizeRule}}; }

}  // namespace shapejit::ort
