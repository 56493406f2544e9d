// The file in which a session says how it would divide its graphs, for
// shapejit.onnxruntime.explain. It has a line for each node: the number of its
// partition or
// "-", its kind, and why it is left. Tabs part those.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/partition.h"

namespace shapejit::ort {

class Explanation {
 public:
  explicit Explanation(std::string path) : path_(std::move(path)) {}

  // Writes the file anew. ONNX Runtime may ask twice about a graph, and the
  // later answer for one `key` stands.
  void Add(const std::string& key, const Division& division);

 private:
  struct Divided {
    std::vector<std::vector<std::string>> partitions;
    std::vector<std::pair<std::string, std::string>> left;
  };

  std::string path_;
  std::map<std::string, Divided> graphs_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_EXPLANATION_H_
