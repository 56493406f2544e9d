#include "integrations/onnxruntime/inputs.h"

#include <algorithm>
#include <utility>

namespace shapejit::ort {
namespace {

constexpr int32_t kAllOrders = SJ_LESS + SJ_EQUAL + SJ_GREATER;
constexpr const char* kAssumed =
    "the sizes must be of the kind that the plan is for";

}  // namespace

int64_t Formula::Evaluate(const Program& program,
                          const Bindings& bindings) const {
  std::vector<int64_t> numbers;
  numbers.reserve(operands.size());
  for (const Size& operand : operands)
    numbers.push_back(program.Evaluate(operand, bindings));
  return function(numbers);
}

bool Inputs::Has(const std::string& name) const {
  return std::ranges::count(passed_, name, &PassedInput::name) > 0;
}

Value Inputs::AddTensor(const std::string& name, DType dtype,
                        const std::vector<Guess>& dims) {
  const Value value = program_->Input(NameOf(dtype) + ShapeText(dims));
  const Sizes shape = program_->ShapeOf(value);
  passed_.push_back({.name = name, .sizes = shape});
  for (size_t d = 0; d < dims.size(); ++d) {
    if (dims[d].symbol.empty()) continue;
    Bind(shape[d], dims[d].symbol,
         example_ != nullptr ? std::optional(example_->at(name).dims[d])
                             : std::nullopt);
  }
  return value;
}

Sizes Inputs::AddElements(const std::string& name,
                          const std::vector<Guess>& elements) {
  Sizes sizes;
  for (const Guess& guess : elements) {
    const size_t index = sizes.size();
    const int64_t sign = guess.negated ? -1 : 1;
    sizes.emplace_back(guess.number);
    passed_.push_back({name, index, guess});
    if (!guess.symbol.empty()) {
      const Size symbol = program_->SizeInput(guess.symbol);
      Bind(
          symbol, guess.symbol,
          example_ != nullptr
              ? std::optional(sign * example_->at(name).elements.value()[index])
              : std::nullopt);
      sizes.back() = symbol * sign;
      passed_.back().sizes = {symbol};
    }
  }
  return sizes;
}

Size Inputs::AddFormula(Formula formula) {
  if (std::ranges::all_of(formula.operands, [](const Size& size) {
        return size.number().has_value();
      })) {
    return formula.Evaluate(*program_, {});
  }
  const std::string text = hints_->NewSymbol().symbol;
  Size symbol = program_->SizeInput(text);
  Bind(symbol, text,
       example_ != nullptr
           ? std::optional(formula.Evaluate(*program_, bindings_))
           : std::nullopt);
  passed_.push_back({.formula = std::move(formula), .sizes = {symbol}});
  return symbol;
}

std::vector<Guess> Inputs::GuessElements(const std::string& name,
                                         size_t count) {
  std::vector<Guess> guesses(count);
  for (size_t i = 0; i < count; ++i) {
    guesses[i] = example_ != nullptr
                     ? Guess{.number = example_->at(name).elements.value()[i]}
                     : hints_->NewSymbol();
  }
  return guesses;
}

Guess Inputs::GuessOf(const Size& size) {
  if (const std::optional<int64_t> number = size.number())
    return {.number = *number};
  const auto [entry, is_new] = guesses_.try_emplace(size.get().unknown);
  if (is_new) entry->second = hints_->NewSymbol();
  return entry->second;
}

void Inputs::Bind(const Size& symbol, const std::string& text,
                  std::optional<int64_t> value) {
  const bool is_new =
      guesses_.try_emplace(symbol.get().unknown, Guess{.symbol = text}).second;
  if (is_new && value) bindings_.emplace_back(symbol, *value);
}

bool Inputs::IsLikely(const Size& left, int32_t orders,
                      const Size& right) const {
  const int32_t possible = left.PossibleOrders(right);
  if ((possible & orders) == 0) return false;
  if ((possible & ~orders) == 0 || example_ == nullptr) return true;
  const Size a = program_->Evaluate(left, bindings_);
  return (a.PossibleOrders(program_->Evaluate(right, bindings_)) & orders) != 0;
}

bool Inputs::Assume(const Size& left, int32_t orders, const Size& right) {
  const bool holds = IsLikely(left, orders, right);
  program_->Require(left, holds ? orders : kAllOrders - orders, right,
                    kAssumed);
  return holds;
}

std::optional<int64_t> Inputs::Fix(const Size& size) {
  if (size.number() || example_ == nullptr) return size.number();
  const int64_t number = program_->Evaluate(size, bindings_);
  program_->Require(size, SJ_EQUAL, number, kAssumed);
  return number;
}

}  // namespace shapejit::ort
