#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/map/map.h"

namespace sj {
namespace {

Launcher Lower(const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  lowering.AllowInPlace(input);
  return [input, output = lowering.output(),
          copier = Copier(lowering, input.type.dtype)](Launch& launch) {
    // A run has checked that tensors with one address are the same elements.
    if (launch[input].data == launch[output].data) return absl::OkStatus();
    return copier.Run(launch, launch[input], launch[output]);
  };
}

std::vector<Op> Define() {
  return {{
      .name = "copy",
      .internal = true,
      .summary = "The input, bit for bit, in memory of its own.",
      .params = {{.name = "input", .kind = Param::Kind::kTensor}},
      .infer =
          [](const Call& call, Inference& inference) {
            return inference.AddOutput(call.Tensor("input").type);
          },
      .lower = Lower,
      .operations = [](const Call& /*call*/,
                       absl::Span<const TensorView> /*inputs*/,
                       const TensorView& /*result*/) { return 0.0; },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
