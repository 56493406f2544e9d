// The comparisons, and the logical and bitwise operators.

#include <string>
#include <vector>

#include "ops/elementwise/table.h"

namespace sj {
namespace {

using Rule = ElementwiseRow::Rule;

std::vector<Op> Define() {
  const std::string header = "common/functors.h";
  const std::string truth =
      " True means not zero, in each input's own dtype: NaN is true and -0 is "
      "false.";
  const std::vector<std::string> truth_table = {"i32:[0,0,2,2]",
                                                "f32:[0,0.5,0,0.5]"};
  const std::string order =
      ", in the dtype that they promote to. It is false if either is NaN.";
  return MakeOps({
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
      {.name = "ge",
       .summary = "Whether input is greater than or equal to other" + order,
       .rule = Rule::kComparison,
       .function = {header, "GreaterOrEqual"},
       .example = {{"i32:[1,2,3]", "2"}, "bool:[false,true,true]"}},
      {.name = "gt",
       .summary = "Whether input is greater than other" + order,
       .rule = Rule::kComparison,
       .function = {header, "Greater"},
       .example = {{"i32:[1,2,3]", "2"}, "bool:[false,false,true]"}},
      {.name = "le",
       .summary = "Whether input is less than or equal to other" + order,
       .rule = Rule::kComparison,
       .function = {header, "LessOrEqual"},
       .example = {{"i32:[1,2,3]", "2"}, "bool:[true,true,false]"}},
      {.name = "logical_and",
       .summary = "Whether both are true." + truth,
       .rule = Rule::kLogical,
       .function = {header, "And"},
       .example = {truth_table, "bool:[false,false,false,true]"}},
      {.name = "logical_not",
       .summary = "Whether input is false." + truth,
       .inputs = {"input"},
       .rule = Rule::kLogical,
       .function = {header, "IsZero"},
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
      {.name = "lt",
       .summary = "Whether input is less than other" + order,
       .rule = Rule::kComparison,
       .function = {header, "Less"},
       .example = {{"i32:[1,2,3]", "2"}, "bool:[true,false,false]"}},
      {.name = "ne",
       .summary = "Whether input differs from other, in the dtype that they "
                  "promote to. NaN differs from everything.",
       .rule = Rule::kComparison,
       .function = {header, "NotEqual"},
       .example = {{"i32:[1,2]", "2"}, "bool:[true,false]"}},
  });
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
