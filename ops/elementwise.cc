// The elementwise operators. Each is a functor under templates/common/ and a
// row of the table at the end.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/inference.h"
#include "ops/map.h"
#include "ops/op.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

struct Row {
  std::string name;
  std::string summary;
  std::vector<std::string> inputs;
  DTypeSet dtypes;  // What the inputs may promote to.
  MapFunction function;
  Op::Example example;
};

// A scalar counts only if its kind outranks that of every tensor.
DType PromoteInputs(const Call& call) {
  std::optional<DType> tensors;
  DType scalars = DType::kBool;
  for (const Param& param : call.op().params) {
    if (const Operand* tensor = call.FindTensor(param.name)) {
      tensors = Promote(tensors.value_or(DType::kBool), tensor->type.dtype);
    } else {
      scalars = Promote(scalars, ScalarDType(call[param.name]));
    }
  }
  return tensors && KindOf(*tensors) >= KindOf(scalars) ? *tensors : scalars;
}

absl::Status Infer(const Row& row, const Call& call, Inference& inference) {
  const DType result = PromoteInputs(call);
  if (!row.dtypes.Contains(result)) {
    return inference.Refuse(kTypeError, "the inputs promote to ",
                            NameOf(result), ", which is not one of ",
                            row.dtypes.ToString());
  }
  const DType output = call.out_dtype().value_or(result);
  if (KindOf(output) < KindOf(result)) {
    return inference.Refuse(kTypeError, "out (", NameOf(output),
                            ") cannot hold the result (", NameOf(result), ")");
  }
  Shape shape;
  for (const std::string& name : row.inputs) {
    SJ_ASSIGN_OR_RETURN(const Operand input, call.TensorOrScalar(name, result));
    SJ_ASSIGN_OR_RETURN(shape, Broadcast(inference, row.inputs.front(), shape,
                                         name, input.type.shape));
  }
  return inference.AddOutput({output, std::move(shape)});
}

absl::StatusOr<Launcher> Lower(const Row& row, const Call& call,
                               Lowering& lowering) {
  const DType result = PromoteInputs(call);
  std::vector<Operand> inputs;
  for (const std::string& name : row.inputs) {
    SJ_ASSIGN_OR_RETURN(inputs.emplace_back(),
                        call.TensorOrScalar(name, result));
  }
  return Map(lowering, row.function, std::move(inputs), result, result,
             lowering.output());
}

Op MakeOp(const Row& row) {
  Op op = {.name = row.name,
           .summary = row.summary,
           .result =
               "The shape that the inputs broadcast to, and the dtype that "
               "they promote to, which must be one of " +
               row.dtypes.ToString() + ".",
           .errors =
               "A scalar that the promoted dtype cannot hold is a value error.",
           .example = row.example,
           .infer = std::bind_front(Infer, row),
           .lower = std::bind_front(Lower, row)};
  for (const std::string& name : row.inputs) {
    op.params.push_back({.name = name, .kind = Param::Kind::kTensorOrScalar});
  }
  return op;
}

std::vector<Op> Define() {
  return {
      MakeOp({.name = "fmod",
              .summary =
                  "The remainder of input / other, with the sign of input, as "
                  "C's fmod gives it: exact for every finite pair. A zero "
                  "divisor gives NaN for floats and 0 for integers.",
              .inputs = {"input", "other"},
              .dtypes = kNumberDTypes,
              .function = {"common/fmod.h", "Fmod", /*cost=*/2},
              .example = {{"f32:[5.5,-5.5,6]", "2"}, "f32:[1.5,-1.5,0]"}}),
  };
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
