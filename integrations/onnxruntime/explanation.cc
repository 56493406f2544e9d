#include "integrations/onnxruntime/explanation.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {
namespace {

std::string AsField(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

}  // namespace

Explanation::Explanation(std::string path)
    : OrtNodeComputeInfo{}, path_(std::move(path)) {
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                   void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo*, void*, OrtKernelContext*) {
    return Guarded([] {
      throw Error(SJ_ERROR_VALUE, "a session with explain_file cannot run");
    });
  };
}

void Explanation::AddRefusals(const std::string& key,
                              const Division& division) {
  Refusals earlier = std::exchange(refusals_[key], {});
  Refusals& now = refusals_[key];
  for (const auto& [node, reason] : division.refusals) {
    if (node->has_provider) {
      now.insert(earlier.extract(node->outputs));
    } else {
      now[node->outputs] = AsField(node->op) + '\t' + AsField(reason);
    }
  }
  Write();
}

void Explanation::AddPartition(Ort::ConstGraph partition) {
  const Graph graph(partition);
  std::vector<std::string>& kinds = partitions_.emplace_back();
  for (const Node& node : graph.nodes()) kinds.push_back(node.op);
  Write();
}

void Explanation::Write() const {
  std::ofstream file(path_);
  for (size_t i = 0; i < partitions_.size(); ++i) {
    for (const std::string& kind : partitions_[i])
      file << i + 1 << '\t' << kind << "\t\n";
  }
  for (const auto& [key, refusals] : refusals_) {
    for (const auto& [outputs, line] : refusals) file << "-\t" << line << '\n';
  }
  if (!file.flush()) {
    throw Error(SJ_ERROR_VALUE,
                "explain_file '" + path_ + "' cannot be written");
  }
}

}  // namespace shapejit::ort
