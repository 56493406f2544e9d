#include "graph/group.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace sj {
namespace {

std::string NamesOf(absl::Span<const Node> nodes) {
  return absl::StrJoin(nodes, ", ", [](std::string* out, const Node& node) {
    *out += node.op().name;
  });
}

}  // namespace

Group::Group(absl::Span<const Node> all) : nodes(all), epilogue(all) {
  const auto* const found = std::ranges::find_if(all, [&](const Node& node) {
    return all.size() == 1 || !node.op().element;
  });
  if (found == all.end()) return;
  main = found;
  prologue = all.first(found - all.begin());
  epilogue = all.subspan(prologue.size() + 1);
}

std::string Group::ToString() const {
  const absl::Span<const Node> after = nodes.subspan(prologue.size() + 1);
  return absl::StrCat(NamesOf(prologue), prologue.empty() ? "" : " -> ",
                      leader().op().name, "(",
                      leader().call().Describe().operands.Render(), ")",
                      after.empty() ? "" : " -> ", NamesOf(after));
}

std::vector<Group> GroupsOf(const Program& program) {
  std::vector<Group> groups;
  const Node* first = program.nodes().data();
  for (const Node& node : program.nodes()) {
    if (node.joins_next) continue;
    groups.emplace_back(absl::MakeConstSpan(first, &node + 1));
    first = &node + 1;
  }
  return groups;
}

}  // namespace sj
