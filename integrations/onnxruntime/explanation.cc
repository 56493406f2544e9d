#include "integrations/onnxruntime/explanation.h"

#include <algorithm>
#include <fstream>

namespace shapejit::ort {
namespace {

std::string AsField(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

}  // namespace

void Explanation::Add(const std::string& key, const Division& division) {
  Divided& divided = graphs_[key] = {};
  for (const Partition& partition : division.partitions) {
    std::vector<std::string>& kinds = divided.partitions.emplace_back();
    for (const Node* node : partition) kinds.push_back(node->op);
  }
  for (const auto& [node, reason] : division.refusals) {
    divided.left.emplace_back(AsField(node->op), AsField(reason));
  }

  std::ofstream file(path_);
  int number = 0;
  for (const auto& [name, graph] : graphs_) {
    for (const std::vector<std::string>& kinds : graph.partitions) {
      const std::string partition = std::to_string(++number);
      for (const std::string& kind : kinds)
        file << partition << '\t' << kind << "\t\n";
    }
    for (const auto& [kind, reason] : graph.left)
      file << "-\t" << kind << '\t' << reason << '\n';
  }
  if (!file.flush())
    throw Error(SJ_ERROR_VALUE,
                "explain_file '" + path_ + "' cannot be written");
}

}  // namespace shapejit::ort
