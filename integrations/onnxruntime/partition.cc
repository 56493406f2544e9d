#include "integrations/onnxruntime/partition.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <utility>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/gain.h"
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

class Divider {
 public:
  // The nodes that `division` has refused already are left. It gets the rest.
  Divider(const Graph& graph, bool claims_all, Division& division)
      : graph_(graph),
        claims_all_(claims_all),
        division_(division),
        pending_(FindUnits(graph)) {}

  void Run() {
    division_.partitions.clear();
    division_.hints = {};
    while (!pending_.empty()) AddPartition();
  }

 private:
  enum class Verdict : uint8_t { kClaimed, kLeft, kLater };

  // A node is claimed by translating it, so what is claimed can be run. The
  // partition is as large as it can be. The nodes that wait for ONNX Runtime to
  // do something with its results, or that take those as sizes, are put off.
  void AddPartition() {
    Builder builder(graph_, division_.hints, Builder::Purpose::kCheck);
    Partition partition;
    std::set<std::string> inside;
    std::set<std::string> later;
    for (const Unit& unit : std::exchange(pending_, {})) {
      const auto reads = [&](const std::set<std::string>& names) {
        return std::ranges::any_of(unit, [&](const Node* node) {
          return HasAny(node->inputs, names);
        });
      };
      const std::vector<std::string>& outputs = unit.back()->outputs;
      const Verdict verdict =
          reads(later) ? Verdict::kLater : Claim(unit, reads(inside), builder);
      if (verdict == Verdict::kClaimed) {
        partition.insert(partition.end(), unit.begin(), unit.end());
        inside.insert(outputs.begin(), outputs.end());
      } else if (verdict == Verdict::kLater || reads(inside)) {
        later.insert(outputs.begin(), outputs.end());
      }
      if (verdict == Verdict::kLater) pending_.push_back(unit);
    }
    if (HasOutputs(graph_, partition)) {
      division_.partitions.push_back(std::move(partition));
    } else {
      for (const Node* node : partition)
        division_.refusals.emplace(node, "its result is not used");
    }
  }

  // Translates all of the unit, or else none of it counts.
  Verdict Claim(const Unit& unit, bool may_wait, Builder& builder) {
    for (const Node* node : unit) {
      try {
        Need(!division_.refusals.contains(node), "it has been refused");
        Need(!node->has_provider, "it already has a provider");
        if (const Node* leader =
                claims_all_ ? nullptr : followers_.LeaderOf(graph_, unit)) {
          throw Unsupported("ONNX Runtime is faster if it runs it with " +
                            leader->Label());
        }
        Translate(*node, builder);
      } catch (const std::exception& reason) {
        if (may_wait && dynamic_cast<const NotYet*>(&reason) != nullptr)
          return Verdict::kLater;
        Leave(unit, *node, reason.what());
        return Verdict::kLeft;
      }
    }
    for (const std::string& name : unit.back()->outputs) {
      if (!name.empty()) builder.Publish(name);
    }
    return Verdict::kClaimed;
  }

  void Leave(const Unit& unit, const Node& cause, const std::string& reason) {
    division_.refusals.emplace(&cause, reason);
    for (const Node* node : unit) {
      division_.refusals.emplace(
          node, "it is quantised together with " + cause.Label());
      division_.hints.GuessResults(graph_, *node);
    }
    followers_.NoteLeft(graph_, unit);
  }

  const Graph& graph_;
  const bool claims_all_;
  Division& division_;
  std::vector<Unit> pending_;
  Followers followers_;
};

// Refuses the rest of each group that is not all in one partition. Returns
// whether there was any.
bool RefuseSplitGroups(const std::vector<std::vector<const Node*>>& groups,
                       Division& division) {
  Refusals& refusals = division.refusals;
  std::map<const Node*, const Partition*> homes;
  for (const Partition& partition : division.partitions) {
    for (const Node* node : partition) homes[node] = &partition;
  }
  const size_t before = refusals.size();
  for (const std::vector<const Node*>& group : groups) {
    const auto apart = std::ranges::find_if(group, [&](const Node* node) {
      return homes[node] == nullptr || homes[node] != homes[group.front()];
    });
    if (apart == group.end()) continue;
    const std::string other = (*apart)->Label();
    const size_t known = refusals.size();
    for (const Node* node : group) {
      refusals.emplace(node,
                       "f16 values would be rounded between it and " + other);
    }
    if (refusals.size() == known) continue;
    division.warnings.push_back(
        "leaves " + std::to_string(refusals.size() - known) +
        " nodes to ONNX Runtime, since f16 values would be rounded between "
        "them and " +
        other + "; an f32 model has no such limit");
  }
  return refusals.size() > before;
}

void LeaveWhatGainsNothing(const Graph& graph, Division& division) {
  for (Partition& partition : division.partitions) {
    for (const Node* node :
         NodesWithoutGain(graph, partition, division.hints)) {
      division.refusals.emplace(node,
                                "it is among too few claimed nodes to gain");
    }
    std::erase_if(partition, [&](const Node* node) {
      return division.refusals.contains(node);
    });
  }
  std::erase_if(division.partitions, [&](const Partition& partition) {
    if (HasOutputs(graph, partition)) return false;
    for (const Node* node : partition)
      division.refusals.emplace(node, "its result is not used");
    return true;
  });
}

}  // namespace

Division Divide(const Graph& graph, const DivisionOptions& options) {
  Division division;
  for (const Node& node : graph.nodes()) {
    if (options.leave.contains(node.op) ||
        options.leave.contains(node.op.substr(node.op.rfind('.') + 1))) {
      division.refusals.emplace(&node, "the option leave names it");
    }
  }
  const auto groups = UnroundedGroups(graph);
  do {
    Divider(graph, options.claims_all, division).Run();
  } while (RefuseSplitGroups(groups, division));
  // A whole model has nothing round it to disturb.
  const bool is_whole = division.refusals.empty() && !options.is_subgraph;
  if (!options.claims_all && !is_whole) LeaveWhatGainsNothing(graph, division);
  return division;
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
    const Constant* const constant = graph.FindConstant(name);
    if (constant == nullptr) continue;
    const bool is_table = looked_up && constant->IsAligned() &&
                          constant->bytes() >= kMinTableBytes;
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
