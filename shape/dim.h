// A size: a constant, or an expression over symbols.

#ifndef SHAPEJIT_SHAPE_DIM_H_
#define SHAPEJIT_SHAPE_DIM_H_

#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "shape/arithmetic.h"

namespace sj {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

// Values of symbols, by Atom::id.
using Bindings = std::map<uint64_t, int64_t>;

// What to call symbols that have no name, by Atom::id.
using SymbolNames = std::map<uint64_t, std::string>;

// An immutable polynomial over atoms, kept in one canonical form so that terms
// cancel. Cheap to copy.
//
// There is no operator==, because the answer may be unknown: see condition.h.
class Dim {
 public:
  struct Term {
    int64_t coefficient;           // Never 0.
    std::vector<AtomPtr> factors;  // Sorted, never empty.
  };

  // NOLINTNEXTLINE(google-explicit-constructor): a constant is a Dim.
  Dim(int64_t constant = 0) : offset_(constant) {}
  explicit Dim(AtomPtr atom);

  // A new symbol, distinct from all others whatever its name. One with no name
  // prints as -1. `range` is not negative and holds a multiple of `divisor`.
  static Dim Symbol(std::string name = "", Range range = {},
                    int64_t divisor = 1);

  std::optional<int64_t> constant() const;
  // The symbol, if this is nothing but one symbol; otherwise null.
  const Atom* symbol() const;
  bool overflowed() const { return offset_ == kOverflow; }

  // The value is offset() plus the sum of terms().
  int64_t offset() const { return offset_; }
  absl::Span<const Term> terms() const;

  // Bounds that hold for every binding.
  Range range() const;
  // A number that divides the value for every binding; 0 if the value is 0.
  int64_t divisor() const;
  // Each symbol that the value depends on, once.
  std::vector<const Atom*> Symbols() const;

  // This with the bound symbols replaced by their values.
  Dim Bind(const Bindings& bindings) const;

  // As in "2*n+1". An expression over a nameless symbol is "-1".
  std::string ToString(const SymbolNames& names = {}) const;

  friend Dim Sum(absl::Span<const Dim> dims);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim FloorDiv(const Dim& dim, int64_t divisor);

 private:
  // Sorts and combines `terms`.
  Dim(int64_t offset, std::vector<Term> terms);

  int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;  // Null for a constant.
};

// What a polynomial cannot express: a symbol, or a function of other dims.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kScale, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  Range range;
  int64_t divisor = 1;

  // Of a symbol.
  uint64_t id = 0;
  std::string name;

  // Of a function. The second operand of kFloorDiv is a positive constant, and
  // that of kScale holds the bits of its factor.
  std::vector<Dim> operands;

  // Of kScale.
  double factor() const {
    return std::bit_cast<double>(operands.back().offset());
  }
};

Dim Sum(absl::Span<const Dim> dims);
Dim Product(absl::Span<const Dim> dims);
inline Dim operator+(const Dim& a, const Dim& b) { return Sum({a, b}); }
inline Dim operator-(const Dim& a, const Dim& b) { return Sum({a, b * -1}); }

// `divisor` is positive.
Dim FloorDiv(const Dim& dim, int64_t divisor);
Dim CeilDiv(const Dim& dim, int64_t divisor);

// floor(dim * factor) in double, or for a whole factor the exact product.
// `factor` is positive and finite.
Dim Scale(const Dim& dim, double factor);

Dim Max(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);

// The size that `a` and `b` broadcast to, if they are compatible. It is not
// Max(a, b), because 0 and 1 give 0.
Dim BroadcastOf(const Dim& a, const Dim& b);

// Orders by form, not by value. Dims of the same form are equal; dims of
// different forms may be equal too.
std::strong_ordering CompareForms(const Dim& a, const Dim& b);

struct FormLess {
  bool operator()(const Dim& a, const Dim& b) const {
    return std::is_lt(CompareForms(a, b));
  }
};

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_DIM_H_
