#include "integrations/onnxruntime/size.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <numeric>
#include <utility>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

// These keep a chain of products or calls from growing exponentially.
constexpr size_t kMaxTerms = 16;
constexpr size_t kMaxFactors = 16;
constexpr size_t kMaxCallBytes = 512;

int64_t CheckedAdd(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) throw Unsupported("a size overflows");
  return a;
}

int64_t CheckedMultiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) throw Unsupported("a size overflows");
  return a;
}

// Removes and returns what precedes the first separator outside parentheses.
std::string_view TakeUntil(std::string_view& text,
                           std::string_view separators) {
  size_t length = 0;
  for (int depth = 0; length < text.size(); ++length) {
    const char c = text[length];
    if (depth == 0 && separators.find(c) != std::string_view::npos) break;
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
  }
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length);
  return taken;
}

bool TakePrefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

// Reads the list that follows an opening bracket, up to the closing one.
Sizes ParseList(std::string_view text) {
  text.remove_suffix(1);
  Sizes sizes;
  while (!text.empty()) {
    sizes.push_back(Size::OfDim(TakeUntil(text, ",")));
    TakePrefix(text, ',');
  }
  return sizes;
}

int64_t EvaluateFactor(std::string_view text, const Bindings& bindings) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos) return bindings.at(std::string(text));
  const std::string_view function = text.substr(0, open);
  std::vector<int64_t> x;
  for (const Size& operand : ParseList(text.substr(open + 1))) {
    x.push_back(operand.Evaluate(bindings));
  }
  if (function == "floordiv") return *FloorDiv(Size(x[0]), x[1]).constant();
  if (function == "ceildiv") return x[0] / x[1] + (x[0] % x[1] > 0 ? 1 : 0);
  if (function == "broadcast" && std::ranges::count(x, 0) > 0) return 0;
  if (function == "broadcast" || function == "max") return std::ranges::max(x);
  throw Unsupported("cannot evaluate " + std::string(text));
}

}  // namespace

Size::Size(int64_t value) : non_negative_(value >= 0) { AddTerm({}, value); }

Size Size::OfFactor(std::string text, bool non_negative) {
  Need(text.size() <= kMaxCallBytes, "a size is too complex");
  Size size;
  size.AddTerm({std::move(text)}, 1);
  size.non_negative_ = non_negative;
  return size;
}

Size Size::OfDim(std::string_view text) {
  Size sum;
  while (!text.empty()) {
    TakePrefix(text, '+');
    Size term = TakePrefix(text, '-') ? -1 : 1;
    do {
      const std::string_view factor = TakeUntil(text, "+-*");
      int64_t number = 0;
      const char* const begin = factor.data();
      const char* const end = begin + factor.size();
      term = term * (std::from_chars(begin, end, number).ptr == end
                         ? Size(number)
                         : OfFactor(std::string(factor), false));
    } while (TakePrefix(text, '*'));
    sum = sum + term;
  }
  sum.non_negative_ = true;
  return sum;
}

std::optional<int64_t> Size::constant() const {
  if (terms_.empty()) return 0;
  // The term without factors sorts first.
  const auto& [factors, coefficient] = *terms_.rbegin();
  return factors.empty() ? std::optional(coefficient) : std::nullopt;
}

std::string Size::ToString() const {
  std::string text;
  for (const auto& [factors, coefficient] : terms_) {
    if (coefficient > 0 && !text.empty()) text += '+';
    std::string term = std::to_string(coefficient);
    for (const std::string& factor : factors) term += '*' + factor;
    text += term.starts_with("1*") ? term.substr(2) : term;
  }
  return text.empty() ? "0" : text;
}

int64_t Size::Evaluate(const Bindings& bindings) const {
  int64_t sum = 0;
  for (const auto& [factors, coefficient] : terms_) {
    int64_t term = coefficient;
    for (const std::string& factor : factors) {
      term = CheckedMultiply(term, EvaluateFactor(factor, bindings));
    }
    sum = CheckedAdd(sum, term);
  }
  return sum;
}

void Size::AddTerm(const Factors& factors, int64_t coefficient) {
  int64_t& total = terms_[factors];
  total = CheckedAdd(total, coefficient);
  if (total == 0) terms_.erase(factors);
  Need(terms_.size() <= kMaxTerms && factors.size() <= kMaxFactors,
       "a size is too complex");
}

bool Size::HasOnlyPositiveTerms() const {
  const auto is_symbol = [](const std::string& f) { return !f.ends_with(')'); };
  return std::ranges::all_of(terms_, [&](const auto& term) {
    return term.second > 0 && std::ranges::all_of(term.first, is_symbol);
  });
}

Size operator+(const Size& a, const Size& b) {
  Size sum = a;
  for (const auto& [factors, coefficient] : b.terms_) {
    sum.AddTerm(factors, coefficient);
  }
  sum.non_negative_ =
      (a.non_negative_ && b.non_negative_) || sum.HasOnlyPositiveTerms();
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  Size product;
  for (const auto& [a_factors, a_coefficient] : a.terms_) {
    for (const auto& [b_factors, b_coefficient] : b.terms_) {
      Size::Factors factors;
      std::ranges::merge(a_factors, b_factors, std::back_inserter(factors));
      product.AddTerm(factors, CheckedMultiply(a_coefficient, b_coefficient));
    }
  }
  product.non_negative_ =
      (a.non_negative_ && b.non_negative_) || product.HasOnlyPositiveTerms();
  return product;
}

Size Max(const Size& a, const Size& b) {
  if ((a - b).non_negative_) return a;
  if ((b - a).non_negative_) return b;
  return Size::OfFactor("max(" + Join(Sizes{a, b}) + ")",
                        a.non_negative_ || b.non_negative_);
}

Size FloorDiv(const Size& a, int64_t divisor) {
  Size quotient;
  for (const auto& [factors, coefficient] : a.terms_) {
    const int64_t rest = coefficient % divisor;
    if (rest != 0 && !factors.empty()) {
      return Size::OfFactor("floordiv(" + Join(Sizes{a, divisor}) + ")",
                            a.non_negative_);
    }
    quotient.AddTerm(factors, coefficient / divisor - (rest < 0 ? 1 : 0));
  }
  quotient.non_negative_ = a.non_negative_;
  return quotient;
}

Size Product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1),
                         std::multiplies<>());
}

std::string Join(std::span<const Size> sizes) {
  std::string text;
  for (const Size& size : sizes) {
    text += (text.empty() ? "" : ",") + size.ToString();
  }
  return text;
}

Sizes DimsOf(std::string_view type) {
  return ParseList(type.substr(type.find('[') + 1));
}

}  // namespace shapejit::ort
