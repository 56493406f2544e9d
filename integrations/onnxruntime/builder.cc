#include "integrations/onnxruntime/builder.h"

#include <algorithm>
#include <cstring>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

bool IsNumber(const Size& size) { return size.number().has_value(); }

}  // namespace

Builder::Builder(const Graph& graph, Hints& hints, Purpose purpose,
                 const Observations* example)
    : graph_(&graph),
      hints_(&hints),
      only_moved_or_cast_(ValuesOnlyMovedOrCast(graph)),
      inputs_(program_, hints, example) {
  if (purpose == Purpose::kPlan) weights_.emplace(graph);
}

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

const Sizes& Builder::FindElements(const std::string& name) {
  Find(name);
  Operand& x = operands_.at(name);
  if (x.elements) return *x.elements;
  const int64_t count = Fix(Product(x.shape)).value_or(kMaxKnownElements + 1);
  Need((x.dtype == kI32 || x.dtype == kI64) && count <= kMaxKnownElements,
       "'" + name + "' is not a short list of integers, of a fixed length");
  if (!inputs_.Has(name)) throw NotYet("'" + name + "' is computed from data");
  Hint hint = *hints_->Find(*graph_, name);
  hint.elements = inputs_.GuessElements(name, count);
  x.elements = inputs_.AddElements(name, *hint.elements);
  hints_->Set(name, std::move(hint));
  return *x.elements;
}

Size Builder::FindSize(const std::string& name) {
  const Sizes& elements = FindElements(name);
  Need(elements.size() == 1, "'" + name + "' is not one integer");
  return elements.front();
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

void Builder::Publish(const std::string& name) {
  const auto guesses = [&](const Sizes& sizes) {
    std::vector<Guess> all;
    for (const Size& size : sizes) all.push_back(inputs_.GuessOf(size));
    return all;
  };
  const Operand& x = operands_.at(name);
  Hint hint = {guesses(x.shape)};
  if (x.elements) hint.elements = guesses(*x.elements);
  hints_->Set(name, std::move(hint));
}

bool Builder::IsUnrounded(const std::string& name) const {
  const auto found = operands_.find(name);
  return found != operands_.end() && found->second.unrounded;
}

Operand Builder::Import(const std::string& name,
                        const std::vector<std::optional<int64_t>>& sizes) {
  if (const Constant* const constant = graph_->FindConstant(name)) {
    return ImportConstant(name, *constant);
  }
  const DType dtype = graph_->DTypeOf(name);
  Hint hint = hints_->FindOrGuess(*graph_, name);
  for (size_t i = 0; i < std::min(sizes.size(), hint.dims.size()); ++i) {
    if (sizes[i] && !hint.dims[i].symbol.empty())
      hint.dims[i] = {.number = *sizes[i]};
  }
  Operand x = OperandOf(inputs_.AddTensor(name, dtype, hint.dims));
  if (hint.elements) x.elements = inputs_.AddElements(name, *hint.elements);
  return x;
}

Operand Builder::ImportConstant(const std::string& name,
                                const Constant& given) {
  Need(given.dtype.bits >= 8, "'" + name + "' has a 4-bit dtype");
  const auto form = weights_ ? weights_->Choose(name, given) : std::nullopt;
  if (!form) {
    literally_[name] = {literals_.size()};
    return Literal(given);
  }
  const auto [entry, is_new] = held_.try_emplace(form->held);
  auto& [held, index] = entry->second;
  if (is_new) {
    index = literals_.size();
    held = Literal(*form->held);
  }
  literally_[name] = {index, form->transposed};
  const Operand narrow =
      form->transposed
          ? Call("transpose", {*held.value})
          : Reshape(held, Sizes(given.shape.begin(), given.shape.end()));
  // The library keeps a constant narrow, and widens it where it is read.
  Operand x = Cast(narrow, given.dtype);
  x.constant = given;
  x.narrowed = narrow.value;
  return x;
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
  Constant given = constant;
  if (!constant.IsAligned()) {
    // A program that is only checked never reads the pages, which then take no
    // memory.
    given = weights_ ? weights_->Aligned(constant) : OnNewPages(constant);
  }
  Operand operand = {
      constant.dtype, Sizes(constant.shape.begin(), constant.shape.end()),
      program_.Constant({given.data, given.dtype, given.shape}), constant};
  literals_.push_back(std::move(given));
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

Operand Builder::Filled(DType dtype, const Sizes& shape, double number) {
  const auto data = std::make_shared<double>(number);
  const Operand scalar =
      Derived("", {.dtype = kF64, .data = data.get(), .owner = data});
  return Call("expand", {*Cast(scalar, dtype).value, shape});
}

Operand Builder::Derived(const std::string& name, const Constant& constant) {
  for (auto [entry, end] = derived_.equal_range(name); entry != end; ++entry) {
    const Constant& other = *entry->second.constant;
    if (other.dtype == constant.dtype && other.shape == constant.shape &&
        std::memcmp(other.data, constant.data, constant.bytes()) == 0) {
      return entry->second;
    }
  }
  const Constant* const source =
      name.empty() ? nullptr : graph_->FindConstant(name);
  if (source != nullptr && source->data == constant.data &&
      source->bytes() == constant.bytes()) {
    literally_[name] = {literals_.size()};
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

std::optional<Builder::Literally> Builder::FindLiteral(
    const std::string& name) const {
  const auto found = literally_.find(name);
  return found != literally_.end() ? std::optional(found->second)
                                   : std::nullopt;
}

}  // namespace shapejit::ort
