#include "integrations/onnxruntime/partition.h"

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMinTableBytes = size_t{1} << 20;

bool HasAny(const std::vector<std::string>& list,
            const std::set<std::string>& names) {
  return std::ranges::any_of(list, [&](const std::string& name) {
    return !name.empty() && names.contains(name);
  });
}

// Whether the model, or a node outside the partition, takes a result of it.
bool HasOutputs(const Graph& graph, const Partition& partition) {
  const std::set<const Node*> members(partition.begin(), partition.end());
  std::set<std::string> results;
  for (const Node* node : partition) {
    results.insert(node->outputs.begin(), node->outputs.end());
  }
  return HasAny(graph.outputs(), results) ||
         std::ranges::any_of(graph.nodes(), [&](const Node& node) {
           return !members.contains(&node) && HasAny(node.inputs, results);
         });
}

}  // namespace

// A node is claimed by translating it, so what is claimed can be run. Each
// round builds one partition, as large as it can be, and puts off the nodes
// that wait for ONNX Runtime to do something with that partition's results.
std::vector<Partition> FindPartitions(
    const Graph& graph,
    const std::function<void(const Node&, const std::string&)>& refuse) {
  std::vector<Partition> partitions;
  std::vector<const Node*> pending;
  for (const Node& node : graph.nodes()) pending.push_back(&node);
  while (!pending.empty()) {
    Builder builder(graph);
    Partition partition;
    std::set<std::string> inside;
    std::set<std::string> later;
    for (const Node* node : std::exchange(pending, {})) {
      const std::vector<std::string>& outputs = node->outputs;
      if (HasAny(node->inputs, later)) {
        later.insert(outputs.begin(), outputs.end());
        pending.push_back(node);
        continue;
      }
      try {
        Need(node->source.GetEpName().empty(), "it already has a provider");
        Translate(*node, builder);
        partition.push_back(node);
        inside.insert(outputs.begin(), outputs.end());
      } catch (const std::exception& reason) {
        refuse(*node, reason.what());
        if (HasAny(node->inputs, inside)) {
          later.insert(outputs.begin(), outputs.end());
        }
      }
    }
    if (HasOutputs(graph, partition)) {
      partitions.push_back(std::move(partition));
    } else {
      for (const Node* node : partition)
        refuse(*node, "its result is not used");
    }
  }
  return partitions;
}

std::set<std::string> TablesToBorrow(const Graph& graph,
                                     const Partition& partition) {
  std::map<std::string, bool> only_looked_up;
  for (const Node* node : partition) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i].empty()) continue;
      only_looked_up.try_emplace(node->inputs[i], true).first->second &=
          node->op == "Gather" && i == 0;
    }
  }
  std::set<std::string> tables;
  size_t table_bytes = 0;
  size_t other_bytes = 0;
  for (const auto& [name, looked_up] : only_looked_up) {
    const std::optional<Constant> constant = graph.FindConstant(name);
    if (!constant) continue;
    const bool is_table = looked_up && constant->bytes() >= kMinTableBytes;
    if (is_table) tables.insert(name);
    (is_table ? table_bytes : other_bytes) += constant->bytes();
  }
  if (table_bytes < other_bytes) tables.clear();
  return tables;
}

}  // namespace shapejit::ort
