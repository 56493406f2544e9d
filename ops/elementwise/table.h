// Makes elementwise operators, most of them from the rows of a table.

#ifndef SHAPEJIT_OPS_ELEMENTWISE_TABLE_H_
#define SHAPEJIT_OPS_ELEMENTWISE_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/expression.h"
#include "ops/core/op.h"

namespace sj {

// Gives an operator that has an `element` its shape function and its lowering.
// All of its tensors broadcast to the result's shape.
Op CompleteElementwise(Op op);

struct ElementwiseRow {
  enum class Rule : uint8_t {
    kPromoted,    // On the promoted dtype, which is that of the result.
    kArithmetic,  // The same, but a scalar is not rounded to f16 or bf16.
    kFloat,       // As kArithmetic, but integers and bools become f32.
    kComparison,  // On the promoted dtype, giving bool.
    kLogical,     // On whether each input is zero, giving bool.
  };

  // What a call of the row's operator computes.
  absl::StatusOr<Element> ElementOf(const Call& call) const;
  Op MakeOp() const;

  std::string name;
  std::string summary;
  std::vector<std::string> inputs = {"input", "other"};
  std::vector<Param> attributes;
  Rule rule = Rule::kArithmetic;
  DTypeSet dtypes = kAllDTypes;  // What the inputs may promote to.
  MapFunction function;
  // Replaces ElementOf, where the function depends on the arguments.
  absl::StatusOr<Element> (*choose)(const ElementwiseRow&,
                                    const Call&) = nullptr;
  Op::Example example;
};

std::vector<Op> MakeOps(const std::vector<ElementwiseRow>& rows);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ELEMENTWISE_TABLE_H_
