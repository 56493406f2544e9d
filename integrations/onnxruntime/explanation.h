// The file in which a session says how it would divide its graphs, for
// shapejit.onnxruntime.explain. It has a line for each node: the number of its
// partition or "-", its kind, and why it is left. Tabs part those.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_

#include <map>
#include <string>
#include <vector>

#include "integrations/onnxruntime/partition.h"
#include "onnxruntime_cxx_api.h"

namespace shapejit::ort {

// It stands in for every partition, and refuses to run. Each Add writes the
// file anew.
class Explanation : public OrtNodeComputeInfo {
 public:
  explicit Explanation(std::string path);

  // ONNX Runtime asks again about a graph when it has inlined functions in it.
  // The later answer for one `key` stands, but for nodes that it has given to a
  // provider since.
  void AddRefusals(const std::string& key, const Division& division);
  void AddPartition(Ort::ConstGraph partition);

 private:
  // The end of each node's line, by the node's outputs.
  using Refusals = std::map<std::vector<std::string>, std::string>;

  void Write() const;

  std::string path_;
  std::vector<std::vector<std::string>> partitions_;  // Their nodes' kinds.
  std::map<std::string, Refusals> refusals_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_
