#include "shape/parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "shape/condition.h"
#include "shape/form_limits.h"

namespace sj {
namespace {

// Products of sums multiply out, so a short text could stand for a huge form.
constexpr size_t kMaxTerms = 16;
constexpr size_t kMaxShapeTerms = 4096;
constexpr int kMaxNesting = 8;
constexpr int64_t kMaxFactors = 1024;

size_t CountTerms(const Dim& dim) {
  return dim.terms().size() + (dim.offset() != 0 ? 1 : 0);
}

bool IsTooComplex(const Dim& dim) {
  return CountTerms(dim) > kMaxTerms ||
         !IsWithin(dim, {.factors = kMaxFactors});
}

absl::Status TooComplex() {
  return Error(kValueError, "too complex: multiplied out, a dim may have ",
               kMaxTerms, " terms and ", kMaxFactors, " factors, nested ",
               kMaxNesting, " deep, and the product of all dims ",
               kMaxShapeTerms);
}

class Parser {
 public:
  Parser(absl::string_view text, const SymbolTable& known)
      : text_(text), rest_(text), known_(known) {}

  SymbolTable& declared() { return declared_; }

  absl::StatusOr<TensorType> ParseType() {
    const absl::string_view dtype = TakeName();
    if (dtype.empty()) return Expected("a dtype, as in f32[n,3]");
    TensorType type;
    SJ_ASSIGN_OR_RETURN(type.dtype, ParseDType(dtype));
    if (!Take("[")) return Expected("'['");
    size_t terms = 1;
    while (!Take("]")) {
      if (!type.shape.empty() && !Take(",")) return Expected("',' or ']'");
      if (type.rank() == kMaxRank) {
        return Error(kShapeError, "more than ", kMaxRank, " dims");
      }
      SJ_ASSIGN_OR_RETURN(Dim dim, ParseDim());
      terms *= std::max<size_t>(CountTerms(dim), 1);
      if (terms > kMaxShapeTerms) return TooComplex();
      type.shape.push_back(std::move(dim));
    }
    if (!Peek().empty()) return Expected("nothing after ']'");
    if (type.NominalBytes().overflowed()) {
      return Error(kShapeError, "its size in bytes overflows 64 bits");
    }
    return type;
  }

  absl::StatusOr<Shape> ParseDims() {
    const bool bracketed = Take("[");
    Shape dims;
    while (bracketed ? !Take("]") : !Peek().empty()) {
      if (!dims.empty() && !Take(",")) return Expected("','");
      if (dims.size() == kMaxRank) {
        return Error(kShapeError, "more than ", kMaxRank, " dims");
      }
      SJ_ASSIGN_OR_RETURN(dims.emplace_back(), ParseSum(0));
      if (dims.back().overflowed()) {
        return Error(kShapeError, "a dim overflows 64 bits");
      }
    }
    if (!Peek().empty()) return Expected("nothing after ']'");
    if (!declared_.empty()) {
      return Error(kValueError, "no input has a dim named ",
                   declared_.begin()->first);
    }
    size_t terms = 1;
    for (const Dim& dim : dims) terms *= std::max<size_t>(CountTerms(dim), 1);
    if (terms > kMaxShapeTerms) return TooComplex();
    return dims;
  }

  absl::StatusOr<Dim> ParseSymbol() {
    const std::string name(TakeName());
    if (name.empty()) return Expected("a name");
    SJ_ASSIGN_OR_RETURN(Dim symbol, ParseDeclaration(name));
    if (!Peek().empty()) return Expected("nothing more");
    return symbol;
  }

 private:
  absl::StatusOr<Dim> ParseDim() {
    const absl::string_view start = rest_;
    if (Take("-1") && AtEndOfDim()) return Dim::Symbol();
    rest_ = start;
    if (const absl::string_view name = TakeName();
        !name.empty() && (At("<=") || At(">=") || At("%"))) {
      return ParseDeclaration(std::string(name));
    }
    rest_ = start;
    SJ_ASSIGN_OR_RETURN(Dim dim, ParseSum(0));
    if (dim.overflowed()) return Error(kShapeError, "a dim overflows 64 bits");
    if (Le(0, dim).truth() == Truth::kFalse) {
      return Error(kShapeError, "the dim ", dim.ToString(),
                   " is negative; write -1 for an unknown size");
    }
    return dim;
  }

  absl::StatusOr<Dim> ParseDeclaration(const std::string& name) {
    Range range;
    int64_t divisor = 1;
    std::set<const int64_t*> given;
    while (!AtEndOfDim()) {
      int64_t* field = nullptr;
      if (Take("<=")) {
        field = &range.max;
      } else if (Take(">=")) {
        field = &range.min;
      } else if (Take("%")) {
        field = &divisor;
      }
      if (field == nullptr) return Expected("'<=', '>=', '%', ',' or ']'");
      if (!given.insert(field).second)
        return Error(kValueError, name, " has the same kind of bound twice");
      SJ_ASSIGN_OR_RETURN(*field, ParseInteger());
    }
    if (divisor == 0 || range.max - range.max % divisor < range.min) {
      return Error(kShapeError, "no size meets the bounds of ", name);
    }
    const Dim wanted = Dim::Symbol(name, range, divisor);
    const Dim* earlier = Find(name);
    if (earlier == nullptr) return declared_[name] = wanted;
    const Range have = earlier->range();
    if (!range.Contains(have.min) || !range.Contains(have.max) ||
        earlier->divisor() % divisor != 0) {
      return Error(kShapeError, Declaration(*wanted.symbol()),
                   " says more than the earlier ",
                   Declaration(*earlier->symbol()),
                   "; give a symbol's bounds where it first appears");
    }
    return *earlier;
  }

  absl::StatusOr<Dim> ParseSum(int depth) {
    if (depth > kMaxNesting) return TooComplex();
    Dim sum = 0;
    int64_t sign = Take("-") ? -1 : 1;
    do {
      SJ_ASSIGN_OR_RETURN(const Dim product, ParseProduct(depth));
      sum = sum + product * sign;
      if (IsTooComplex(sum)) return TooComplex();
      sign = At("-") ? -1 : 1;
    } while (Take("+") || Take("-"));
    return sum;
  }

  absl::StatusOr<Dim> ParseProduct(int depth) {
    Dim product = 1;
    do {
      SJ_ASSIGN_OR_RETURN(const Dim factor, ParseFactor(depth));
      product = product * factor;
      if (IsTooComplex(product)) return TooComplex();
    } while (Take("*"));
    return product;
  }

  absl::StatusOr<Dim> ParseFactor(int depth) {
    if (Take("(")) {
      SJ_ASSIGN_OR_RETURN(Dim inner, ParseSum(depth + 1));
      if (!Take(")")) return Expected("')'");
      return inner;
    }
    const std::string name(TakeName());
    if (name.empty()) {
      if (Peek().empty() || !absl::ascii_isdigit(Peek().front())) {
        return Expected("a size, a name or -1");
      }
      return ParseInteger();
    }
    if (Take("(")) return ParseCall(name, depth + 1);
    if (const Dim* symbol = Find(name)) return *symbol;
    return declared_[name] = Dim::Symbol(name);
  }

  absl::StatusOr<Dim> ParseCall(const std::string& function, int depth) {
    if (function == "scale") return ParseScale(depth);
    std::vector<Dim> operands;
    do {
      SJ_ASSIGN_OR_RETURN(operands.emplace_back(), ParseSum(depth));
    } while (Take(","));
    if (!Take(")")) return Expected("')'");
    if (function == "max" || function == "broadcast") {
      return std::accumulate(operands.begin() + 1, operands.end(), operands[0],
                             function == "max" ? Max : BroadcastOf);
    }
    if (function != "floordiv" && function != "ceildiv") {
      return Error(kValueError, "unknown function ", Quote(function),
                   "; there are floordiv, ceildiv, scale, max and broadcast");
    }
    const int64_t divisor = operands.back().constant().value_or(0);
    if (operands.size() != 2 || divisor <= 0) {
      return Error(kValueError, function,
                   " takes a dim and a positive constant");
    }
    return function == "floordiv" ? FloorDiv(operands[0], divisor)
                                  : CeilDiv(operands[0], divisor);
  }

  absl::StatusOr<Dim> ParseScale(int depth) {
    SJ_ASSIGN_OR_RETURN(const Dim dim, ParseSum(depth));
    if (!Take(",")) return Expected("','");
    const absl::string_view text = Peek();
    double factor = 0;  // Stays so if the text is no number.
    const char* const end =
        std::from_chars(text.data(), text.data() + text.size(), factor).ptr;
    if (!std::isfinite(factor) || factor <= 0) {
      return Expected("a positive, finite number");
    }
    rest_.remove_prefix(end - text.data());
    if (!Take(")")) return Expected("')'");
    return Scale(dim, factor);
  }

  absl::StatusOr<int64_t> ParseInteger() {
    const absl::string_view digits = TakeWhile(absl::ascii_isdigit);
    if (digits.empty()) return Expected("an integer");
    int64_t value = 0;
    if (!absl::SimpleAtoi(digits, &value)) {
      return Error(kShapeError, Quote(digits), " overflows 64 bits");
    }
    return value;
  }

  const Dim* Find(const std::string& name) const {
    for (const SymbolTable* table : {&known_, &declared_}) {
      if (auto it = table->find(name); it != table->end()) return &it->second;
    }
    return nullptr;
  }

  // The text that is left, from its first character that is not a space.
  absl::string_view Peek() {
    return rest_ = absl::StripLeadingAsciiWhitespace(rest_);
  }
  bool At(absl::string_view token) { return absl::StartsWith(Peek(), token); }
  bool AtEndOfDim() { return At(",") || At("]") || Peek().empty(); }
  bool Take(absl::string_view token) {
    return At(token) && absl::ConsumePrefix(&rest_, token);
  }

  absl::string_view TakeWhile(bool (*accept)(unsigned char)) {
    const absl::string_view text = Peek();
    rest_.remove_prefix(std::ranges::find_if_not(text, accept) - text.begin());
    return text.substr(0, text.size() - rest_.size());
  }

  absl::string_view TakeName() {
    if (Peek().empty() || absl::ascii_isdigit(Peek().front())) return {};
    return TakeWhile(
        [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; });
  }

  absl::Status Expected(absl::string_view what) {
    if (Peek().empty())
      return Error(kValueError, "expected ", what, " at the end");
    return Error(kValueError, "expected ", what, " at character ",
                 text_.size() - rest_.size() + 1);
  }

  absl::string_view text_;
  absl::string_view rest_;
  const SymbolTable& known_;
  SymbolTable declared_;
};

absl::Status CheckTextLength(absl::string_view text) {
  if (text.size() <= kMaxTypeTextBytes) return absl::OkStatus();
  return Error(kValueError, "longer than ", kMaxTypeTextBytes, " bytes");
}

}  // namespace

absl::StatusOr<TensorType> ParseTensorType(absl::string_view text,
                                           SymbolTable& symbols) {
  const std::string context = absl::StrCat("bad type ", Quote(text));
  SJ_RETURN_IF_ERROR(Annotate(context, CheckTextLength(text)));
  Parser parser(text, symbols);
  absl::StatusOr<TensorType> type = parser.ParseType();
  if (!type.ok()) return Annotate(context, type.status());
  symbols.merge(parser.declared());
  return type;
}

absl::StatusOr<Dim> ParseSymbol(absl::string_view text, SymbolTable& symbols) {
  const std::string context = absl::StrCat("bad size ", Quote(text));
  SJ_RETURN_IF_ERROR(Annotate(context, CheckTextLength(text)));
  Parser parser(text, symbols);
  absl::StatusOr<Dim> symbol = parser.ParseSymbol();
  if (!symbol.ok()) return Annotate(context, symbol.status());
  symbols.merge(parser.declared());
  return symbol;
}

absl::Status CheckComplexity(const Dim& dim) {
  return IsTooComplex(dim) ? TooComplex() : absl::OkStatus();
}

absl::StatusOr<Shape> ParseDims(absl::string_view text,
                                const SymbolTable& symbols) {
  const std::string context = absl::StrCat("bad dims ", Quote(text));
  SJ_RETURN_IF_ERROR(Annotate(context, CheckTextLength(text)));
  absl::StatusOr<Shape> dims = Parser(text, symbols).ParseDims();
  if (!dims.ok()) return Annotate(context, dims.status());
  return dims;
}

}  // namespace sj
