// Operators that are written in terms of others.

#ifndef SHAPEJIT_OPS_CORE_DEFINITION_H_
#define SHAPEJIT_OPS_CORE_DEFINITION_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "ops/core/argument.h"

namespace sj {

class Call;
struct Inferred;

// What Op::define is written with. The call's own arguments, and the results of
// Apply, can be passed to Apply.
class Definition {
 public:
  virtual ~Definition() = default;

  // Calls an operator that has one result, whose size does not depend on data.
  // The arguments are positional, and hold no list of tensors.
  virtual absl::StatusOr<Argument> Apply(absl::string_view op_name,
                                         std::vector<Argument> arguments) = 0;
};

// Makes the arguments positional, and numbers their tensors from 0.
// `tensors` gets the index that each of those had.
std::vector<NamedArgument> Renumber(std::vector<Argument> arguments,
                                    std::vector<int>& tensors);

absl::StatusOr<Inferred> InferByDefinition(const Call& call);

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_DEFINITION_H_
