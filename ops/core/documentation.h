// Operators' documentation, made from the definitions that calls are checked
// against. It is Markdown that also reads well in a terminal.

#ifndef SHAPEJIT_OPS_CORE_DOCUMENTATION_H_
#define SHAPEJIT_OPS_CORE_DOCUMENTATION_H_

#include <string>

#include "ops/core/op.h"

namespace sj {

// One signature on each line.
std::string ListOperators();

std::string DescribeOperator(const Op& op);

// The text of docs/operators.md, from the heading of the first operator on.
std::string DescribeAllOperators();

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_DOCUMENTATION_H_
