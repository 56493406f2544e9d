// Shape arithmetic: nodes on short integer tensors whose elements follow from
// the inputs' sizes. They are worked out as expressions, and run no kernel. So
// are the few steps by which exporters make a float of a fixed size, as in 1 /
// sqrt(width), since the library can compile in only what is a number.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// Sums of a size and a few constants up to this cannot overflow in a run, which
// for a size is an error.
constexpr int64_t kMaxAddend = int64_t{1} << 48;

int64_t Fixed(const Size& size) {
  Need(size.number().has_value(), "not a constant");
  return *size.number();
}

// A tensor with one dim, or with none if `scalar`.
Operand Known(DType dtype, Sizes elements, bool scalar = false) {
  Need(std::ssize(elements) <= kMaxKnownElements &&
           (!scalar || elements.size() == 1),
       "too many elements");
  Sizes shape = scalar ? Sizes{} : Sizes{std::ssize(elements)};
  return {.dtype = dtype,
          .shape = std::move(shape),
          .elements = std::move(elements)};
}

Operand KnownIn(DType dtype, Sizes elements,
                const std::vector<int64_t>& shape) {
  Operand x = Known(dtype, std::move(elements));
  x.shape.assign(shape.begin(), shape.end());
  Need(IsSame(Product(x.shape), std::ssize(*x.elements)),
       "another number of elements");
  return x;
}

std::vector<int64_t> FixedShape(const Operand& x) {
  std::vector<int64_t> shape;
  for (const Size& dim : x.shape) shape.push_back(Fixed(dim));
  return shape;
}

// The elements of the first input that strides lead to from `first`.
Operand Picked(const Site& site, int64_t first,
               const std::vector<int64_t>& shape,
               const std::vector<int64_t>& strides) {
  std::vector<int64_t> places = {first};
  for (size_t d = 0; d < shape.size(); ++d) {
    for (const int64_t place : std::exchange(places, {})) {
      for (int64_t i = 0; i < shape[d]; ++i)
        places.push_back(place + i * strides[d]);
    }
  }
  Sizes elements;
  for (const int64_t place : places)
    elements.push_back(site.Elements(0).at(place));
  return KnownIn(site.Input(0).dtype, std::move(elements), shape);
}

std::vector<int64_t> StridesOf(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(),
                      int64_t{1}, std::multiplies<>());
  return strides;
}

// Applies `function` to each position of the inputs, which broadcast.
template <typename Function>
Operand Zip(const Site& site, DType dtype, Function function) {
  size_t count = 1;
  bool scalar = true;
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.Elements(i).size() != 1) count = site.Elements(i).size();
    scalar = scalar && site.Input(i).rank() == 0;
  }
  Sizes elements;
  for (size_t position = 0; position < count; ++position) {
    Sizes x;
    for (size_t i = 0; i < site.input_count(); ++i) {
      const Sizes& all = site.Elements(i);
      Need(all.size() == count || all.size() == 1, "does not broadcast");
      x.push_back(all[all.size() == 1 ? 0 : position]);
    }
    elements.push_back(function(x));
  }
  return Known(dtype, std::move(elements), scalar);
}

Size FoldEqual(const Site& site, const Size& a, const Size& b) {
  // Exporters compare the dims of a shape with -1.
  const auto is_below = [&](const Size& low, const Size& high) {
    return low.number().value_or(0) < 0 && site.builder.IsNonNegative(high);
  };
  if (is_below(a, b) || is_below(b, a)) return 0;
  const int32_t orders = a.PossibleOrders(b);
  Need(orders == SJ_EQUAL || (orders & SJ_EQUAL) == 0, "undecided");
  return orders == SJ_EQUAL ? 1 : 0;
}

bool IsHuge(const Size& size) {
  const int64_t value = size.number().value_or(0);
  return value < -kMaxAddend || value > kMaxAddend;
}

Size TruncatedQuotient(const Builder& builder, const Size& size,
                       int64_t divisor) {
  if (divisor < 0)
    return 0 - TruncatedQuotient(builder, size, Fixed(0 - Size(divisor)));
  if (builder.IsNonNegative(size)) return FloorDiv(size, divisor);
  return FloorDiv(Max(size, 0), divisor) - FloorDiv(Max(0 - size, 0), divisor);
}

Size FoldArithmetic(const Site& site, const Sizes& x) {
  const std::string& op = site.node.op;
  Need(x.size() == (op == "Neg" || op == "Not" ? 1 : 2), "too many inputs");
  if (op == "Neg") return 0 - x[0];
  if (op == "Not") return 1 - x[0];
  // Exporters write the largest integer for "no limit".
  if (op == "Min" && IsSame(x[0], INT64_MAX)) return x[1];
  if (op == "Min" && IsSame(x[1], INT64_MAX)) return x[0];
  Need((x[0].number() && x[1].number()) || std::ranges::none_of(x, IsHuge),
       "may overflow");
  if (op == "Add") return x[0] + x[1];
  if (op == "Sub") return x[0] - x[1];
  if (op == "Mul" || op == "And") return x[0] * x[1];
  if (op == "Max") return Max(x[0], x[1]);
  if (op == "Min") return Min(x[0], x[1]);
  if (op == "Mod" && site.node.Int("fmod", 0) == 0)
    return FloorMod(x[0], Fixed(x[1]));
  const Size quotient = TruncatedQuotient(site.builder, x[0], Fixed(x[1]));
  return op == "Div" ? quotient : x[0] - quotient * x[1];
}

Operand FoldElementwise(const Site& site) {
  return Zip(site, site.Input(0).dtype,
             [&](const Sizes& x) { return FoldArithmetic(site, x); });
}

Operand FoldCast(const Site& site) {
  const DType dtype = DTypeFromOnnx(site.node.Int("to", 0));
  return Zip(site, dtype, [&](const Sizes& x) {
    return dtype == kBool ? 1 - FoldEqual(site, x[0], 0) : x[0];
  });
}

Operand FoldGather(const Site& site) {
  const Sizes& x = site.Elements(0);
  NormalAxis(site.node.Int("axis", 0), site.Input(0).rank());
  Sizes elements;
  for (const int64_t index : site.Ints(1)) {
    elements.push_back(x[NormalAxis(index, std::ssize(x))]);
  }
  return Known(site.Input(0).dtype, elements, site.Input(1).rank() == 0);
}

Operand FoldSlice(const Site& site) {
  const auto only = [&](const char* name, size_t index, int64_t fallback) {
    const auto list = site.Ints(name, index).value_or(std::vector{fallback});
    Need(list.size() == 1, "not one axis");
    return list.front();
  };
  std::vector<int64_t> shape = FixedShape(site.Input(0));
  std::vector<int64_t> strides = StridesOf(shape);
  const int64_t axis = NormalAxis(only("axes", 3, 0), std::ssize(shape));
  const int64_t step = only("steps", 4, 1);
  const int64_t size = shape[axis];
  const int64_t given_end = only("ends", 2, 0);
  Need(step == 1 || (step == -1 && size > 0 && given_end < INT32_MAX),
       "has another step");
  const auto bound = [&](int64_t index, int64_t least) {
    return std::clamp(index < 0 ? index + size : index, least,
                      step > 0 ? size : size - 1);
  };
  const int64_t start = bound(only("starts", 1, 0), 0);
  shape[axis] = std::max<int64_t>(
      (bound(given_end, step > 0 ? 0 : -1) - start) * step, 0);
  const int64_t first = start * strides[axis];
  strides[axis] *= step;
  return Picked(site, first, shape, strides);
}

Operand FoldTranspose(const Site& site) {
  const std::vector<int64_t> shape = FixedShape(site.Input(0));
  const std::vector<int64_t> swap = {1, 0};
  Need(shape.size() == 2 &&
           site.node.Find<std::vector<int64_t>>("perm").value_or(swap) == swap,
       "not of a matrix");
  return Picked(site, 0, {shape[1], shape[0]}, {1, shape[1]});
}

Operand FoldConcat(const Site& site) {
  Sizes elements;
  for (size_t i = 0; i < site.input_count(); ++i) {
    NormalAxis(site.node.Int("axis", 0), site.Input(i).rank());
    const Sizes& x = site.Elements(i);
    elements.insert(elements.end(), x.begin(), x.end());
  }
  return Known(site.Input(0).dtype, elements);
}

Operand FoldUnsqueeze(const Site& site) {
  const auto axes = site.Ints("axes", 1);
  Need(site.Input(0).rank() == 0 && axes && axes->size() == 1, "too many dims");
  NormalAxis(axes->front(), 1);
  return Known(site.Input(0).dtype, site.Elements(0));
}

Operand FoldSqueeze(const Site& site) {
  const auto axes = site.Ints("axes", 1).value_or(std::vector<int64_t>{0});
  Need(axes.size() == 1, "not one axis");
  NormalAxis(axes.front(), site.Input(0).rank());
  return Known(site.Input(0).dtype, site.Elements(0), true);
}

Operand FoldReshape(const Site& site) {
  const Sizes& x = site.Elements(0);
  std::vector<int64_t> shape = site.Ints(1);
  int64_t others = 1;
  for (const int64_t size : shape) {
    Need(size == -1 || (0 < size && size <= kMaxKnownElements / others),
         "not a plain size");
    others *= std::abs(size);
  }
  std::ranges::replace(shape, -1, std::ssize(x) / others);
  return KnownIn(site.Input(0).dtype, x, shape);
}

Operand FoldConstantOfShape(const Site& site) {
  const std::vector<int64_t> shape = site.Ints(0);
  const auto value = site.node.Find<Constant>("value");
  Need(value && value->count() == 1 && !IsFloat(value->dtype) &&
           shape.size() == 1 && 0 <= shape[0] && shape[0] <= kMaxKnownElements,
       "not a short list of integers");
  return Known(value->dtype, Sizes(shape[0], value->Integer(0)));
}

// Sizes are i64, so a narrower dtype is right only while they fit it.
void CheckFits(const Site& site, const Operand& x) {
  if (x.dtype == kI64 || x.dtype == kBool) return;
  Need(x.dtype == kI32, "not a dtype for sizes");
  for (const Size& element : *x.elements) {
    const std::string rule = element.ToString() + " must fit int32";
    site.builder.Require(element, SJ_GREATER + SJ_EQUAL, INT32_MIN, rule);
    site.builder.Require(element, SJ_LESS + SJ_EQUAL, INT32_MAX, rule);
  }
}

// The one element of an input, if it is known.
std::optional<double> SoleNumber(const Site& site, size_t index) {
  const Operand& x = site.Input(index);
  if (x.rank() > 1) return std::nullopt;
  if (x.elements) {
    // A double holds it, so a cast to f32 rounds only once.
    if (x.elements->size() != 1 || IsHuge(x.elements->front())) return {};
    return x.elements->front().number();
  }
  if (!x.constant || x.constant->count() != 1 || x.dtype != kF32) return {};
  return x.constant->Number(0);
}

// Only operators that IEEE 754 rounds correctly, as the kernels do.
std::optional<Operand> FoldFloat(const Site& site) {
  const std::string& op = site.node.op;
  const bool is_cast = op == "Cast";
  const size_t arity = op == "Div" || op == "Mul" ? 2 : 1;
  if ((arity == 1 && !is_cast && op != "Sqrt" && op != "Reciprocal") ||
      site.input_count() != arity ||
      (is_cast ? site.node.Int("to", 0) != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
               : site.Input(0).dtype != kF32) ||
      site.builder.graph().IsF16(site.node.outputs.front())) {
    return std::nullopt;
  }
  const std::optional<double> left = SoleNumber(site, 0);
  const std::optional<double> right = SoleNumber(site, arity - 1);
  if (!left || !right) return std::nullopt;
  const auto a = static_cast<float>(*left);
  const auto b = static_cast<float>(*right);
  const auto result = std::make_shared<float>(a);
  if (op == "Sqrt") *result = std::sqrt(a);
  if (op == "Reciprocal") *result = 1 / a;
  if (op == "Div") *result = a / b;
  if (op == "Mul") *result = a * b;
  const int64_t rank =
      std::max(site.Input(0).rank(), site.Input(arity - 1).rank());
  return site.builder.Literal({.dtype = kF32,
                               .shape = std::vector<int64_t>(rank, 1),
                               .data = result.get(),
                               .owner = result});
}

// Single numbers that a Concat joins to sizes are sizes too. Were the result
// read as a whole instead, all that is known of the others would be lost.
void ReadNumbersAmongSizes(const Site& site) {
  std::vector<size_t> numbers;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const Operand& x = site.Input(i);
    if (x.dtype != kI64 || (!x.elements && !IsSameShape(x.shape, Sizes{1})))
      return;
    if (!x.elements) numbers.push_back(i);
  }
  const std::string& result = site.node.outputs.front();
  const auto takes_sizes = [&](const Node* reader) {
    return reader->op == "ConstantOfShape" ||
           (reader->inputs.front() != result &&
            (reader->op == "Reshape" || reader->op == "Expand" ||
             reader->op == "Resize"));
  };
  if (std::ranges::none_of(site.builder.graph().ReadersOf(result), takes_sizes))
    return;
  for (const size_t index : numbers) site.Elements(index);
}

}  // namespace

std::optional<Operand> Fold(const Site& site) {
  if (std::optional<Operand> number = FoldFloat(site)) return number;
  static const std::map<std::string, Operand (*)(const Site&)> folds = {
      {"Add", FoldElementwise},
      {"And", FoldElementwise},
      {"Cast", FoldCast},
      {"Concat", FoldConcat},
      {"ConstantOfShape", FoldConstantOfShape},
      {"Div", FoldElementwise},
      {"Equal",
       [](const Site& s) {
         return Zip(s, kBool,
                    [&](const Sizes& x) { return FoldEqual(s, x[0], x[1]); });
       }},
      {"Gather", FoldGather},
      {"Max", FoldElementwise},
      {"Min", FoldElementwise},
      {"Mod", FoldElementwise},
      {"Mul", FoldElementwise},
      {"Neg", FoldElementwise},
      {"Not", FoldElementwise},
      {"Reshape", FoldReshape},
      {"Slice", FoldSlice},
      {"Squeeze", FoldSqueeze},
      {"Sub", FoldElementwise},
      {"Transpose", FoldTranspose},
      {"Unsqueeze", FoldUnsqueeze},
      {"Where",
       [](const Site& s) {
         return Zip(s, s.Input(1).dtype, [](const Sizes& x) {
           return Fixed(x[0]) != 0 ? x[1] : x[2];
         });
       }},
  };
  const auto found = folds.find(site.node.op);
  if (found == folds.end()) return std::nullopt;
  const std::string& op = site.node.op;
  if (op == "Concat") ReadNumbersAmongSizes(site);
  // Exporters arrange the amounts of a Pad as a matrix.
  const bool takes_matrices =
      op == "Reshape" || op == "Slice" || op == "Transpose";
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.Has(i) && (!site.Input(i).elements ||
                        (site.Input(i).rank() > 1 && !takes_matrices))) {
      return std::nullopt;
    }
  }
  try {
    Operand result = found->second(site);
    CheckFits(site, result);
    return result;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // The node's rule computes it with kernels instead.
  }
}

}  // namespace shapejit::ort
