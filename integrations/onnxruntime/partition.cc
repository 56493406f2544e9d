#include "integrations/onnxruntime/partition.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <utility>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/pages.h"
#include "integrations/onnxruntime/precision.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

constexpr size_t kMinTableBytes = size_t{1} << 20;
// It is not worth asking whether a smaller constant is in a file.
constexpr size_t kMinMappedBytes = size_t{16} << 10;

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

// Why each node is left.
using Refusals = std::map<const Node*, std::string>;

// Nodes that are claimed together or not at all, in the graph's order. Only the
// last one's results are read outside.
using Unit = std::vector<const Node*>;

// Most units are one node. But a node of a statically quantised model goes with
// those that dequantise its inputs and quantise its result: either provider is
// fast only if it sees the codes at both ends.
std::vector<Unit> FindUnits(const Graph& graph) {
  const auto dequantizes = [](const Node* node) {
    return node->op == "DequantizeLinear";
  };
  std::vector<Unit> units;
  std::map<const Node*, Unit> waiting;  // By the node that they go with.
  for (const Node& node : graph.nodes()) {
    Unit unit = std::move(waiting[&node]);
    unit.push_back(&node);
    const Node* const reader = node.outputs.size() == 1
                                   ? graph.SoleReaderOf(node.outputs[0])
                                   : nullptr;
    if (reader != nullptr &&
        (dequantizes(&node) ||
         (reader->op == "QuantizeLinear" && dequantizes(unit.front())))) {
      std::ranges::copy(unit, std::back_inserter(waiting[reader]));
    } else {
      units.push_back(std::move(unit));
    }
  }
  return units;
}

// Translates all of the unit, or else gives each of its nodes a refusal.
bool Claim(const Unit& unit, Builder& builder, Refusals& refusals) {
  for (const Node* node : unit) {
    try {
      Need(!refusals.contains(node), "it has been refused");
      Need(node->source.GetEpName().empty(), "it already has a provider");
      Translate(*node, builder);
    } catch (const std::exception& reason) {
      refusals.emplace(node, reason.what());
      for (const Node* other : unit) {
        refusals.emplace(other, "it is quantised together with " + node->op +
                                    " '" + node->source.GetName() + "'");
      }
      return false;
    }
  }
  return true;
}

// A node is claimed by translating it, so what is claimed can be run. Each
// round builds one partition, as large as it can be, and puts off the nodes
// that wait for ONNX Runtime to do something with that partition's results.
// The nodes that `refusals` has already are left, and it gets the others.
std::vector<Partition> Divide(const Graph& graph, Refusals& refusals) {
  std::vector<Partition> partitions;
  std::vector<Unit> pending = FindUnits(graph);
  while (!pending.empty()) {
    Builder builder(graph);
    Partition partition;
    std::set<std::string> inside;
    std::set<std::string> later;
    for (const Unit& unit : std::exchange(pending, {})) {
      const auto reads = [&](const std::set<std::string>& names) {
        return std::ranges::any_of(unit, [&](const Node* node) {
          return HasAny(node->inputs, names);
        });
      };
      const std::vector<std::string>& outputs = unit.back()->outputs;
      if (reads(later)) {
        later.insert(outputs.begin(), outputs.end());
        pending.push_back(unit);
      } else if (Claim(unit, builder, refusals)) {
        partition.insert(partition.end(), unit.begin(), unit.end());
        inside.insert(outputs.begin(), outputs.end());
      } else if (reads(inside)) {
        later.insert(outputs.begin(), outputs.end());
      }
    }
    if (HasOutputs(graph, partition)) {
      partitions.push_back(std::move(partition));
    } else {
      for (const Node* node : partition) {
        refusals.emplace(node, "its result is not used");
      }
    }
  }
  return partitions;
}

// Refuses the rest of each group that is not all in one partition. Returns
// whether there was any.
bool RefuseSplitGroups(const std::vector<std::vector<const Node*>>& groups,
                       const std::vector<Partition>& partitions,
                       Refusals& refusals,
                       const std::function<void(const std::string&)>& warn) {
  std::map<const Node*, const Partition*> homes;
  for (const Partition& partition : partitions) {
    for (const Node* node : partition) homes[node] = &partition;
  }
  const size_t before = refusals.size();
  for (const std::vector<const Node*>& group : groups) {
    const auto apart = std::ranges::find_if(group, [&](const Node* node) {
      return homes[node] == nullptr || homes[node] != homes[group.front()];
    });
    if (apart == group.end()) continue;
    const std::string other =
        (*apart)->op + " '" + (*apart)->source.GetName() + "'";
    const size_t known = refusals.size();
    for (const Node* node : group) {
      refusals.emplace(node,
                       "f16 values would be rounded between it and " + other);
    }
    if (refusals.size() == known) continue;
    warn("leaves " + std::to_string(refusals.size() - known) +
         " nodes to ONNX Runtime, since f16 values would be rounded between "
         "them and " +
         other + "; an f32 model has no such limit");
  }
  return refusals.size() > before;
}

}  // namespace

std::vector<Partition> FindPartitions(
    const Graph& graph,
    const std::function<void(const Node&, const std::string&)>& refuse,
    const std::function<void(const std::string&)>& warn) {
  const auto groups = UnroundedGroups(graph);
  Refusals refusals;
  std::vector<Partition> partitions;
  do {
    partitions = Divide(graph, refusals);
  } while (RefuseSplitGroups(groups, partitions, refusals, warn));
  for (const auto& [node, reason] : refusals) refuse(*node, reason);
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
    if (is_table) {
      tables.insert(name);
      table_bytes += constant->bytes();
    } else if (constant->bytes() < kMinMappedBytes ||
               !IsInFile(constant->data)) {
      other_bytes += constant->bytes();
    }
  }
  if (table_bytes < other_bytes) tables.clear();
  return tables;
}

}  // namespace shapejit::ort
