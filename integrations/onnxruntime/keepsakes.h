// Gets a partition's constants back once ONNX Runtime has freed them, so that
// it can be prepared again. The large ones come out of the first plan's
// weights, and so are not held twice in the meantime.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_KEEPSAKES_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_KEEPSAKES_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/graph.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

class Keepsakes {
 public:
  // While this lives, the graph has all its constants, though the large ones
  // are zeros until Fill.
  class Loan {
   public:
    // `passed` has the data of each constant that ONNX Runtime has kept.
    Loan(const Keepsakes& keepsakes, Graph& graph,
         const std::map<std::string, const void*>& passed);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    void Fill() const;

   private:
    const Keepsakes* keepsakes_;
    Graph* graph_;
  };

  // Makes the graph independent of ONNX Runtime's. `plan` is what `builder`
  // made, if it made one. Runs are given the constants named in `passed`.
  Keepsakes(Graph& graph, const Builder& builder, std::optional<Plan> plan,
            const std::set<std::string>& passed);

 private:
  // These constants have no data.
  struct Held {
    Constant given;
    Constant literal;
    Builder::Literally place;
  };

  std::optional<Plan> plan_;
  std::map<std::string, Held> held_;
  std::map<std::string, Constant> passed_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_KEEPSAKES_H_
