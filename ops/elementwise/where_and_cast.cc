// The elementwise operators that pass values on, and compute none.

#include <vector>

#include "ops/elementwise/table.h"

namespace sj {
namespace {

constexpr const char* kHeader = "common/functors.h";

Op DefineWhere() {
  Op op =
      ElementwiseRow{
          .name = "where",
          .summary = "input where condition is true, and other elsewhere.",
          .inputs = {"condition", "input", "other"},
          .rule = ElementwiseRow::Rule::kPromoted,
          .function = {kHeader, "Where"},
          .example = {{"bool:[true,false]", "f32:[1,2]", "0"}, "f32:[1,0]"}}
          .MakeOp();
  op.params.front().kind = Param::Kind::kTensor;
  op.params.front().dtypes = {DType::kBool};
  return op;
}

absl::StatusOr<Element> CastElement(const Call& call) {
  const Operand& input = call.Tensor("input");
  return Element{.function = {kHeader, "Cast"},
                 .inputs = {input},
                 .operand_dtype = input.type.dtype,
                 .result_dtype = *call.DTypeNamedBy("dtype")};
}

Op DefineCast() {
  return CompleteElementwise(
      {.name = "cast",
       .summary =
           "input in another dtype. To a float it rounds once, to nearest "
           "even. To an integer, integers wrap; floats are truncated and "
           "saturate, and NaN becomes 0. To bool, all but zero is true.",
       .params = {{.name = "input", .kind = Param::Kind::kTensor},
                  {.name = "dtype", .kind = Param::Kind::kDType}},
       .result = "The shape of input. The dtype is dtype; an output may have "
                 "another of the same kind or a higher one.",
       .example = {{"f32:[-1.5,2.5,300]", "dtype=i8"}, "i8:[-1,2,127]"},
       .element = CastElement});
}

std::vector<Op> Define() { return {DefineWhere(), DefineCast()}; }

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
