// Nodes that sum or compare along axes: matrix products, reductions, running
// sums, rankings, softmax and the norms.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

std::vector<int64_t> AxesFrom(int64_t first, int64_t rank) {
  std::vector<int64_t> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Operand Scaled(const Site& site, const Operand& x, double factor) {
  if (factor == 1) return x;
  Need(IsFloat(x.dtype), "integers cannot be scaled");
  return site.Call("mul", {*x.value, factor});
}

// A matrix or a batch of them, transposed if the attribute says so.
Operand MatrixInput(const Site& site, size_t index, const char* attribute) {
  Operand x = site.Tensor(index);
  if (site.node.Int(attribute, 0) == 0 || x.rank() < 2) return x;
  std::vector<int64_t> order = AxesFrom(0, x.rank());
  std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  return site.Call("transpose", {*x.value, ListArg(order)});
}

// Also Gemm and FusedMatMul, which are MatMul with attributes and an addend.
Results MatMulRule(const Site& site) {
  const Node& node = site.node;
  Need(node.Int("transBatchA", 0) == 0 && node.Int("transBatchB", 0) == 0,
       "the batch dims are transposed");
  const Operand a = MatrixInput(site, 0, "transA");
  const Operand b = MatrixInput(site, 1, "transB");
  const Operand product = Scaled(
      site, site.Call("matmul", {*a.value, *b.value}), node.Float("alpha", 1));
  const double beta = node.Float("beta", 1);
  if (!site.Has(2) || beta == 0) return {product};
  const Operand sum =
      site.Map("add", {product, Scaled(site, site.Tensor(2), beta)});
  return {site.builder.Reshape(sum, product.shape)};
}

// What the CPU provider gives for a reduction of no elements.
Operand OfNoElements(const Site& site, const Operand& x,
                     const std::vector<int64_t>& axes, bool keeps) {
  const std::string& op = site.node.op;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double number = op == "ReduceMin"                       ? kInfinity
                        : op == "ReduceMax" && x.dtype != kBool ? -kInfinity
                                                                : 0;
  return site.builder.Filled(
      x.dtype, site.Call("sum", {*x.value, ListArg(axes), keeps}).shape,
      number);
}

// Reverses the order of numbers, and is its own inverse.
Operand Mirrored(const Site& site, const Operand& x) {
  if (x.dtype == kBool) return site.Map("logical_not", {x});
  if (IsFloat(x.dtype)) return site.Map("neg", {x});
  return site.Call(
      "sub", {{"input", x.dtype == kU8 ? UINT8_MAX : -1}, {"other", *x.value}});
}

auto ReductionBy(const std::string& op) {
  return [op](const Site& site) -> Results {
    Operand x = site.Tensor(0);
    const bool is_norm = site.node.op == "ReduceL2";
    const bool is_least = site.node.op == "ReduceMin";
    Need((op != "mean" && !is_norm) || IsFloat(x.dtype),
         "the input is not a float");
    auto axes = site.Ints("axes", 1).value_or(std::vector<int64_t>{});
    if (axes.empty() && site.node.Int("noop_with_empty_axes", 0) == 0)
      axes = AxesFrom(0, x.rank());
    if (axes.empty() || x.rank() == 0)
      return {is_norm ? site.Map("abs", {x}) : x};
    const bool keeps = site.node.Int("keepdims", 1) != 0;
    for (int64_t& axis : axes) axis = NormalAxis(axis, x.rank());
    for (const int64_t axis : axes) {
      if (op != "sum" && !site.builder.Assume(x.shape[axis], SJ_GREATER, 0)) {
        return {OfNoElements(site, x, axes, keeps)};
      }
    }
    if (is_norm) x = site.Map("mul", {x, x});
    if (is_least) x = Mirrored(site, x);
    const Operand y = site.builder.Cast(
        site.Call(op, {*x.value, ListArg(axes), keeps}), x.dtype);
    return {is_norm ? site.Map("sqrt", {y}) : is_least ? Mirrored(site, y) : y};
  };
}

Operand Reversed(const Site& site, const Operand& x, int64_t axis) {
  return site.Call("slice", {*x.value, axis, {"step", -1}});
}

Results CumSumRule(const Site& site) {
  const std::vector<int64_t> axes = site.Ints(1);
  Need(axes.size() == 1, "there is not one axis");
  Operand x = site.Tensor(0);
  const int64_t axis = NormalAxis(axes.front(), x.rank());
  const bool reverses = site.node.Int("reverse", 0) != 0;
  if (reverses) x = Reversed(site, x, axis);
  if (site.node.Int("exclusive", 0) != 0) {
    static constexpr int64_t kZero = 0;  // In every dtype.
    const Operand zero =
        site.builder.Literal({.dtype = x.dtype, .data = &kZero});
    Sizes edge = x.shape;
    edge[axis] = 1;
    const Operand zeros = site.Call("expand", {*zero.value, edge});
    const Operand shifted =
        site.Call("concat", {Arg::List({*zeros.value, *x.value}), axis});
    x = site.Call("slice", {*shifted.value, axis, 0, x.shape[axis]});
  }
  const Operand sums =
      site.builder.Cast(site.Call("cumsum", {*x.value, axis}), x.dtype);
  return {reverses ? Reversed(site, sums, axis) : sums};
}

Results ArgMaxRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const int64_t axis = NormalAxis(site.node.Int("axis", 0), x.rank());
  const bool keeps_axis = site.node.Int("keepdims", 1) != 0;
  if (!site.builder.Assume(x.shape[axis], SJ_GREATER, 0)) {
    Sizes shape = x.shape;
    shape[axis] = 1;
    if (!keeps_axis) shape.erase(shape.begin() + axis);
    site.builder.Require(Product(shape), SJ_EQUAL, 0,
                         "ArgMax: the axis is empty");
    return {site.builder.Filled(kI64, shape, 0)};
  }
  const auto first_of = [&](const Operand& items) {
    return site.Call("argmax", {*items.value, axis, keeps_axis});
  };
  if (site.node.Int("select_last_index", 0) == 0) return {first_of(x)};
  const Operand from_end = first_of(Reversed(site, x, axis));
  return {site.Call(
      "sub", {{"input", x.shape[axis] - 1}, {"other", *from_end.value}})};
}

// The results are always sorted, which ONNX allows.
Results TopKRule(const Site& site) {
  const Operand x = site.Tensor(0);
  const Sizes count =
      site.Has(1) ? site.Elements(1) : Sizes{site.node.Int("k", -1)};
  Need(count.size() == 1, "k is not one number");
  return site.builder.CallMany(
      "topk",
      {*x.value, count.front(), NormalAxis(site.node.Int("axis", -1), x.rank()),
       site.node.Int("largest", 1) != 0},
      2);
}

Results SoftmaxRule(const Site& site) {
  const Operand x = site.Tensor(0);
  // Before opset 13, the axis and all later ones count as one.
  const bool flattens = site.node.version < 13;
  const int64_t axis =
      NormalAxis(site.node.Int("axis", flattens ? 1 : -1), x.rank());
  Sizes shape = x.shape;
  if (flattens) {
    shape[axis] = Product(std::span(x.shape).subspan(axis));
    shape.resize(axis + 1);
  }
  const Operand rows = site.builder.Reshape(x, shape);
  return {
      site.builder.Reshape(site.Call("softmax", {*rows.value, axis}), x.shape)};
}

enum class Norm : uint8_t { kLayer, kRms };

// Normalises x from `axis` on. The inputs at `scale` and `shift` may be absent.
Operand Normalize(const Site& site, Norm norm, const Operand& x, int64_t axis,
                  double epsilon, size_t scale, size_t shift) {
  const bool centred = norm == Norm::kLayer;
  const Sizes row(x.shape.begin() + axis, x.shape.end());
  const auto fits = [&](size_t index) {
    return !site.Has(index) || (IsSameShape(site.Input(index).shape, row) &&
                                site.Input(index).dtype == x.dtype);
  };
  const bool fused =
      fits(scale) && fits(shift) && (centred || !site.Has(shift));
  std::vector<Arg> args = {*x.value, {"eps", epsilon}, {"dim", axis}};
  if (fused && site.Has(scale)) {
    args.emplace_back("weight", *site.Tensor(scale).value);
  }
  if (fused && site.Has(shift)) {
    args.emplace_back("bias", *site.Tensor(shift).value);
  }
  Operand y = site.Call(centred ? "layer_norm" : "rms_norm", args);
  if (fused) return y;
  if (site.Has(scale)) {
    Need(site.Input(scale).dtype == x.dtype, "the scale has another dtype");
    y = site.Map("mul", {y, site.Tensor(scale)});
  }
  if (site.Has(shift)) y = site.Map("add", {y, site.Tensor(shift)});
  return site.builder.Reshape(y, x.shape);
}

template <Norm kNorm>
Results NormRule(const Site& site) {
  Need(site.node.Int("stash_type", 1) == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
       "stash_type is not float");
  const Operand x = site.Tensor(0);
  const int64_t axis = NormalAxis(site.node.Int("axis", -1), x.rank());
  const double epsilon = site.node.Float("epsilon", 1e-5F);
  const Operand y = Normalize(site, kNorm, x, axis, epsilon, 1, 2);
  if (kNorm == Norm::kRms || (!site.Wants(1) && !site.Wants(2))) {
    return {y};
  }
  const auto row_mean = [&](const Operand& rows) {
    return site.Call("mean",
                     {*rows.value, ListArg(AxesFrom(axis, x.rank())), true});
  };
  const Operand stashed = site.builder.Cast(x, kF32);
  const Operand mean = row_mean(stashed);
  const Operand centred = site.Map("sub", {stashed, mean});
  const Operand variance = row_mean(site.Map("mul", {centred, centred}));
  return {y, mean,
          site.Map("rsqrt", {site.Call("add", {*variance.value, epsilon})})};
}

// Its inputs are x, skip, scale, shift and bias, with no shift for RMS norm.
template <Norm kNorm>
Results SkipNormRule(const Site& site) {
  Need(!site.Wants(1) && !site.Wants(2), "it gives the mean or the variance");
  const bool has_shift = kNorm == Norm::kLayer;
  const size_t bias = has_shift ? 4 : 3;
  Operand sum = site.Tensor(0);
  if (site.Has(bias)) sum = site.Map("add", {sum, site.Tensor(bias)});
  sum = site.Map("add", {sum, site.Tensor(1)});
  const Operand y = Normalize(site, kNorm, sum, NormalAxis(-1, sum.rank()),
                              site.node.Float("epsilon", 1e-12F), 2,
                              has_shift ? 3 : site.input_count());
  return {y, {}, {}, sum};
}

}  // namespace

std::vector<Rule> ReductionRules() {
  return {
      {"ArgMax", 1, 13, ArgMaxRule},
      {"CumSum", 11, 14, CumSumRule},
      {"Gemm", 7, 13, MatMulRule},
      {"LayerNormalization", 1, 17, NormRule<Norm::kLayer>},
      {"MatMul", 1, 13, MatMulRule},
      {"RMSNormalization", 23, 23, NormRule<Norm::kRms>},
      {"ReduceL2", 1, 18, ReductionBy("sum")},
      {"ReduceMax", 1, 20, ReductionBy("max")},
      {"ReduceMean", 1, 18, ReductionBy("mean")},
      {"ReduceMin", 1, 20, ReductionBy("max")},
      {"ReduceSum", 1, 13, ReductionBy("sum")},
      {"SimplifiedLayerNormalization", 1, 1, NormRule<Norm::kRms>},
      {"Softmax", 1, 13, SoftmaxRule},
      {"TopK", 1, 24, TopKRule},
      {"com.microsoft.FusedMatMul", 1, 1, MatMulRule},
      {"com.microsoft.SkipLayerNormalization", 1, 1,
       SkipNormRule<Norm::kLayer>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 1,
       SkipNormRule<Norm::kRms>},
  };
}

}  // namespace shapejit::ort
