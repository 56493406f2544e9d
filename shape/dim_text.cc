// Prints dims. The parser in parser.cc reads the same grammar.

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "shape/dim.h"

namespace sj {
namespace {

std::string Print(const Dim& dim, const SymbolNames& names);

std::string PrintCall(absl::string_view function, absl::Span<const Dim> dims,
                      const SymbolNames& names) {
  return absl::StrCat(function, "(",
                      absl::StrJoin(dims, ",",
                                    [&](std::string* out, const Dim& d) {
                                      *out += Print(d, names);
                                    }),
                      ")");
}

// With the fewest digits that read back as the same number.
std::string PrintFactor(double factor) {
  std::array<char, 32> text;
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), factor).ptr};
}

std::string PrintAtom(const Atom& atom, const SymbolNames& names) {
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv:
      return PrintCall("floordiv", atom.operands, names);
    case Atom::Kind::kScale:
      return absl::StrCat("scale(", Print(atom.operands.front(), names), ",",
                          PrintFactor(atom.factor()), ")");
    case Atom::Kind::kMax:
      return PrintCall("max", atom.operands, names);
    case Atom::Kind::kBroadcast:
      return PrintCall("broadcast", atom.operands, names);
    case Atom::Kind::kSymbol:
      break;
  }
  return atom.name.empty() ? names.at(atom.id) : atom.name;
}

std::string Print(const Dim& dim, const SymbolNames& names) {
  std::string text;
  const auto append = [&text](int64_t coefficient,
                              std::vector<std::string> factors) {
    if (coefficient < 0) {
      text += '-';
    } else if (!text.empty()) {
      text += '+';
    }
    if (std::abs(coefficient) != 1 || factors.empty()) {
      factors.insert(factors.begin(), absl::StrCat(std::abs(coefficient)));
    }
    text += absl::StrJoin(factors, "*");
  };
  for (const Dim::Term& term : dim.terms()) {
    int64_t coefficient = term.coefficient;
    std::vector<std::string> factors;
    for (const AtomPtr& atom : term.factors) {
      // -floordiv(-x, k) is how ceildiv(x, k) is held.
      if (atom->kind == Atom::Kind::kFloorDiv &&
          atom->operands[0].terms().front().coefficient < 0) {
        factors.push_back(PrintCall(
            "ceildiv", {atom->operands[0] * -1, atom->operands[1]}, names));
        coefficient = -coefficient;
      } else {
        factors.push_back(PrintAtom(*atom, names));
      }
    }
    append(coefficient, std::move(factors));
  }
  if (dim.offset() != 0 || text.empty()) append(dim.offset(), {});
  return text;
}

}  // namespace

std::string Dim::ToString(const SymbolNames& names) const {
  if (overflowed()) return "overflow";
  const bool nameless = std::ranges::any_of(Symbols(), [&](const Atom* symbol) {
    return symbol->name.empty() && !names.contains(symbol->id);
  });
  return nameless ? "-1" : Print(*this, names);
}

}  // namespace sj
