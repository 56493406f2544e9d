// What the values that enter a partition are expected to be like. A plan is
// prepared for that, and each run checks it. So a wrong hint costs another
// plan, and never a result.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HINTS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HINTS_H_

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// The most elements that are followed as sizes.
inline constexpr int64_t kMaxKnownElements = 64;

// A number, or else a symbol. Sizes that have one symbol are equal.
struct Guess {
  friend auto operator<=>(const Guess&, const Guess&) = default;

  std::string Text() const {
    return symbol.empty() ? std::to_string(number) : symbol;
  }

  int64_t number = 0;
  std::string symbol;
  bool negated = false;  // Of a symbol, which is never negative itself.
};

struct Hint {
  std::vector<Guess> dims;
  // Of a small tensor of integers that are used as sizes.
  std::optional<std::vector<Guess>> elements;
};

// One input of one run.
struct Observed {
  std::vector<int64_t> dims;
  std::optional<std::vector<int64_t>> elements;  // If they could be sizes.
};
using Observations = std::map<std::string, Observed>;

class Hints {
 public:
  // What has been set, or else what the graph declares. Null if that is
  // nothing.
  const Hint* Find(const Graph& graph, const std::string& name);
  // The same, but where nothing is declared, it guesses the rank.
  const Hint& FindOrGuess(const Graph& graph, const std::string& name);
  void Set(const std::string& name, Hint hint) {
    hints_[name] = std::move(hint);
  }
  // For the results of a node that is left to ONNX Runtime. Each gets a hint,
  // however little is declared.
  void GuessResults(const Graph& graph, const Node& node);
  Guess NewSymbol() { return {.symbol = UnusedName("dim")}; }

  // Those of some values.
  Hints Only(const std::vector<std::string>& names) const;
  // These keep only the hints of a run's inputs, and it breaks none of them.
  // The first gives up no more than it must, and the second has nothing but
  // numbers.
  Hints Loosened(const Observations& run) const;
  Hints Exact(const Observations& run) const;
  // Says how a run breaks a hint. Empty if it breaks none.
  std::string Contradiction(const Observations& run) const;

 private:
  void SetRank(const std::string& name, size_t rank);
  std::string UnusedName(const std::string& stem);
  Guess SymbolFor(const std::string& dim_name);

  std::map<std::string, Hint> hints_;
  std::map<std::string, std::string> named_symbols_;
  std::set<std::string> symbols_;
};

// As in "[batch,12]".
std::string ShapeText(const std::vector<Guess>& dims);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_HINTS_H_
