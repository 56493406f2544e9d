#include "integrations/onnxruntime/builder.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMaxSymbolBytes = 24;

bool IsNumber(const Size& size) { return size.number().has_value(); }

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
  // The library keeps a constant narrow, and widens it where it is read.
  wide = Cast(x, kF32);
  wide.constant = x.constant;
  return wide;
}

Size Builder::FindSize(const std::string& name) {
  const Operand& x = Find(name);
  Need(x.rank() <= 1 && (x.dtype == kI32 || x.dtype == kI64),
       name + " is not one integer");
  Require(Product(x.shape), SJ_EQUAL, 1, name + " is not one integer");
  if (x.elements) return x.elements->front();
  if (!size_inputs_.contains(name)) {
    Need(std::ranges::count(inputs_, name, &PassedInput::name) > 0,
         name + " is computed from data");
    size_inputs_.emplace(name, program_.SizeInput(SymbolFor(name + "_value")));
    inputs_.push_back({.name = name, .dtype = x.dtype, .is_size = true});
  }
  return size_inputs_.at(name);
}

void Builder::ImportWithSizes(
    const std::string& name, const std::vector<std::optional<int64_t>>& sizes) {
  if (!operands_.contains(name)) Define(name, Import(name, sizes));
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

Operand Builder::Import(const std::string& name,
                        const std::vector<std::optional<int64_t>>& sizes) {
  if (const auto constant = graph_->FindConstant(name);
      constant && !borrowed_.contains(name)) {
    return ImportConstant(name, *constant);
  }
  DeclaredType type = graph_->TypeOf(name);
  for (size_t i = 0; i < std::min(sizes.size(), type.sizes.size()); ++i) {
    if (type.sizes[i] < 0) type.sizes[i] = sizes[i].value_or(-1);
  }
  PassedInput input = {name, type.dtype};
  for (size_t i = 0; i < type.sizes.size(); ++i) {
    input.dims.push_back(type.sizes[i] >= 0 ? std::to_string(type.sizes[i])
                                            : SymbolFor(type.names[i]));
  }
  const Value value =
      program_.Input(NameOf(type.dtype) + ShapeText(input.dims));
  inputs_.push_back(std::move(input));
  return OperandOf(value);
}

Operand Builder::ImportConstant(const std::string& name,
                                const Constant& given) {
  Need(given.dtype.bits >= 8, name + " has a 4-bit dtype");
  const auto form = weights_ ? weights_->Choose(name, given) : std::nullopt;
  if (!form) return Literal(given);
  const auto [entry, is_new] = held_.try_emplace(form->held);
  if (is_new) entry->second = Literal(*form->held);
  const Operand narrow =
      form->transposed ? Call("transpose", {*entry->second.value})
                       : Reshape(entry->second,
                                 Sizes(given.shape.begin(), given.shape.end()));
  // The library keeps a constant narrow, and widens it where it is read.
  Operand x = Cast(narrow, given.dtype);
  x.constant = given;
  x.narrowed = narrow.value;
  return x;
}

// The symbol looks like the name, so that users know it in messages.
std::string Builder::SymbolFor(const std::string& dim_name) {
  if (named_symbols_.contains(dim_name)) return named_symbols_.at(dim_name);
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  // Exporters write "?", "-1" or "None" for sizes that have nothing in common.
  const bool named =
      dim_name != "None" && std::ranges::any_of(dim_name, is_letter);
  std::string text = named ? dim_name.substr(0, kMaxSymbolBytes) : "dim";
  std::ranges::replace_if(text, std::not_fn(is_letter), '_');
  text += "_" + std::to_string(symbol_count_++);
  if (named) named_symbols_.emplace(dim_name, text);
  return text;
}

Operand Builder::OperandOf(Value value) const {
  return {program_.DTypeOf(value), program_.ShapeOf(value), value};
}

Operand Builder::Call(const std::string& op, const std::vector<Arg>& args) {
  return OperandOf(program_.Call(op, args));
}

std::vector<Operand> Builder::CallMany(const std::string& op,
                                       const std::vector<Arg>& args,
                                       size_t results) {
  std::vector<Operand> operands;
  operands.reserve(results);
  for (const Value value : program_.CallMany(op, args, results)) {
    operands.push_back(OperandOf(value));
  }
  return operands;
}

Operand Builder::Literal(const Constant& constant) {
  Operand operand = {
      constant.dtype, Sizes(constant.shape.begin(), constant.shape.end()),
      program_.Constant({constant.data, constant.dtype, constant.shape}),
      constant};
  literals_.push_back(constant);
  if (!IsFloat(constant.dtype) && constant.count() <= kMaxKnownElements) {
    Sizes& elements = operand.elements.emplace();
    for (size_t i = 0; i < constant.count(); ++i) {
      elements.emplace_back(constant.Integer(i));
    }
  }
  return operand;
}

Operand Builder::Scalar(float number) {
  // One for each number, or equal calls would not be seen to be equal.
  const auto data = std::make_shared<float>(number);
  return Derived("", {.dtype = kF32, .data = data.get(), .owner = data});
}

Operand Builder::Derived(const std::string& name, const Constant& constant) {
  for (auto [entry, end] = derived_.equal_range(name); entry != end; ++entry) {
    const Constant& other = *entry->second.constant;
    if (other.dtype == constant.dtype && other.shape == constant.shape &&
        std::memcmp(other.data, constant.data, constant.bytes()) == 0) {
      return entry->second;
    }
  }
  return derived_.emplace(name, Literal(constant))->second;
}

Operand Builder::Numbers(const Sizes& numbers, const Sizes& shape) {
  const auto data = std::make_shared<std::vector<int64_t>>();
  for (const Size& number : numbers) data->push_back(*number.number());
  Constant constant = {.dtype = kI64, .data = data->data(), .owner = data};
  for (const Size& dim : shape) constant.shape.push_back(*dim.number());
  return Literal(constant);
}

Operand Builder::Materialize(Operand operand) {
  if (operand.value) return operand;
  if (operand.unrounded) {
    return Cast({kF32, operand.shape, operand.unrounded}, kF16);
  }
  Need(!operand.quantized, "it would widen a large quantised constant");
  const Sizes& elements = *operand.elements;
  if (std::ranges::all_of(elements, IsNumber)) {
    return Cast(Numbers(elements, operand.shape), operand.dtype);
  }
  std::vector<Arg> pieces;
  Operand all;
  for (const Size& element : elements) {
    all = IsNumber(element) ? Numbers({element}, {1})
                            : Reshape(Call("from_size", {element}), {1});
    pieces.emplace_back(*all.value);
  }
  if (pieces.size() > 1) all = Call("concat", {Arg::List(pieces), 0});
  return Cast(Reshape(all, operand.shape), operand.dtype);
}

Operand Builder::Cast(const Operand& x, DType dtype) {
  return x.dtype == dtype ? x : Call("cast", {*x.value, NameOf(dtype)});
}

Operand Builder::Reshape(const Operand& x, const Sizes& shape) {
  return IsSameShape(x.shape, shape) ? x : Call("reshape", {*x.value, shape});
}

void Builder::Output(const std::string& name) {
  program_.Output(*Materialize(Find(name)).value);
}

Plan Builder::MakePlan(const Device& device) {
  const auto release = [](void* context, size_t index) {
    Builder& self = *static_cast<Builder*>(context);
    self.weights_->Release(self.literals_[index]);
  };
  return {device,
          program_,
          {.relaxed = 1, .release_constant = release, .release_context = this}};
}

const Sizes& Builder::ReadShape(const Operand& x) {
  for (const Size& dim : x.shape) read_dims_.insert(dim.get().unknown);
  return x.shape;
}

bool Builder::IsNonNegative(const Size& size) const {
  return (!IsNumber(size) && read_dims_.contains(size.get().unknown)) ||
         (size.PossibleOrders(0) & SJ_LESS) == 0;
}

std::string ShapeText(const std::vector<std::string>& dims) {
  std::string text;
  for (const std::string& dim : dims)
    text.append(text.empty() ? "" : ",") += dim;
  return "[" + text + "]";
}

}  // namespace shapejit::ort
