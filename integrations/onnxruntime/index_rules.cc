// Nodes that make indices, or that read or write elements by them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// The largest scale that a Resize is claimed for.
constexpr double kMaxResizeScale = 64;

Size ScalarSize(const Site& site, size_t index) {
  Need(site.Elements(index).size() == 1, "an input is not a scalar");
  return site.Elements(index).front();
}

Results GatherRule(const Site& site) {
  return {site.Call("gather", {*site.Tensor(0).value, *site.Tensor(1).value,
                               site.node.Int("axis", 0)})};
}

Results RangeRule(const Site& site) {
  const int64_t step = ScalarSize(site, 2).number().value_or(0);
  Need(step != 0, "the step is not a constant");
  return {site.Call("arange", {ScalarSize(site, 0),
                               ScalarSize(site, 1),
                               step,
                               {"dtype", NameOf(site.Input(0).dtype)}})};
}

Results TriluRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const Size height = x.shape[NormalAxis(-2, x.rank())];
  const Operand rows =
      site.builder.Reshape(site.Call("arange", {height}), {height, 1});
  const Operand diagonals =
      site.Map("sub", {site.Call("arange", {x.shape.back()}), rows});
  const Operand kept = site.Call(
      site.node.Int("upper", 1) != 0 ? "ge" : "le",
      {*diagonals.value, SizeOrLimit(site.Has(1) ? ScalarSize(site, 1) : 0)});
  static constexpr int64_t kZero = 0;  // In every dtype.
  const Operand zero = site.builder.Literal({.dtype = x.dtype, .data = &kZero});
  return {site.Map("where", {kept, x, zero})};
}

Results OneHotRule(const Site& site) {
  const std::vector<double> depth = site.Numbers(1);
  Need(depth.size() == 1 && depth[0] >= 1 && depth[0] <= INT32_MAX,
       "depth is not one positive number");
  const Operand values = site.Tensor(2);
  Need(IsSameShape(values.shape, Sizes{2}),
       "values does not have two elements");
  // `values` is [off, on], and one_hot reads the first element of each
  // argument.
  const Operand on = site.Call("slice", {*values.value, 0, 1});
  Operand indices = site.Tensor(0);
  if (indices.dtype != kI32) indices = site.builder.Cast(indices, kI64);
  return {site.Call("one_hot", {*indices.value,
                                static_cast<int64_t>(depth[0]),
                                {"off_value", *values.value},
                                {"on_value", *on.value},
                                {"axis", site.node.Int("axis", -1)},
                                {"wrap_negative", true}})};
}

Results ScatterElementsRule(const Site& site) {
  std::string reduce = site.node.Text("reduction", "none");
  if (reduce == "none") reduce = "assign";
  if (reduce == "max" || reduce == "min") reduce = "a" + reduce;
  return {site.Call("scatter_reduce", {{"input", *site.Tensor(0).value},
                                       {"dim", site.node.Int("axis", 0)},
                                       {"index", *site.Tensor(1).value},
                                       {"src", *site.Tensor(2).value},
                                       {"reduce", reduce}})};
}

// How many times as long each dim of a Resize's result is.
std::vector<double> ResizeScales(const Site& site, const Operand& x) {
  Need(!site.node.attributes.contains("axes"), "it names its axes");
  if (!site.Has(3)) return site.Numbers(site.node.version == 10 ? 1 : 2);
  Need(site.node.Text("keep_aspect_ratio_policy", "stretch") == "stretch",
       "it keeps the aspect ratio");
  const Sizes& sizes = site.Elements(3);
  std::vector<double> scales(sizes.size(), 0);
  for (size_t i = 0; i < std::min(sizes.size(), x.shape.size()); ++i) {
    for (int64_t scale = kMaxResizeScale; scale > 0; --scale) {
      if (IsSame(x.shape[i] * scale, sizes[i])) {
        scales[i] = static_cast<double>(scale);
      }
    }
  }
  return scales;
}

// Only for repeating each element, since otherwise the source of an element
// turns on how a quotient is rounded.
Results ResizeRule(const Site& site) {
  const Node& node = site.node;
  Need(node.Text("mode", "nearest") == "nearest", "the mode is not nearest");
  const std::string coordinates =
      node.Text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = node.Text("nearest_mode", "round_prefer_floor");
  const bool by_centres =
      (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel" ||
       coordinates == "half_pixel_symmetric") &&
      rounding.starts_with("round_prefer_");
  Need(node.version == 10 || by_centres ||
           (coordinates == "asymmetric" && rounding == "floor"),
       coordinates + " with " + rounding + " does not repeat elements evenly");
  const Operand x = site.Tensor(0);
  const std::vector<double> scales = ResizeScales(site, x);
  Need(std::ssize(scales) == x.rank() && x.rank() > 2 && scales[0] == 1 &&
           scales[1] == 1,
       "it does not keep the first two dims");
  const std::vector<Arg> spatial(scales.begin() + 2, scales.end());
  for (const double scale : scales) {
    Need(scale >= 1 && scale <= kMaxResizeScale && scale == std::floor(scale),
         "a scale is not a small whole number");
  }
  return {site.Call(
      "upsample_nearest",
      {*x.value, {"scale_factor", Arg::List(spatial)}, {"exact", true}})};
}

}  // namespace

std::vector<Rule> IndexRules() {
  return {
      {"Gather", 1, 13, GatherRule},
      {"OneHot", 11, 28, OneHotRule},
      {"Range", 11, 27, RangeRule},
      {"Resize", 10, 19, ResizeRule},
      {"ScatterElements", 11, 18, ScatterElementsRule},
      {"Trilu", 14, 14, TriluRule},
  };
}

}  // namespace shapejit::ort
