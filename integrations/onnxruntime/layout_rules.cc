// Nodes that read shapes, or that arrange elements without computing any.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

std::set<int64_t> AxisSet(const std::vector<int64_t>& axes, int64_t rank) {
  std::set<int64_t> set;
  for (const int64_t axis : axes) {
    Need(set.insert(NormalAxis(axis, rank)).second, "an axis is repeated");
  }
  return set;
}

Operand SliceOf(const Site& site, const Operand& x, int64_t axis,
                const Size& start, const Size& end, int64_t step = 1) {
  return site.Call(
      "slice", {*x.value, axis, SizeOrLimit(start), SizeOrLimit(end), step});
}

Results ShapeRule(const Site& site) {
  const Operand& x = site.Input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp(axis < 0 ? axis + x.rank() : axis, int64_t{0}, x.rank());
  };
  const int64_t start = bound(site.node.Int("start", 0));
  const int64_t end = std::max(start, bound(site.node.Int("end", x.rank())));
  const auto dims = site.builder.ReadShape(x).begin();
  return {{.dtype = kI64,
           .shape = {end - start},
           .elements = Sizes(dims + start, dims + end)}};
}

Results SizeRule(const Site& site) {
  return {{.dtype = kI64, .elements = Sizes{Product(site.Input(0).shape)}}};
}

Results ReshapeRule(const Site& site) {
  const Operand x = site.Tensor(0);
  Sizes shape = site.Elements(1);
  // Without allowzero, a 0 stands for the input's dim at the same place.
  const int64_t copyable = site.node.Int("allowzero", 0) != 0
                               ? 0
                               : std::min(x.rank(), std::ssize(shape));
  for (int64_t i = 0; i < copyable; ++i) {
    const Size size = shape[i];
    const Size dim = x.shape[i];
    if (IsSame(size, 0)) shape[i] = dim;
    if (size.number() || IsSame(size, dim)) continue;
    site.builder.Require(
        size, SJ_GREATER + SJ_EQUAL, Min(dim, 1),
        "Reshape: " + size.ToString() + " is 0, which stands for another size");
  }
  return {site.builder.Reshape(x, shape)};
}

Results FlattenRule(const Site& site) {
  const Operand x = site.Tensor(0);
  int64_t axis = site.node.Int("axis", 1);
  if (axis != x.rank()) axis = NormalAxis(axis, x.rank());
  const std::span<const Size> dims = x.shape;
  return {site.builder.Reshape(
      x, {Product(dims.first(axis)), Product(dims.subspan(axis))})};
}

Results SqueezeRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const auto axes = site.Ints("axes", 1).value_or(std::vector<int64_t>{});
  Need(!axes.empty() || !site.Has(1), "the list of axes is empty");
  const std::set<int64_t> dropped = AxisSet(axes, x.rank());
  Sizes shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Size dim = x.shape[i];
    Need(!axes.empty() || dim.number(), "the result's rank is not known");
    if (axes.empty() ? !IsSame(dim, 1) : !dropped.contains(i)) {
      shape.push_back(dim);
    } else {
      site.builder.Require(dim, SJ_EQUAL, 1,
                           "Squeeze: " + dim.ToString() + " is not 1");
    }
  }
  return {site.builder.Reshape(x, shape)};
}

Results UnsqueezeRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const auto axes = site.Ints("axes", 1).value_or(std::vector<int64_t>{});
  Sizes shape = x.shape;
  for (const int64_t axis : AxisSet(axes, x.rank() + std::ssize(axes))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return {site.builder.Reshape(x, shape)};
}

Results TransposeRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const auto order = site.node.Find<std::vector<int64_t>>("perm");
  return {site.Call("transpose",
                    {*x.value, order ? ListArg(*order) : Arg(std::nullopt)})};
}

// Whether each may be the 1 that gives way to the other.
bool EitherMayDecide(const Size& dim, const Size& size) {
  return !size.number() && !IsSame(dim, 1) && !IsSame(dim, size);
}

// The input and the shape broadcast with each other, so either may have the 1.
Results ExpandRule(const Site& site) {
  const Operand x = site.Tensor(0);
  Sizes sizes = site.Elements(1);
  sizes.insert(sizes.begin(), std::max(x.rank() - std::ssize(sizes), 0L), 1);
  Sizes dims = x.shape;
  dims.insert(dims.begin(), sizes.size() - dims.size(), 1);
  // Only the text of dims can say "broadcast".
  std::string shape;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Need(sizes[i].number().value_or(0) >= 0, "a size is negative");
    if (i > 0) shape += ',';
    if (!EitherMayDecide(dims[i], sizes[i])) {
      shape += (IsSame(sizes[i], 1) ? dims[i] : sizes[i]).ToString();
    } else if (dims[i].number()) {
      shape += dims[i].ToString();
    } else {
      shape +=
          "broadcast(" + dims[i].ToString() + "," + sizes[i].ToString() + ")";
    }
  }
  const Operand y = site.Call("expand", {*x.value, shape});
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!EitherMayDecide(dims[i], sizes[i])) continue;
    const Size is_not_one = Min(Max(sizes[i] - 1, 1 - sizes[i]), 1);
    site.builder.Require(is_not_one * y.shape[i], SJ_EQUAL,
                         is_not_one * sizes[i],
                         "Expand: " + dims[i].ToString() + " and " +
                             sizes[i].ToString() + " do not broadcast");
  }
  return {y};
}

// Each axis that is repeated gets a new dim before it, for an expand to fill.
Results TileRule(const Site& site) {
  Operand x = site.Tensor(0);
  const Sizes& repeats = site.Elements(1);
  Need(std::ssize(repeats) == x.rank(), "there is not one count for each axis");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (IsSame(repeats[axis], 1)) continue;
    site.builder.Require(repeats[axis], SJ_GREATER + SJ_EQUAL, 0,
                         "Tile: " + repeats[axis].ToString() + " is negative");
    Sizes tiled = x.shape;
    tiled[axis] = tiled[axis] * repeats[axis];
    Sizes apart = x.shape;
    if (!IsSame(apart[axis], 1)) apart.insert(apart.begin() + axis, 1);
    x = site.builder.Reshape(x, apart);
    apart[axis] = repeats[axis];
    x = site.builder.Reshape(site.Call("expand", {*x.value, apart}), tiled);
  }
  return {x};
}

Results ConstantOfShapeRule(const Site& site) {
  static constexpr float kZero = 0;
  Constant value = site.node.Find<Constant>("value").value_or(
      Constant{.dtype = kF32, .data = &kZero});
  Need(value.count() == 1, "the value is not one element");
  value.shape = {};
  const Sizes& shape = site.Elements(0);
  for (const Size& size : shape) {
    Need(size.number().value_or(0) >= 0, "a size is negative");
  }
  return {site.Call("expand", {*site.builder.Literal(value).value, shape})};
}

Results SliceRule(const Site& site) {
  Operand x = site.Tensor(0);
  const auto bounds = [&](const char* name, size_t index) {
    if (site.Has(index)) return site.Elements(index);
    const auto list = site.Ints(name, index).value();
    return Sizes(list.begin(), list.end());
  };
  const Sizes starts = bounds("starts", 1);
  const Sizes ends = bounds("ends", 2);
  std::vector<int64_t> axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = site.Ints("axes", 3).value_or(axes);
  const std::vector<int64_t> steps =
      site.Has(4) ? site.Ints(4) : std::vector<int64_t>(axes.size(), 1);
  Need(starts.size() == AxisSet(axes, x.rank()).size() &&
           ends.size() == axes.size() && steps.size() == axes.size(),
       "the lists differ in length");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = NormalAxis(axes[i], x.rank());
    const Size dim = x.shape[axis];
    // Going backwards, ONNX clamps a start before the first element to that,
    // and ONNX Runtime reads the largest integers as "to the very beginning".
    Need(steps[i] > 0 || IsSame(starts[i], -1) ||
             site.builder.IsNonNegative(starts[i]) ||
             site.builder.IsNonNegative(starts[i] + dim),
         "a backward slice may start before the first element");
    Need(steps[i] > 0 ||
             (!IsSame(ends[i], INT32_MAX) && !IsSame(ends[i], INT64_MAX)),
         "a backward slice ends at the largest integer");
    x = SliceOf(site, x, axis, starts[i], ends[i], steps[i]);
  }
  return {x};
}

Results SplitRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const int64_t axis = NormalAxis(site.node.Int("axis", 0), x.rank());
  const Size dim = x.shape[axis];
  const int64_t count = std::ssize(site.node.outputs);
  Sizes lengths;
  if (site.Has(1)) {
    lengths = site.Elements(1);
  } else if (const auto list = site.Ints("split", 1)) {
    lengths.assign(list->begin(), list->end());
  } else {
    // Since opset 18 the last part may be shorter.
    lengths.assign(count, FloorDiv(dim + (count - 1), count));
    if (site.node.version >= 18) {
      lengths.back() = dim - lengths.back() * (count - 1);
    }
  }
  Need(std::ssize(lengths) == count, "there is not one length for each output");
  Results parts;
  Size start = 0;
  for (const Size& length : lengths) {
    site.builder.Require(length, SJ_GREATER + SJ_EQUAL, 0,
                         "Split: " + length.ToString() + " is negative");
    parts.push_back(SliceOf(site, x, axis, start, start + length));
    start = start + length;
  }
  site.builder.Require(start, SJ_EQUAL, dim,
                       "Split: the lengths do not add up to " + dim.ToString());
  return parts;
}

Results ConcatRule(const Site& site) {
  std::vector<Arg> tensors;
  tensors.reserve(site.input_count());
  for (size_t i = 0; i < site.input_count(); ++i) {
    tensors.emplace_back(*site.Tensor(i).value);
  }
  return {site.Call("concat", {Arg::List(tensors), site.node.Int("axis", 0)})};
}

}  // namespace

std::vector<Rule> LayoutRules() {
  return {
      {"Concat", 4, 13, ConcatRule},
      {"ConstantOfShape", 9, 25, ConstantOfShapeRule},
      {"Expand", 8, 13, ExpandRule},
      {"Flatten", 1, 25, FlattenRule},
      {"Identity", 1, 25, [](const Site& s) { return Results{s.Input(0)}; }},
      {"Reshape", 5, 25, ReshapeRule},
      {"Shape", 1, 25, ShapeRule},
      {"Size", 1, 25, SizeRule},
      {"Slice", 1, 13, SliceRule},
      {"Split", 2, 18, SplitRule},
      {"Squeeze", 1, 25, SqueezeRule},
      {"Tile", 6, 13, TileRule},
      {"Transpose", 1, 25, TransposeRule},
      {"Unsqueeze", 1, 25, UnsqueezeRule},
  };
}

}  // namespace shapejit::ort
