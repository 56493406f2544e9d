#include "integrations/onnxruntime/gain.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <set>
#include <string_view>

#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// So many nodes that compute gain by being fused, and by costing no dispatch
// each.
constexpr int kEnoughWork = 3;

bool Mentions(const Node& node, std::string_view word) {
  return node.op.find(word) != std::string::npos;
}

bool MayFollow(const Node* node) {
  static const std::set<std::string_view> ops = {"Add",
                                                 "AveragePool",
                                                 "BatchNormalization",
                                                 "Clip",
                                                 "Concat",
                                                 "DequantizeLinear",
                                                 "GlobalAveragePool",
                                                 "GlobalMaxPool",
                                                 "HardSigmoid",
                                                 "HardSwish",
                                                 "LeakyRelu",
                                                 "MaxPool",
                                                 "Mul",
                                                 "QuantizeLinear",
                                                 "Relu",
                                                 "Resize",
                                                 "Sigmoid",
                                                 "Sum",
                                                 "Tanh"};
  return ops.contains(node->op);
}

int WorkOf(const Graph& graph, const Node& node, Hints& hints) {
  const Hint* const result = node.outputs.front().empty()
                                 ? nullptr
                                 : hints.Find(graph, node.outputs.front());
  if (OnlyMoves(node) || (result != nullptr && result->elements)) return 0;
  for (const char* word :
       {"Attention", "Conv", "Gemm", "MatMul", "Normalization", "Softmax"}) {
    if (Mentions(node, word)) return kEnoughWork;
  }
  return 1;
}

}  // namespace

const Node* Followers::LeaderOf(const Graph& graph,
                                std::span<const Node* const> unit) const {
  if (leaders_.empty() || !std::ranges::all_of(unit, MayFollow)) return nullptr;
  const Node* leader = nullptr;
  std::set<std::string> own = {""};
  for (const Node* node : unit) {
    for (const std::string& name : node->inputs) {
      if (own.contains(name) || graph.FindConstant(name) != nullptr) continue;
      const auto found = leaders_.find(name);
      if (found == leaders_.end()) return nullptr;
      leader = found->second;
    }
    own.insert(node->outputs.begin(), node->outputs.end());
  }
  return leader;
}

void Followers::NoteLeft(const Graph& graph,
                         std::span<const Node* const> unit) {
  const auto convolution = std::ranges::find_if(unit, [](const Node* node) {
    return node->op.ends_with("Conv") || Mentions(*node, "QLinear");
  });
  const Node* const leader =
      convolution != unit.end() ? *convolution : LeaderOf(graph, unit);
  if (leader != nullptr) leaders_[unit.back()->outputs.front()] = leader;
}

std::vector<const Node*> NodesWithoutGain(
    const Graph& graph, std::span<const Node* const> partition, Hints& hints) {
  // A forest over the nodes' positions, with a tree for each part.
  std::vector<size_t> parents(partition.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::map<std::string, size_t> producers;
  for (size_t i = 0; i < partition.size(); ++i) {
    for (const std::string& name : partition[i]->inputs) {
      const auto found = producers.find(name);
      if (!name.empty() && found != producers.end())
        parents[root_of(found->second)] = i;
    }
    for (const std::string& name : partition[i]->outputs) producers[name] = i;
  }
  std::vector<int> work(partition.size());
  for (size_t i = 0; i < partition.size(); ++i)
    work[root_of(i)] += WorkOf(graph, *partition[i], hints);
  std::vector<const Node*> nodes;
  for (size_t i = 0; i < partition.size(); ++i) {
    if (work[root_of(i)] < kEnoughWork) nodes.push_back(partition[i]);
  }
  return nodes;
}

}  // namespace shapejit::ort
