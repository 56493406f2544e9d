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

bool ReadsAny(const Node& node, const std::set<std::string>& names) {
  return std::ranges::any_of(node.inputs, [&](const std::string& name) {
    return !name.empty() && names.contains(name);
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
      if (ReadsAny(*node, later)) {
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
        if (ReadsAny(*node, inside))
          later.insert(outputs.begin(), outputs.end());
      }
    }
    if (!partition.empty()) partitions.push_back(std::move(partition));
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
