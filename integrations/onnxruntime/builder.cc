#include "integrations/onnxruntime/builder.h"

#include <algorithm>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMaxSymbolBytes = 24;

std::string TypeText(DType dtype, const Sizes& shape) {
  return NameOf(dtype) + "[" + Join(shape) + "]";
}

bool IsFixed(const Size& size) { return size.constant().has_value(); }

}  // namespace

const Operand& Builder::Find(const std::string& name) {
  if (!operands_.contains(name)) Define(name, Import(name));
  return operands_.at(name);
}

const Operand& Builder::FindWide(const std::string& name) {
  const Operand& x = Find(name);
  if (x.dtype != kF16) return x;
  const auto [entry, is_new] = widened_.try_emplace(name);
  Operand& wide = entry->second;
  if (!is_new) return wide;
  if (x.unrounded) return wide = {kF32, x.shape, x.unrounded};
  if (!x.constant) return wide = Cast(x, kF32);
  const auto data = std::make_shared<std::vector<float>>(x.constant->count());
  for (size_t i = 0; i < data->size(); ++i) {
    (*data)[i] = static_cast<float>(x.constant->Number(i));
  }
  return wide = Literal({kF32, x.constant->shape, data->data(), data});
}

void Builder::Define(const std::string& name, Operand operand) {
  if (operand.dtype == kF32 && graph_->IsF16(name)) {
    operand = {
        .dtype = kF16, .shape = operand.shape, .unrounded = operand.value};
  }
  operands_.insert_or_assign(name, std::move(operand));
}

bool Builder::IsUnrounded(const std::string& name) const {
  const auto found = operands_.find(name);
  return found != operands_.end() && found->second.unrounded;
}

Operand Builder::Import(const std::string& name) {
  if (const auto constant = graph_->FindConstant(name);
      constant && !borrowed_.contains(name)) {
    return Literal(*constant);
  }
  const DeclaredType type = graph_->TypeOf(name);
  Sizes shape;
  for (size_t i = 0; i < type.sizes.size(); ++i) {
    shape.push_back(type.sizes[i] >= 0 ? type.sizes[i]
                                       : SymbolFor(type.names[i]));
  }
  const Value value = program_.Input(TypeText(type.dtype, shape));
  prologue_.inputs.emplace_back(PassedInput{name, type.dtype, shape});
  return {type.dtype, shape, value};
}

// The symbol looks like the name, so that users know it in messages.
Size Builder::SymbolFor(const std::string& dim_name) {
  if (named_symbols_.contains(dim_name)) return named_symbols_.at(dim_name);
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  // Exporters write "?", "-1" or "None" for sizes that have nothing in common.
  const bool named =
      dim_name != "None" && std::ranges::any_of(dim_name, is_letter);
  std::string text = named ? dim_name.substr(0, kMaxSymbolBytes) : "dim";
  std::ranges::replace_if(text, std::not_fn(is_letter), '_');
  Size symbol = Size::OfDim(text + "_" + std::to_string(symbol_count_++));
  if (named) named_symbols_.emplace(dim_name, symbol);
  return symbol;
}

Operand Builder::Call(const std::string& op, const std::vector<Arg>& args) {
  const Value value = program_.Call(op, args);
  sj_type type{};
  const char* text = nullptr;
  ThrowIfError(sj_program_get_type(program_.get(), static_cast<sj_value>(value),
                                   &type, &text));
  possible_outputs_.insert(value);
  return {type.dtype, DimsOf(text), value};
}

Operand Builder::Literal(const Constant& constant) {
  Operand operand = {
      constant.dtype, Sizes(constant.shape.begin(), constant.shape.end()),
      program_.Constant({constant.data, constant.dtype, constant.shape}),
      constant};
  literals_.push_back(constant.owner);
  if (!IsFloat(constant.dtype) && constant.count() <= kMaxKnownElements) {
    Sizes& elements = operand.elements.emplace();
    for (size_t i = 0; i < constant.count(); ++i) {
      elements.emplace_back(constant.Integer(i));
    }
  }
  return operand;
}

Operand Builder::Computed(ComputedInput input) {
  Operand operand = {kI64, input.shape,
                     program_.Input(TypeText(kI64, input.shape))};
  prologue_.inputs.emplace_back(std::move(input));
  return operand;
}

Operand Builder::Materialize(Operand operand) {
  if (operand.value) return operand;
  if (operand.unrounded) {
    return Cast({kF32, operand.shape, operand.unrounded}, kF16);
  }
  const Sizes& elements = *operand.elements;
  const auto fill = [elements](const Bindings& run, std::span<int64_t> out) {
    std::ranges::transform(elements, out.begin(),
                           [&](const Size& x) { return x.Evaluate(run); });
  };
  if (!std::ranges::all_of(elements, IsFixed)) {
    return Cast(Computed({operand.shape, fill}), operand.dtype);
  }
  const auto data = std::make_shared<std::vector<int64_t>>(elements.size());
  fill({}, *data);
  Constant constant = {.dtype = kI64, .data = data->data(), .owner = data};
  for (const Size& dim : operand.shape) {
    constant.shape.push_back(*dim.constant());
  }
  return Cast(Literal(constant), operand.dtype);
}

Operand Builder::Cast(const Operand& x, DType dtype) {
  return x.dtype == dtype ? x : Call("cast", {*x.value, NameOf(dtype)});
}

Operand Builder::Reshape(const Operand& x, const Sizes& shape) {
  return x.shape == shape ? x : Call("reshape", {*x.value, Join(shape)});
}

Operand Builder::Unclamp(const Operand& x, const Operand& other) {
  Sizes shape = x.shape;
  for (int64_t i = 1; i <= std::min(x.rank(), other.rank()); ++i) {
    Size& dim = shape[x.rank() - i];
    const auto found = clamped_.find(dim.ToString());
    if (found != clamped_.end() &&
        found->second == other.shape[other.rank() - i]) {
      dim = found->second;
    }
  }
  return shape == x.shape ? x : Call("expand", {*x.value, Join(shape)});
}

void Builder::Output(const std::string& name) {
  Operand x = Materialize(Find(name));
  // Each output must be the result of an operator of its own.
  if (!possible_outputs_.contains(*x.value)) {
    x = Call("cast", {*x.value, NameOf(x.dtype)});
  }
  possible_outputs_.erase(*x.value);
  program_.Output(*x.value);
}

}  // namespace shapejit::ort
