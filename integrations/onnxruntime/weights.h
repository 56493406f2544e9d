// Chooses the form in which a partition's large constants go to the library.
// That takes their values, which the library's passes never read.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_WEIGHTS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_WEIGHTS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "integrations/onnxruntime/graph.h"

namespace shapejit::ort {

// A constant of the same dtype and shape. It is all zeros, and takes no memory
// until it is written.
Constant OnNewPages(const Constant& like);
// Undoes the choice of a form: writes its numbers into `to`, which is
// OnNewPages.
void RestoreFromForm(const Constant& held, bool transposed, const Constant& to);

class Weights {
 public:
  // What stands for a constant, once it is reshaped or transposed, and widened.
  struct Form {
    const Constant* held;  // It lives as long as this does.
    bool transposed;
  };

  explicit Weights(const Graph& graph) : graph_(&graph) {}

  // f32 weights or scales that are all exactly bf16 are held so. Equal
  // constants get the same `held`, and so do an embedding and the output layer
  // that is tied to it. Nothing if the constant is too small to matter.
  std::optional<Form> Choose(const std::string& name, const Constant& given);

  // A copy that lasts until it is released.
  Constant Aligned(const Constant& constant);

  // Says that the data of this constant, of any origin, will not be read again.
  void Release(const Constant& constant);

 private:
  struct Entry {
    Constant held;
    bool is_table;  // Whether its rows are looked up.
  };

  const Graph* graph_;
  // By a text that is the same for equal constants, and for transposed ones.
  std::multimap<std::string, Entry> entries_;
  std::map<const void*, std::shared_ptr<const void>> copies_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_WEIGHTS_H_
