#include "integrations/onnxruntime/hints.h"

#include <algorithm>
#include <utility>

#include "integrations/onnxruntime/ranks.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMaxSymbolBytes = 24;

bool IsLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::vector<Guess> Numbers(const std::vector<int64_t>& numbers) {
  std::vector<Guess> guesses;
  guesses.reserve(numbers.size());
  for (const int64_t number : numbers) guesses.push_back({.number = number});
  return guesses;
}

// Gives each size of a run a guess that it does not break.
class Loosener {
 public:
  explicit Loosener(Hints& hints) : hints_(&hints) {}

  std::vector<Guess> Fit(const std::vector<Guess>& old,
                         const std::vector<int64_t>& seen) {
    std::vector<Guess> guesses;
    guesses.reserve(seen.size());
    for (size_t i = 0; i < seen.size(); ++i) {
      // Of another rank nothing is known, but that a 1 is likely to stay.
      guesses.push_back(old.size() == seen.size() ? Fit(old[i], seen[i])
                        : seen[i] == 1            ? Guess{.number = 1}
                                                  : Unknown(seen[i]));
    }
    return guesses;
  }

 private:
  // Sizes that had one guess, and that are still equal, have one again.
  Guess Fit(const Guess& old, int64_t seen) {
    if (old.symbol.empty() && old.number == seen) return old;
    const auto [entry, is_new] = fitted_.try_emplace({old, seen});
    if (is_new) {
      const bool may_stay =
          !old.symbol.empty() && !IsSpecial(seen) && old.negated == (seen < 0);
      entry->second =
          may_stay && kept_.insert(old.symbol).second ? old : Unknown(seen);
    }
    return entry->second;
  }

  // Models write -1 for "the rest", and the extreme integers for "no limit".
  static bool IsSpecial(int64_t number) {
    return number == -1 || number <= -INT32_MAX || number >= INT32_MAX;
  }

  Guess Unknown(int64_t seen) {
    if (IsSpecial(seen)) return {.number = seen};
    Guess guess = hints_->NewSymbol();
    guess.negated = seen < 0;
    return guess;
  }

  Hints* hints_;
  std::map<std::pair<Guess, int64_t>, Guess> fitted_;
  std::set<std::string> kept_;
};

}  // namespace

const Hint* Hints::Find(const Graph& graph, const std::string& name) {
  if (const auto found = hints_.find(name); found != hints_.end())
    return &found->second;
  const DeclaredShape* const shape = graph.ShapeOf(name);
  if (shape == nullptr) return nullptr;
  Hint& hint = hints_[name];
  for (size_t d = 0; d < shape->sizes.size(); ++d) {
    hint.dims.push_back(shape->sizes[d] >= 0 ? Guess{.number = shape->sizes[d]}
                                             : SymbolFor(shape->names[d]));
  }
  return &hint;
}

const Hint& Hints::FindOrGuess(const Graph& graph, const std::string& name) {
  if (Find(graph, name) == nullptr)
    SetRank(name, RankForReaders(graph, name, 1));
  return hints_.at(name);
}

void Hints::SetRank(const std::string& name, size_t rank) {
  std::vector<Guess> dims(rank);
  std::ranges::generate(dims, [&] { return NewSymbol(); });
  Set(name, {std::move(dims)});
}

void Hints::GuessResults(const Graph& graph, const Node& node) {
  size_t most_dims = 0;
  const Hint* first = nullptr;
  for (const std::string& name : node.inputs) {
    const Hint* const input = name.empty() ? nullptr : Find(graph, name);
    if (input == nullptr) continue;
    most_dims = std::max(most_dims, input->dims.size());
    if (&name == &node.inputs.front()) first = input;
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    const bool is_like_first = i == 0 && first != nullptr && KeepsShape(node);
    if (Find(graph, name) == nullptr) {
      SetRank(name, FixedRank(node, i).value_or(RankForReaders(
                        graph, name,
                        is_like_first ? first->dims.size() : most_dims)));
    }
    std::vector<Guess>& dims = hints_.at(name).dims;
    if (node.op == "NonZero" && first != nullptr && dims.size() == 2) {
      dims.front() = {.number = std::max<int64_t>(std::ssize(first->dims), 1)};
    }
    for (size_t d = 0;
         is_like_first && dims.size() == first->dims.size() && d < dims.size();
         ++d) {
      if (!dims[d].symbol.empty()) dims[d] = first->dims[d];
    }
  }
}

Hints Hints::Only(const std::vector<std::string>& names) const {
  Hints result;
  for (const std::string& name : names) {
    const auto found = hints_.find(name);
    if (found == hints_.end()) continue;
    const auto& [dims, elements] = result.hints_[name] = found->second;
    for (const Guess& guess : dims) result.symbols_.insert(guess.symbol);
    for (const Guess& guess : elements.value_or(dims))
      result.symbols_.insert(guess.symbol);
  }
  return result;
}

Hints Hints::Loosened(const Observations& run) const {
  Hints result;
  result.symbols_ = symbols_;
  Loosener loosener(result);
  for (const auto& [name, seen] : run) {
    const auto found = hints_.find(name);
    const Hint old = found != hints_.end() ? found->second : Hint();
    result.hints_[name] =
        old.elements && seen.elements
            ? Hint{Numbers(seen.dims),
                   loosener.Fit(*old.elements, *seen.elements)}
            : Hint{loosener.Fit(old.dims, seen.dims)};
  }
  return result;
}

Hints Hints::Exact(const Observations& run) const {
  Hints result;
  for (const auto& [name, seen] : run) {
    Hint& hint = result.hints_[name] = {Numbers(seen.dims)};
    const auto old = hints_.find(name);
    if (old != hints_.end() && old->second.elements && seen.elements) {
      hint.elements = Numbers(*seen.elements);
    }
  }
  return result;
}

std::string Hints::Contradiction(const Observations& run) const {
  const Hints loosened = Loosened(run);
  for (const auto& [name, hint] : loosened.hints_) {
    const auto old = hints_.find(name);
    if (old == hints_.end() || old->second.dims == hint.dims) continue;
    return "'" + name + "' has the shape " +
           ShapeText(Numbers(run.at(name).dims)) + ", where " +
           ShapeText(old->second.dims) + " was expected";
  }
  return "";
}

std::string Hints::UnusedName(const std::string& stem) {
  std::string name = stem;
  for (size_t i = symbols_.size(); !symbols_.insert(name).second; ++i) {
    name = stem + "_" + std::to_string(i);
  }
  return name;
}

// The symbol is the name wherever it can be, so that users know it in messages.
Guess Hints::SymbolFor(const std::string& dim_name) {
  // Exporters write "?", "-1" or "None" for sizes that have nothing in common.
  if (dim_name == "None" || std::ranges::none_of(dim_name, IsLetter))
    return NewSymbol();
  const auto [entry, is_new] = named_symbols_.try_emplace(dim_name);
  if (is_new) {
    std::string text = dim_name.substr(0, kMaxSymbolBytes);
    std::ranges::replace_if(
        text, [](char c) { return !IsLetter(c) && (c < '0' || c > '9'); }, '_');
    entry->second = UnusedName(IsLetter(text.front()) ? text : "dim_" + text);
  }
  return {.symbol = entry->second};
}

std::string ShapeText(const std::vector<Guess>& dims) {
  std::string text;
  for (const Guess& dim : dims)
    text.append(text.empty() ? "" : ",") += dim.Text();
  return "[" + text + "]";
}

}  // namespace shapejit::ort
