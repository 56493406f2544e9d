// Joins a chain whose result has to be stored to the first chain that reads it,
// so that one kernel stores the results of both.
//
// This comes after GroupNodes, since an epilogue saves more, and stores only
// one result.

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/passes/fuse/stages.h"
#include "graph/uses.h"
#include "shape/broadcast.h"
#include "templates/common/nest.h"

namespace sj {
namespace {

class ChainJoiner {
 public:
  ChainJoiner(const Program& program, std::vector<NodeList> groups)
      : program_(program),
        uses_(program),
        in_input_(ViewsOfInputs(program)),
        groups_(std::move(groups)),
        is_open_(groups_.size()),
        group_of_(program.value_count()) {}

  std::vector<NodeList> Run() && {
    for (size_t index = 0; index < groups_.size(); ++index) Visit(index);
    std::erase(groups_, NodeList());
    return std::move(groups_);
  }

 private:
  // A check must not keep another chain's results from being written.
  static bool IsPlain(const Node* node) {
    return node->op().element && !node->inputs.empty() && !node->MayFault();
  }

  void Visit(size_t index) {
    NodeList& group = groups_[index];
    const bool is_plain = std::ranges::all_of(group, IsPlain);
    // The latest first, as it may be all that the others cannot move past.
    std::set<size_t, std::greater<>> sources;
    for (const Node* node : group) {
      for (const ValueId id : node->inputs) {
        if (group_of_[id]) sources.insert(*group_of_[id]);
      }
    }
    for (const size_t source : sources) {
      if (is_plain && is_open_[source] && MayJoin(source, group)) {
        const NodeList earlier = std::exchange(groups_[source], {});
        group.insert(group.begin(), earlier.begin(), earlier.end());
        writers_.erase(source);
      }
      is_open_[source] = false;
    }
    is_open_[index] = is_plain;
    for (const Node* node : group) {
      for (const ValueId id : node->outputs) {
        group_of_[id] = index;
        if (uses_.is_output(id)) writers_.insert(index);
      }
    }
  }

  bool MayJoin(size_t source, const NodeList& later) const {
    NodeList nodes = groups_[source];
    const auto reads_input = [&](const Node* node) {
      return std::ranges::any_of(node->inputs,
                                 [&](ValueId id) { return in_input_[id]; });
    };
    if (nodes.size() + later.size() > kMaxChainNodes ||
        !IsProvedSame(program_.type(nodes.back()->result()).shape,
                      program_.type(later.back()->result()).shape) ||
        (writers_.upper_bound(source) != writers_.end() &&
         std::ranges::any_of(nodes, reads_input))) {
      return false;
    }
    nodes.insert(nodes.end(), later.begin(), later.end());
    return TensorsOf(nodes) <= kernel::kMaxChainTensors;
  }

  // How many a kernel for these nodes reads and writes.
  size_t TensorsOf(const NodeList& nodes) const {
    const auto is_member = [&](const Node* node) {
      return std::ranges::find(nodes, node) != nodes.end();
    };
    std::set<ValueId> tensors = {nodes.back()->result()};
    for (const Node* node : nodes) {
      for (const ValueId id : node->inputs) {
        if (!is_member(program_.producer(id))) tensors.insert(id);
      }
      if (uses_.is_output(node->result()) ||
          !std::ranges::all_of(uses_.readers(node->result()), is_member)) {
        tensors.insert(node->result());
      }
    }
    return tensors.size();
  }

  const Program& program_;
  const Uses uses_;
  const std::vector<bool> in_input_;
  std::vector<NodeList> groups_;
  // Whether a group is a plain chain whose results nothing has read yet.
  std::vector<bool> is_open_;
  std::vector<std::optional<size_t>> group_of_;  // By value.
  std::set<size_t> writers_;                     // Of the program's outputs.
};

}  // namespace

std::vector<NodeList> JoinChains(const Program& program,
                                 std::vector<NodeList> groups) {
  return ChainJoiner(program, std::move(groups)).Run();
}

}  // namespace sj
