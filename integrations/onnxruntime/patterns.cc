#include "integrations/onnxruntime/patterns.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <set>
#include <utility>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

using Name = std::string;

// A match looks back from the last node of a group, and replaces only that one.
// The others stay for as long as something else reads them.
class Matcher {
 public:
  explicit Matcher(const Graph& graph) : types_(graph) {}

  // Takes the graph's nodes in order, and returns what should stand for each.
  Node Visit(const Node& node) {
    Translate(node, types_);
    std::optional<Node> match = MatchNorm(node);
    if (!match) match = MatchScaleOrShift(node);
    if (!match) match = MatchGelu(node);
    // A constant with more dims than the input would have changed the shape.
    const bool matched = match && ShapeOf(match->inputs.front()) ==
                                      ShapeOf(node.outputs.front());
    Node result = matched ? *match : node;
    result.outputs = node.outputs;
    producers_.insert_or_assign(node.outputs.front(), result);
    return result;
  }

 private:
  const Sizes& ShapeOf(const Name& name) { return types_.Find(name).shape; }

  const Node* Producer(const Name& name, const std::string& op) const {
    const auto found = producers_.find(name);
    return found != producers_.end() && found->second.op == op ? &found->second
                                                               : nullptr;
  }

  // The two inputs of a node, in both orders.
  static std::vector<std::pair<Name, Name>> Orders(const Node* node) {
    if (node == nullptr) return {};
    const std::vector<Name>& x = node->inputs;
    return {{x[0], x[1]}, {x[1], x[0]}};
  }

  std::optional<double> Scalar(const Name& name) {
    const std::optional<Constant>& x = types_.Find(name).constant;
    return x && x->count() == 1 ? std::optional(x->Number(0)) : std::nullopt;
  }

  // If `mean` averages over the last dims and keeps them, the first of those.
  std::optional<int64_t> RowAxis(const Node* mean) {
    if (mean == nullptr || mean->Int("keepdims", 1) == 0) return std::nullopt;
    const int64_t rank = std::ssize(ShapeOf(mean->inputs[0]));
    std::set<int64_t> axes;
    for (const int64_t axis :
         Site(*mean, types_).Ints("axes", 1).value_or(std::vector<int64_t>{})) {
      axes.insert(NormalAxis(axis, rank));
    }
    const int64_t first = rank - std::ssize(axes);
    if (axes.empty() || *axes.begin() != first) return std::nullopt;
    return first;
  }

  bool IsSquareOf(const Name& name, const Name& x) {
    const Node* power = Producer(name, "Pow");
    const Node* product = Producer(name, "Mul");
    return (power != nullptr && power->inputs[0] == x &&
            Scalar(power->inputs[1]) == 2) ||
           (product != nullptr && product->inputs == std::vector{x, x});
  }

  // The dividend and divisor of a / b, a * (1 / b) or a * Reciprocal(b).
  std::optional<std::pair<Name, Name>> AsQuotient(const Node& node) {
    if (node.op == "Div") return Orders(&node).front();
    for (const auto& [a, inverse] :
         Orders(node.op == "Mul" ? &node : nullptr)) {
      if (const Node* b = Producer(inverse, "Reciprocal")) {
        return {{a, b->inputs[0]}};
      }
      const Node* b = Producer(inverse, "Div");
      if (b != nullptr && Scalar(b->inputs[0]) == 1) return {{a, b->inputs[1]}};
    }
    return std::nullopt;
  }

  // d / sqrt(mean(d * d) + epsilon), in which d may be x - mean(x).
  std::optional<Node> MatchNorm(const Node& node) {
    const auto quotient = AsQuotient(node);
    const Node* root = quotient ? Producer(quotient->second, "Sqrt") : nullptr;
    if (root == nullptr) return std::nullopt;
    const Name& d = quotient->first;
    for (const auto& [variance, addend] :
         Orders(Producer(root->inputs[0], "Add"))) {
      const Node* mean = Producer(variance, "ReduceMean");
      const std::optional<int64_t> axis = RowAxis(mean);
      const double epsilon = Scalar(addend).value_or(-1);
      if (!axis || !std::isfinite(epsilon) || epsilon < 0 ||
          !IsSquareOf(mean->inputs[0], d)) {
        continue;
      }
      const std::map<std::string, Attribute> attributes = {
          {"axis", *axis}, {"epsilon", epsilon}};
      if (const Node* centring = Producer(d, "Sub")) {
        const Name& x = centring->inputs[0];
        const Node* centre = Producer(centring->inputs[1], "ReduceMean");
        if (RowAxis(centre) == axis && centre->inputs[0] == x) {
          return Node{"LayerNormalization", 17, {x}, {}, attributes};
        }
      }
      return Node{"RMSNormalization", 23, {d}, {}, attributes};
    }
    return std::nullopt;
  }

  // A product with a norm that has no scale, or a sum with one without a shift.
  std::optional<Node> MatchScaleOrShift(const Node& node) {
    if (node.op != "Mul" && node.op != "Add") return std::nullopt;
    const size_t slot = node.op == "Mul" ? 1 : 2;
    for (const auto& [y, row] : Orders(&node)) {
      const Node* norm = Producer(y, "LayerNormalization");
      if (norm == nullptr && slot == 1) norm = Producer(y, "RMSNormalization");
      if (norm == nullptr || norm->inputs.size() > slot) continue;
      const Sizes& shape = ShapeOf(y);
      const int64_t axis = NormalAxis(norm->Int("axis", -1), std::ssize(shape));
      if (ShapeOf(row) != Sizes(shape.begin() + axis, shape.end())) continue;
      Node longer = *norm;
      longer.inputs.resize(slot);
      longer.inputs.push_back(row);
      return longer;
    }
    return std::nullopt;
  }

  // Whether `name` is 1 + erf(x / sqrt(2)), with the constant rounded to f32.
  bool IsErfTermOf(const Name& name, const Name& x) {
    const auto is = [&](const Name& constant, double value) {
      return std::abs(Scalar(constant).value_or(0) - value) < 1e-7;
    };
    for (const auto& [term, one] : Orders(Producer(name, "Add"))) {
      const Node* erf = Producer(term, "Erf");
      if (erf == nullptr || Scalar(one) != 1) continue;
      if (const Node* scaled = Producer(erf->inputs[0], "Div")) {
        return scaled->inputs[0] == x &&
               is(scaled->inputs[1], std::numbers::sqrt2);
      }
      for (const auto& [a, b] : Orders(Producer(erf->inputs[0], "Mul"))) {
        if (a == x && is(b, 1 / std::numbers::sqrt2)) return true;
      }
    }
    return false;
  }

  // x * 0.5 * (1 + erf(x / sqrt(2))), with the factors in any order.
  std::optional<Node> MatchGelu(const Node& node) {
    if (node.op != "Mul" || types_.Find(node.outputs[0]).dtype != kF32) {
      return std::nullopt;
    }
    for (const auto& [product, last] : Orders(&node)) {
      const Node* inner = Producer(product, "Mul");
      if (inner == nullptr) continue;
      std::vector<Name> factors = {inner->inputs[0], inner->inputs[1], last};
      std::ranges::sort(factors);
      do {
        if (Scalar(factors[1]) == 0.5 && IsErfTermOf(factors[2], factors[0])) {
          return Node{"Gelu", 20, {factors[0]}};
        }
      } while (std::ranges::next_permutation(factors).found);
    }
    return std::nullopt;
  }

  Builder types_;
  std::map<Name, Node> producers_;
};

}  // namespace

std::vector<Node> Recompose(const Graph& graph,
                            const std::vector<std::string>& outputs) {
  Matcher matcher(graph);
  std::vector<Node> nodes;
  nodes.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) nodes.push_back(matcher.Visit(node));

  std::set<Name> needed(outputs.begin(), outputs.end());
  const auto is_needed = [&](const Name& name) {
    return !name.empty() && needed.contains(name);
  };
  std::vector<Node> kept;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace shapejit::ort
