// Nodes that turn floats into integer codes and back, and products of codes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/quantized.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {

namespace {

// A constant of up to this many codes may be held as floats.
constexpr size_t kMaxWidenedCodes = size_t{16} << 10;

bool IsOneElement(const Operand& x) { return IsSame(Product(x.shape), 1); }

// A zero point that is absent or all zeros is none.
bool HasZeroPoint(const Site& site, size_t index) {
  if (!site.Has(index)) return false;
  const std::optional<Constant>& zero = site.Input(index).constant;
  for (size_t i = 0; zero && i < zero->count(); ++i) {
    if (zero->Number(i) != 0) return true;
  }
  return !zero;
}

// A scale or zero point, in a shape that broadcasts to x.
Operand ParameterFor(const Site& site, size_t index, const Operand& x) {
  const Operand parameter = site.Tensor(index);
  if (IsOneElement(parameter)) {
    Operand scalar = site.builder.Reshape(parameter, {});
    scalar.constant = parameter.constant;
    return scalar;
  }
  const int64_t axis = NormalAxis(site.node.Int("axis", 1), x.rank());
  if (const int64_t block = site.node.Int("block_size", 0); block > 0) {
    Need(parameter.rank() == x.rank(), "the scales are not one for each block");
    const Operand blocks =
        site.Call("div", {*site.Call("arange", {x.shape[axis]}).value,
                          block,
                          {"rounding_mode", "floor"}});
    return site.Call("gather", {*parameter.value, *blocks.value, axis});
  }
  Need(parameter.rank() == 1, "the scales are not one for each slice");
  Sizes shape(x.rank() - axis, 1);
  shape.front() = parameter.shape.front();
  return site.builder.Reshape(parameter, shape);
}

Operand Encode(const Site& site, const Operand& x, const Operand& scale,
               const std::optional<Operand>& zero, DType dtype) {
  Operand y = site.Map("round", {site.Map("div", {x, scale})});
  if (zero) y = site.Map("add", {y, site.builder.Cast(*zero, kF32)});
  return site.builder.Cast(y, dtype);  // This saturates.
}

// Of a scale or a zero point that is one constant. One that is absent is 0.
std::optional<double> NumberOf(const std::optional<Operand>& x) {
  if (!x) return 0;
  if (!x->constant || x->rank() > 0) return std::nullopt;
  return x->constant->Number(0);
}

// Whether the scale keeps codes apart and in their order.
bool HasSoundScale(const Quantized& x) {
  const double scale = NumberOf(x.scale).value_or(0);
  return x.IsPlain() && scale > 1e-30 && scale < 1e30;
}

Results QuantizeLinearRule(const Site& site) {
  const Node& node = site.node;
  site.NeedOnly(
      3, {"axis", "block_size", "output_dtype", "precision", "saturate"});
  const Operand x = site.Tensor(0);
  Need(x.dtype == kF32 && site.Input(1).dtype == kF32 &&
           node.Int("precision", 0) <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
       "it does not divide in f32");
  DType dtype = site.Has(2) ? site.Input(2).dtype : kU8;
  if (const int64_t type = node.Int("output_dtype", 0); type != 0) {
    dtype = DTypeFromOnnx(type);
  }
  std::optional<Operand> zero;
  if (HasZeroPoint(site, 2)) zero = ParameterFor(site, 2, x);
  const Operand scale = ParameterFor(site, 1, x);
  if (const Quantized* const given = x.quantized.get();
      given != nullptr && HasSoundScale(*given) &&
      given->codes.dtype == dtype &&
      NumberOf(given->scale) == NumberOf(scale) && NumberOf(zero) &&
      NumberOf(given->zero) == NumberOf(zero)) {
    return {given->codes};
  }
  return {site.builder.Reshape(Encode(site, x, scale, zero, dtype), x.shape)};
}

Results DequantizeLinearRule(const Site& site) {
  site.NeedOnly(3, {"axis", "block_size", "output_dtype"});
  const Operand codes = site.Tensor(0);
  Quantized x = {codes, ParameterFor(site, 1, codes)};
  if (HasZeroPoint(site, 2)) x.zero = ParameterFor(site, 2, codes);
  if (const int64_t type = site.node.Int("output_dtype", 0); type != 0) {
    const DType dtype = DTypeFromOnnx(type);
    Need((dtype == kF16 ? kF32 : dtype) == x.scale.dtype,
         "the result's dtype is not the scale's");
  }
  Operand y = {.dtype = x.scale.dtype, .shape = codes.shape};
  if (codes.constant && codes.constant->count() > kMaxWidenedCodes) {
    const Graph& graph = site.builder.graph();
    const std::string& name = site.node.outputs[0];
    Need(graph.SoleReaderOf(name) != nullptr && !graph.IsF16(name),
         "it would widen a large constant");
  } else {
    y = Decode(site, x);
  }
  y.quantized = std::make_shared<const Quantized>(x);
  return {y};
}

Quantized QuantizeByRange(const Site& site, const Operand& x) {
  Need(x.dtype == kF32, "the input is not f32");
  const std::vector<Operand> parts =
      site.builder.CallMany("dynamic_quantize", {*x.value}, 3);
  return {parts[0], parts[1], parts[2]};
}

Results DynamicQuantizeLinearRule(const Site& site) {
  const Quantized x = QuantizeByRange(site, site.Tensor(0));
  return {x.codes, x.scale, *x.zero};
}

// The scales are not read.
Operand ProductOfCodes(const Site& site, const Quantized& a,
                       const Quantized& b) {
  Need(!a.zero || a.zero->rank() == 0,
       "the left factor has several zero points");
  return site.Call("int_matmul",
                   {*a.codes.value, *b.codes.value, a.ZeroArg(), b.ZeroArg()});
}

Operand ProductOf(const Site& site, const Quantized& a, const Quantized& b) {
  Need(a.scale.rank() == 0 && b.scale.rank() <= 1 && a.scale.dtype == kF32,
       "the scales are not f32, and one for each factor or column");
  return site.Map("mul", {site.builder.Cast(ProductOfCodes(site, a, b), kF32),
                          site.Map("mul", {a.scale, b.scale})});
}

Operand WithBias(const Site& site, const Operand& product, size_t index) {
  if (!site.Has(index)) return product;
  return site.builder.Reshape(site.Map("add", {product, site.Tensor(index)}),
                              product.shape);
}

Results MatMulIntegerRule(const Site& site) {
  const size_t absent = site.input_count();
  return {ProductOfCodes(site, FactorAt(site, 0, absent, 2),
                         FactorAt(site, 1, absent, 3))};
}

Results MatMulIntegerToFloatRule(const Site& site) {
  site.NeedOnly(7, {});
  return {WithBias(
      site, ProductOf(site, FactorAt(site, 0, 2, 4), FactorAt(site, 1, 3, 5)),
      6)};
}

Results DynamicQuantizeMatMulRule(const Site& site) {
  site.NeedOnly(5, {});
  const Quantized a = QuantizeByRange(site, site.Tensor(0));
  return {WithBias(site, ProductOf(site, a, FactorAt(site, 1, 2, 3)), 4)};
}

// Picks rows of codes, and only then makes floats of them.
std::optional<Operand> GatherCodes(const Site& site) {
  const Operand& table = site.Input(0);
  if (!table.quantized || table.value || site.node.Int("axis", 0) != 0) {
    return std::nullopt;
  }
  const auto rows_of = [&](const Operand& x) {
    if (x.rank() < table.rank()) return x;
    return site.Call("gather", {*x.value, *site.Tensor(1).value, 0});
  };
  const Quantized& all = *table.quantized;
  Quantized rows = {rows_of(all.codes), rows_of(all.scale)};
  if (all.zero) rows.zero = rows_of(*all.zero);
  return Decode(site, rows);
}

// The right factor of a MatMul or Gemm, if it is of bytes with one scale, or a
// matrix with one for each column.
std::optional<Quantized> RightCodes(const Site& site) {
  const std::shared_ptr<const Quantized>& given = site.Input(1).quantized;
  if (!given || given->codes.dtype.bits != 8 ||
      (given->codes.rank() != 2 && !given->IsPlain())) {
    return std::nullopt;
  }
  Quantized b = *given;
  const bool transposed = site.node.Int("transB", 0) != 0;
  if (transposed) b.codes = site.Call("transpose", {*b.codes.value});
  const auto is_by_column = [&](Operand& x) {
    if (x.rank() == 0) return true;
    const Size columns = b.codes.shape[1];
    if (!IsSameShape(x.shape, transposed ? Sizes{columns, 1} : Sizes{columns}))
      return false;
    x = site.builder.Reshape(x, {columns});
    return true;
  };
  if (!is_by_column(b.scale) || (b.zero && !is_by_column(*b.zero))) {
    return std::nullopt;
  }
  return b;
}

std::optional<Operand> MultiplyCodes(const Site& site) {
  const Node& node = site.node;
  const std::optional<Quantized> b = RightCodes(site);
  if (!b || b->scale.dtype != kF32) return std::nullopt;
  const bool is_plain = node.Int("transA", 0) == 0 &&
                        node.Float("alpha", 1) == 1 &&
                        node.Float("beta", 1) == 1;
  if (const std::shared_ptr<const Quantized>& a = site.Input(0).quantized;
      a && a->IsPlain()) {
    Need(is_plain, "it would multiply codes as floats");
    return WithBias(site, ProductOf(site, *a, *b), 2);
  }
  if (!is_plain || b->zero || !b->codes.constant || b->codes.rank() != 2)
    return std::nullopt;
  // The library widens the codes as it reads them.
  const Operand product = site.Call(
      "matmul",
      {*site.Tensor(0).value, *site.builder.Cast(b->codes, kF32).value});
  return WithBias(site, site.Map("mul", {product, b->scale}), 2);
}

// For a node that picks among the elements of its first input.
std::optional<Operand> PickCodes(const Site& site, const Rule& rule) {
  const Operand& x = site.Input(0);
  if (!x.quantized || !x.value || !HasSoundScale(*x.quantized) || site.Wants(1))
    return std::nullopt;
  Quantized picked = *x.quantized;
  picked.codes = site.builder.Materialize(
      rule.apply(site.WithFirstInput(picked.codes)).front());
  Operand y = Decode(site, picked);
  y.quantized = std::make_shared<const Quantized>(std::move(picked));
  return y;
}

}  // namespace

Operand Decode(const Site& site, const Quantized& x) {
  Builder& builder = site.builder;
  Operand y = builder.Cast(x.codes, kF32);
  if (x.zero) y = site.Map("sub", {y, builder.Cast(*x.zero, kF32)});
  y = site.Map("mul", {y, builder.Cast(x.scale, kF32)});
  return builder.Cast(builder.Reshape(y, x.codes.shape), x.scale.dtype);
}

Quantized FactorAt(const Site& site, size_t codes, size_t scale, size_t zero) {
  const auto parameter = [&](size_t index) {
    const Operand x = site.Tensor(index);
    return IsOneElement(x) ? site.builder.Reshape(x, {}) : x;
  };
  Quantized factor = {site.Tensor(codes)};
  if (site.Has(scale)) factor.scale = parameter(scale);
  if (HasZeroPoint(site, zero)) factor.zero = parameter(zero);
  return factor;
}

std::optional<Operand> ReadCodes(const Site& site, const Rule& rule) {
  static const std::set<std::string> pickers = {
      "Flatten", "MaxPool",   "Reshape",  "Slice",
      "Squeeze", "Transpose", "Unsqueeze"};
  const std::string& op = site.node.op;
  if (op == "Gather") return GatherCodes(site);
  if (op == "MatMul" || op == "Gemm") return MultiplyCodes(site);
  if (pickers.contains(op)) return PickCodes(site, rule);
  return std::nullopt;
}

std::vector<Rule> QuantizeRules() {
  return {
      {"DequantizeLinear", 10, 28, DequantizeLinearRule},
      {"DynamicQuantizeLinear", 11, 11, DynamicQuantizeLinearRule},
      {"MatMulInteger", 10, 10, MatMulIntegerRule},
      {"QuantizeLinear", 10, 28, QuantizeLinearRule},
      {"com.microsoft.DynamicQuantizeMatMul", 1, 1, DynamicQuantizeMatMulRule},
      {"com.microsoft.MatMulIntegerToFloat", 1, 1, MatMulIntegerToFloatRule},
  };
}

}  // namespace shapejit::ort
