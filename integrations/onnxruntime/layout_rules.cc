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

// Beside a 0 that allowzero keeps, ONNX Runtime works out a -1 from the dims
// that are not 0.
void FillInBesideZero(const Sizes& input, Sizes& shape) {
  const auto is_zero = [](const Size& size) { return IsSame(size, 0); };
  const auto open = std::ranges::find_if(
      shape, [](const Size& size) { return IsSame(size, -1); });
  if (open == shape.end() || std::ranges::none_of(shape, is_zero)) return;
  const auto product = [&](Sizes sizes) {
    std::erase_if(sizes, is_zero);
    return Product(sizes);
  };
  *open = 1;
  *open = FloorDiv(product(input), product(shape));
}

// The library works out a -1 only where the other sizes cancel.
Operand ReshapeWithRest(Builder& builder, const Operand& x, Sizes shape) {
  const auto open = std::ranges::find_if(
      shape, [](const Size& size) { return IsSame(size, -1); });
  try {
    return builder.Reshape(x, shape);
  } catch (const Error&) {
    if (open == shape.end()) throw;
    *open = 1;
    if (Product(shape).number()) throw;
  }
  const Size others = Product(shape);
  builder.Require(others, SJ_GREATER, 0, "Reshape: a size beside -1 is 0");
  *open = builder.AddFormula(
      {{Product(x.shape), others}, [](const std::vector<int64_t>& sizes) {
         return sizes[0] > 0 && sizes[1] > 0 ? sizes[0] / sizes[1] : 0;
       }});
  return builder.Reshape(x, shape);
}

Results ReshapeRule(const Site& site) {
  Builder& builder = site.builder;
  const Operand x = site.Tensor(0);
  Sizes shape = site.Elements(1);
  // Without allowzero, a 0 stands for the input's dim at the same place.
  const int64_t copyable = site.node.Int("allowzero", 0) != 0 ? 0 : x.rank();
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    Size& size = shape[i];
    const bool may_copy = i < copyable;
    if (may_copy && IsSame(size, x.shape[i])) continue;
    if (!size.number() && !builder.Assume(size, SJ_GREATER + SJ_EQUAL,
                                          may_copy ? Min(x.shape[i], 1) : 0)) {
      const std::optional<int64_t> special = builder.Fix(size);
      Need(special.has_value(), "a size is not positive");
      size = *special;
    }
    if (may_copy && IsSame(size, 0)) size = x.shape[i];
  }
  if (copyable == 0) FillInBesideZero(x.shape, shape);
  return {ReshapeWithRest(builder, x, shape)};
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
  const std::set<int64_t> dropped = AxisSet(axes, x.rank());
  Sizes shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Size dim = x.shape[i];
    if (axes.empty() ? site.builder.Assume(dim, SJ_LESS + SJ_GREATER, 1)
                     : !dropped.contains(i)) {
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

// Models write the least integer for "no limit", and no size is that low.
Size NoLowerThanSizes(const Size& size) {
  return IsSame(size, INT64_MIN) ? -INT64_MAX : size;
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
    Size start = starts[i];
    Size end = ends[i];
    // Going backwards, ONNX clamps a start before the first element to that,
    // and ONNX Runtime reads the largest integers as "to the very beginning".
    if (steps[i] < 0) {
      if (!IsSame(start, -1) &&
          !site.builder.Assume(dim * -1, SJ_LESS + SJ_EQUAL,
                               NoLowerThanSizes(start))) {
        start = 0;
      }
      if (!end.number())
        site.builder.Require(end, SJ_LESS, INT32_MAX,
                             "Slice: the end is a limit");
      if (IsSame(end, INT32_MAX) || IsSame(end, INT64_MAX)) end = INT64_MIN;
    }
    x = SliceOf(site, x, axis, start, end, steps[i]);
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
  Builder& builder = site.builder;
  std::vector<Operand> parts;
  parts.reserve(site.input_count());
  for (size_t i = 0; i < site.input_count(); ++i)
    parts.push_back(site.Tensor(i));
  const int64_t axis =
      NormalAxis(site.node.Int("axis", 0), parts.front().rank());
  const auto agree = [&](const Operand& x, const Operand& y) {
    bool all = x.rank() == y.rank();
    for (int64_t d = 0; all && d < x.rank(); ++d) {
      all = d == axis || builder.IsLikely(x.shape[d], SJ_EQUAL, y.shape[d]);
    }
    return all;
  };
  // ONNX Runtime takes an empty tensor whatever its other dims are. It leaves a
  // gap as long as that is along the axis, and here the gap is zeros.
  const auto full = std::ranges::find_if(parts, [&](const Operand& x) {
    return builder.IsLikely(Product(x.shape), SJ_GREATER, 0);
  });
  const Operand model = full != parts.end() ? *full : parts.front();
  for (Operand& x : parts) {
    if (agree(x, model) || axis >= model.rank() ||
        builder.Assume(Product(x.shape), SJ_GREATER, 0))
      continue;
    builder.Assume(Product(model.shape), SJ_GREATER, 0);
    Sizes gap = model.shape;
    gap[axis] = axis < x.rank() ? x.shape[axis] : 0;
    x = builder.Filled(x.dtype, gap, 0);
  }
  std::vector<Arg> tensors;
  tensors.reserve(parts.size());
  for (const Operand& x : parts) tensors.emplace_back(*x.value);
  return {site.Call("concat", {Arg::List(tensors), axis})};
}

Arg PadValue(const Site& site) {
  if (!site.Has(2)) return site.node.Float("value", 0);
  const Operand value = site.Tensor(2);
  if (value.constant && value.constant->count() == 1)
    return ScalarArg(*value.constant);
  return *site.builder.Reshape(value, {}).value;
}

Results PadRule(const Site& site) {
  Operand x = site.Tensor(0);
  const auto listed = site.node.Find<std::vector<int64_t>>("pads");
  const Sizes pads =
      listed ? Sizes(listed->begin(), listed->end()) : site.Elements(1);
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (site.Has(3)) axes = site.Ints(3);
  Need(pads.size() == 2 * AxisSet(axes, x.rank()).size(),
       "there are not two amounts for each axis");
  if (axes.empty()) return {x};
  std::string mode = site.node.Text("mode", "constant");
  if (mode == "edge") mode = "replicate";
  if (mode == "wrap") mode = "circular";
  Sizes amounts(2 * x.rank());
  Sizes shape = x.shape;
  bool keeps_any = true;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = NormalAxis(axes[i], x.rank());
    Size before = pads[i];
    Size after = pads[i + axes.size()];
    const Size kept = shape[axis] + Min(before, 0) + Min(after, 0);
    const bool repeats =
        mode != "constant" && !(IsSame(before, 0) && IsSame(after, 0));
    keeps_any &=
        site.builder.Assume(kept, SJ_GREATER + SJ_EQUAL, repeats ? 1 : 0);
    shape[axis] = shape[axis] + before + after;
    // What is cut is gone before the rest is mirrored or repeated.
    if (mode != "constant") {
      x = SliceOf(site, x, axis, Max(0 - before, 0),
                  x.shape[axis] + Min(after, 0));
      before = Max(before, 0);
      after = Max(after, 0);
    }
    amounts[2 * (x.rank() - 1 - axis)] = before;
    amounts[2 * (x.rank() - 1 - axis) + 1] = after;
  }
  if (keeps_any)
    return {
        site.Call("pad", {*x.value, amounts, mode, {"value", PadValue(site)}})};
  Need(
      mode == "constant" || !site.builder.Assume(Product(shape), SJ_GREATER, 0),
      "nothing is left to pad with");
  const Operand none = site.builder.Filled(x.dtype, {0}, 0);
  const Operand all = site.Call(
      "pad",
      {*none.value, Sizes{0, Product(shape)}, {"value", PadValue(site)}});
  return {site.builder.Reshape(all, shape)};
}

Results DepthToSpaceRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const int64_t side = site.node.Int("blocksize", 0);
  Need(x.rank() == 4 && 0 < side && side <= INT32_MAX,
       "it is not of images, in blocks");
  const Sizes& dims = x.shape;
  const Size channels = FloorDiv(dims[1], side * side);
  const bool depth_first = site.node.Text("mode", "DCR") == "DCR";
  const Operand apart = site.builder.Reshape(
      x, depth_first ? Sizes{dims[0], side, side, channels, dims[2], dims[3]}
                     : Sizes{dims[0], channels, side, side, dims[2], dims[3]});
  const Operand moved = site.Call(
      "transpose", {*apart.value, depth_first ? ListArg({0, 3, 4, 1, 5, 2})
                                              : ListArg({0, 1, 4, 2, 5, 3})});
  return {site.builder.Reshape(
      moved, {dims[0], channels, dims[2] * side, dims[3] * side})};
}

}  // namespace

std::vector<Rule> LayoutRules() {
  return {
      {"Concat", 4, 13, ConcatRule},
      {"ConstantOfShape", 9, 25, ConstantOfShapeRule},
      {"DepthToSpace", 1, 28, DepthToSpaceRule},
      {"Expand", 8, 13, ExpandRule},
      {"Flatten", 1, 25, FlattenRule},
      {"Identity", 1, 25, [](const Site& s) { return Results{s.Input(0)}; }},
      {"Pad", 2, 25, PadRule},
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
