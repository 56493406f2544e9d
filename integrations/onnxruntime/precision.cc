#include "integrations/onnxruntime/precision.h"

#include <cstddef>
#include <map>
#include <numeric>

#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

bool IsCast(const Node& node) {
  return node.op == "Cast" || node.op == "CastLike";
}

// Whether its f16 results are elements of its f16 inputs.
bool PassesOnF16(const Graph& graph, const Node& node) {
  return IsCast(node) ? graph.IsF16(node.inputs.front()) : OnlyMoves(node);
}

}  // namespace

std::set<std::string> ValuesOnlyMovedOrCast(const Graph& graph) {
  std::set<std::string> values;
  for (const Node& node : graph.nodes()) {
    if (IsCast(node)) {
      values.insert(node.inputs.front());
    } else if (OnlyMoves(node) && graph.IsF16(node.outputs.front())) {
      values.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  for (const Node& node : graph.nodes()) {
    if (IsCast(node) || OnlyMoves(node)) continue;
    for (const std::string& name : node.inputs) values.erase(name);
  }
  std::erase_if(values,
                [&](const std::string& name) { return !graph.IsF16(name); });
  return values;
}

std::vector<std::vector<const Node*>> UnroundedGroups(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  // A forest over the nodes' positions, with a tree for each group.
  std::vector<size_t> parents(nodes.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::map<std::string, size_t> producers;  // Of the computed values.
  for (size_t i = 0; i < nodes.size(); ++i) {
    bool computed = !PassesOnF16(graph, nodes[i]);
    for (const std::string& name : nodes[i].inputs) {
      if (const auto found = producers.find(name); found != producers.end()) {
        parents[root_of(found->second)] = i;
        computed = true;
      }
    }
    for (const std::string& name : nodes[i].outputs) {
      if (computed && graph.IsF16(name)) producers[name] = i;
    }
  }
  std::vector<std::vector<const Node*>> groups(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    groups[root_of(i)].push_back(&nodes[i]);
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

}  // namespace shapejit::ort
