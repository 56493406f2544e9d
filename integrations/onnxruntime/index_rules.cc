// Nodes that make indices, or that read or write elements by them.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

Size ScalarSize(const Site& site, size_t index) {
  Need(site.Elements(index).size() == 1, "an input is not a scalar");
  return site.Elements(index).front();
}

// The view of x at one position of an axis, which it lacks.
Operand Select(const Site& site, const Operand& x, int64_t axis,
               int64_t position) {
  Sizes shape = x.shape;
  shape.erase(shape.begin() + axis);
  return site.builder.Reshape(
      site.Call("slice", {*x.value, axis, position, position + 1}), shape);
}

Results GatherRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const int64_t axis = NormalAxis(site.node.Int("axis", 0), x.rank());
  const Operand& indices = site.Input(1);
  if (indices.rank() == 0 && indices.elements) {
    const int64_t size = x.shape[axis].number().value_or(0);
    const int64_t index = indices.elements->front().number().value_or(size);
    if (-size <= index && index < size) {
      return {Select(site, x, axis, index < 0 ? index + size : index)};
    }
  }
  return {site.Call("gather", {*x.value, *site.Tensor(1).value, axis})};
}

// The positions of a dim, shaped to broadcast along `axis` of `rank` dims.
Operand Positions(const Site& site, const Size& size, int64_t axis,
                  int64_t rank) {
  Sizes shape(rank, 1);
  shape[axis] = size;
  return site.builder.Reshape(site.Call("arange", {size}), shape);
}

// Indices counted from the front. One that is out of range is an error, which
// as part of a flat index it might not be.
Operand Checked(const Site& site, const Operand& indices, const Size& size) {
  return site.Call("gather",
                   {*site.Call("arange", {size}).value, *indices.value});
}

// The row-major position of these coordinates among `dims`.
Operand FlatIndex(const Site& site, const std::vector<Operand>& coordinates,
                  std::span<const Size> dims) {
  Operand flat = coordinates.front();
  for (size_t i = 1; i < coordinates.size(); ++i) {
    flat = site.Map("add",
                    {site.Call("mul", {*flat.value, dims[i]}), coordinates[i]});
  }
  return flat;
}

// A tensor as a list of the slices that GatherND or ScatterND addresses, and
// the positions in that list.
struct Addressed {
  Operand slices;
  Operand positions;
};

Addressed AddressSlices(const Site& site, int64_t batch_dims) {
  const Operand x = site.Tensor(0);
  const Operand indices = site.Tensor(1);
  const int64_t last = NormalAxis(-1, indices.rank());
  const int64_t depth = site.builder.Fix(indices.shape[last]).value_or(0);
  Need(0 <= batch_dims && batch_dims <= last && depth > 0 &&
           depth <= x.rank() - batch_dims,
       "the indices do not have a fixed length that fits the data");
  std::vector<Operand> coordinates;
  const std::span<const Size> dims = x.shape;
  const std::span<const Size> places = std::span(indices.shape).first(last);
  bool is_batched_alike = true;
  for (int64_t d = 0; d < batch_dims; ++d) {
    is_batched_alike &= site.builder.Assume(places[d], SJ_EQUAL, dims[d]);
    coordinates.push_back(Positions(site, places[d], d, last));
  }
  if (!is_batched_alike) {
    // ONNX Runtime shares the indices out evenly among the data's batches.
    const Operand all = site.Call("arange", {Product(places)});
    const Operand each =
        site.Call("from_size", {Product(dims.first(batch_dims))});
    const Operand batch = site.Call("div", {*site.Map("mul", {all, each}).value,
                                            Max(Product(places), 1),
                                            {"rounding_mode", "floor"}});
    coordinates.assign(batch_dims, site.builder.Filled(kI64, {}, 0));
    coordinates.back() =
        site.builder.Reshape(batch, {places.begin(), places.end()});
  }
  for (int64_t d = 0; d < depth; ++d) {
    const Operand column = Select(site, indices, last, d);
    coordinates.push_back(batch_dims + depth == 1
                              ? column
                              : Checked(site, column, x.shape[batch_dims + d]));
  }
  Sizes shape(dims.begin() + batch_dims + depth, dims.end());
  shape.insert(shape.begin(), Product(dims.first(coordinates.size())));
  return {site.builder.Reshape(x, shape), FlatIndex(site, coordinates, dims)};
}

Results GatherNdRule(const Site& site) {
  const auto [slices, positions] =
      AddressSlices(site, site.node.Int("batch_dims", 0));
  return {site.Call("gather", {*slices.value, *positions.value})};
}

Results ScatterNdRule(const Site& site) {
  Need(site.node.Text("reduction", "none") == "none", "it has a reduction");
  Builder& builder = site.builder;
  const auto [slices, positions] = AddressSlices(site, 0);
  const Operand updates = site.Tensor(2);
  Sizes expected = positions.shape;
  expected.insert(expected.end(), slices.shape.begin() + 1, slices.shape.end());
  Need(updates.rank() == std::ssize(expected), "the updates have another rank");
  for (size_t d = 0; d < expected.size(); ++d) {
    builder.Require(updates.shape[d], SJ_EQUAL, expected[d],
                    "ScatterND: the updates do not have the indices' shape");
  }
  Sizes listed = slices.shape;
  listed.front() = Product(positions.shape);
  const Operand written = site.Call(
      "index_copy",
      {*slices.value, 0, *builder.Reshape(positions, {listed.front()}).value,
       *builder.Reshape(updates, listed).value});
  return {builder.Reshape(written, site.Input(0).shape)};
}

Results GatherElementsRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const Operand indices = site.Tensor(1);
  const int64_t axis = NormalAxis(site.node.Int("axis", 0), x.rank());
  Need(indices.rank() == x.rank(), "the indices have another rank");
  std::vector<Operand> coordinates;
  for (int64_t d = 0; d < x.rank(); ++d) {
    if (d == axis) {
      coordinates.push_back(Checked(site, indices, x.shape[d]));
      continue;
    }
    site.builder.Require(indices.shape[d], SJ_LESS + SJ_EQUAL, x.shape[d],
                         "GatherElements: the indices exceed the data");
    coordinates.push_back(Positions(site, indices.shape[d], d, x.rank()));
  }
  return {
      site.Call("gather", {*site.builder.Reshape(x, {Product(x.shape)}).value,
                           *FlatIndex(site, coordinates, x.shape).value})};
}

Results RangeRule(const Site& site) {
  Need(!IsFloat(site.Input(0).dtype), "its bounds are not integers");
  const std::vector<int64_t> steps = site.Ints(2);
  const int64_t step = steps.size() == 1 ? steps.front() : 0;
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

}  // namespace

std::vector<Rule> IndexRules() {
  return {
      {"Gather", 1, 13, GatherRule},
      {"GatherElements", 11, 13, GatherElementsRule},
      {"GatherND", 11, 13, GatherNdRule},
      {"OneHot", 11, 28, OneHotRule},
      {"Range", 11, 27, RangeRule},
      {"ScatterElements", 11, 18, ScatterElementsRule},
      {"ScatterND", 11, 18, ScatterNdRule},
      {"Trilu", 14, 14, TriluRule},
  };
}

}  // namespace shapejit::ort
