// What an operator's shape function works with.

#ifndef SHAPEJIT_OPS_CORE_INFERENCE_H_
#define SHAPEJIT_OPS_CORE_INFERENCE_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "shape/guard.h"
#include "shape/tensor_type.h"

namespace sj {

struct Inferred {
  std::vector<TensorType> outputs;
  std::vector<Guard> guards;
  // The symbol whose value the node finds in its inputs' data, if any.
  std::optional<Dim> measured;
};

class Inference : public Rules {
 public:
  // Runs the operator's shape function, or else those in its definition.
  static absl::StatusOr<Inferred> Run(const Call& call);

  // Fails if the type has too many dims or bytes.
  absl::Status AddOutput(TensorType type);

  // The same for a 0-d result that is TensorType::weak.
  absl::Status AddWeakOutput(DType dtype);

  // A size that depends on data. A node has at most one, and its lowering calls
  // Lowering::SetMeasure.
  Dim MeasuredSize(Range bounds);

  // Checks that the integer argument `name` is a dim of a tensor of this rank,
  // and returns it counted from the front.
  absl::StatusOr<int> Axis(absl::string_view name, int rank) const;

 private:
  explicit Inference(const Call& call) : Rules(call.Describe()), call_(call) {}

  const Call& call_;
  Inferred result_;
};

// `axis` is one that Inference::Axis has accepted.
inline int WrapAxis(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_INFERENCE_H_
