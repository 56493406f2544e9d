// The elementwise operators. Each is a functor under templates/common/ and a
// row of the table at the end.

#include <algorithm>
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

enum class Rule : uint8_t {
  kArithmetic,  // On the promoted dtype, which is that of the result.
  kComparison,  // On the promoted dtype, giving bool.
  kLogical,     // On whether each input is zero, giving bool.
};

struct Row {
  std::string name;
  std::string summary;
  std::vector<std::string> inputs = {"input", "other"};
  Rule rule = Rule::kArithmetic;
  DTypeSet dtypes = kAllDTypes;  // What the inputs may promote to.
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
  // With no tensor to follow, a float keeps all its digits.
  if (!tensors) return scalars == DType::kF32 ? DType::kF64 : scalars;
  return KindOf(*tensors) >= KindOf(scalars) ? *tensors : scalars;
}

DType OperandDType(const Row& row, const Call& call) {
  if (row.rule == Rule::kLogical) return DType::kBool;
  const DType promoted = PromoteInputs(call);
  // An integer that the tensors' dtype cannot hold still compares as itself.
  const auto too_large = [&](const std::string& name) {
    return !call.TensorOrScalar(name, promoted).ok();
  };
  return row.rule == Rule::kComparison &&
                 std::ranges::any_of(row.inputs, too_large)
             ? DType::kI64
             : promoted;
}

DType ResultDType(const Row& row, DType operand) {
  return row.rule == Rule::kArithmetic ? operand : DType::kBool;
}

absl::Status Infer(const Row& row, const Call& call, Inference& inference) {
  const DType operand = OperandDType(row, call);
  if (!row.dtypes.Contains(operand)) {
    return inference.Refuse(kTypeError, "the inputs promote to ",
                            NameOf(operand), ", which is not one of ",
                            row.dtypes.ToString());
  }
  const DType result = ResultDType(row, operand);
  const DType output = call.out_dtype().value_or(result);
  if (KindOf(output) < KindOf(result)) {
    return inference.Refuse(kTypeError, "out (", NameOf(output),
                            ") cannot hold the result (", NameOf(result), ")");
  }
  Shape shape;
  for (const std::string& name : row.inputs) {
    SJ_ASSIGN_OR_RETURN(const Operand input,
                        call.TensorOrScalar(name, operand));
    SJ_ASSIGN_OR_RETURN(shape, Broadcast(inference, row.inputs.front(), shape,
                                         name, input.type.shape));
  }
  return inference.AddOutput({output, std::move(shape)});
}

absl::StatusOr<Element> ElementOf(const Row& row, const Call& call) {
  const DType operand = OperandDType(row, call);
  std::vector<Operand> inputs;
  for (const std::string& name : row.inputs) {
    SJ_ASSIGN_OR_RETURN(inputs.emplace_back(),
                        call.TensorOrScalar(name, operand));
  }
  return Element{row.function, std::move(inputs), operand,
                 ResultDType(row, operand)};
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  SJ_ASSIGN_OR_RETURN(Element element, call.op().element(call));
  return Map(lowering, std::move(element));
}

std::string DescribeResult(const Row& row) {
  const std::string shape = "The shape that the inputs broadcast to. ";
  if (row.rule != Rule::kArithmetic)
    return shape +
           "The dtype is bool; an output of another dtype receives 0 or 1.";
  return shape +
         "The dtype is the one that they promote to, which must be one of " +
         row.dtypes.ToString() +
         "; an output may have another of the same kind or a higher one.";
}

Op MakeOp(const Row& row) {
  const bool arithmetic = row.rule == Rule::kArithmetic;
  Op op = {
      .name = row.name,
      .summary = row.summary,
      .result = DescribeResult(row),
      .errors =
          arithmetic
              ? "A scalar that does not fit an integer dtype is a value error."
              : "",
      .example = row.example,
      .infer = std::bind_front(Infer, row),
      .lower = Lower,
      .element = std::bind_front(ElementOf, row)};
  for (const std::string& name : row.inputs) {
    // A bool promotes to whatever it meets.
    op.params.push_back({.name = name,
                         .kind = Param::Kind::kTensorOrScalar,
                         .dtypes = row.dtypes | DTypeSet{DType::kBool}});
  }
  return op;
}

std::vector<Op> Define() {
  const std::string header = "common/functors.h";
  const std::string truth =
      " True means not zero, in each input's own dtype: NaN is true and -0 is "
      "false.";
  const std::vector<std::string> truth_table = {"i32:[0,0,2,2]",
                                                "f32:[0,0.5,0,0.5]"};
  const std::vector<Row> rows = {
      {.name = "bitwise_and",
       .summary = "The bits that input and other both have.",
       .dtypes = kIntegerDTypes | DTypeSet{DType::kBool},
       .function = {header, "And"},
       .example = {{"i32:[12,-1]", "10"}, "i32:[8,10]"}},
      {.name = "eq",
       .summary = "Whether input equals other, in the dtype that they promote "
                  "to. NaN equals nothing.",
       .rule = Rule::kComparison,
       .function = {header, "Equal"},
       .example = {{"i32:[1,2]", "2"}, "bool:[false,true]"}},
      {.name = "fmod",
       .summary = "The remainder of input / other, with the sign of input, as "
                  "C's fmod gives it: exact for every "
                  "finite pair. A zero divisor gives NaN for floats and 0 for "
                  "integers.",
       .dtypes = kNumberDTypes,
       .function = {"common/fmod.h", "Fmod", /*cost=*/2, /*has_try=*/true},
       .example = {{"f32:[5.5,-5.5,6]", "2"}, "f32:[1.5,-1.5,0]"}},
      {.name = "logical_and",
       .summary = "Whether both are true." + truth,
       .rule = Rule::kLogical,
       .function = {header, "And"},
       .example = {truth_table, "bool:[false,false,false,true]"}},
      {.name = "logical_not",
       .summary = "Whether input is false." + truth,
       .inputs = {"input"},
       .rule = Rule::kLogical,
       .function = {header, "Not"},
       .example = {{"i32:[0,2]"}, "bool:[true,false]"}},
      {.name = "logical_or",
       .summary = "Whether either is true." + truth,
       .rule = Rule::kLogical,
       .function = {header, "Or"},
       .example = {truth_table, "bool:[false,true,true,true]"}},
      {.name = "logical_xor",
       .summary = "Whether exactly one is true." + truth,
       .rule = Rule::kLogical,
       .function = {header, "Xor"},
       .example = {truth_table, "bool:[false,true,true,false]"}},
      {.name = "ne",
       .summary = "Whether input differs from other, in the dtype that they "
                  "promote to. NaN differs from everything.",
       .rule = Rule::kComparison,
       .function = {header, "NotEqual"},
       .example = {{"i32:[1,2]", "2"}, "bool:[true,false]"}},
  };
  std::vector<Op> ops(rows.size());
  std::ranges::transform(rows, ops.begin(), MakeOp);
  return ops;
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
