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
  // It may be internal. The arguments hold no list of tensors.
  virtual absl::StatusOr<Argument> ApplyNamed(
      absl::string_view op_name, std::vector<NamedArgument> arguments) = 0;
  // The same, with positional arguments.
  absl::StatusOr<Argument> Apply(absl::string_view op_name,
                                 std::vector<Argument> arguments);
};

// Numbers the arguments' tensors from 0, and returns the index that each had.
std::vector<int> Renumber(std::vector<NamedArgument>& arguments);

absl::StatusOr<Inferred> InferByDefinition(const Call& call);

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_DEFINITION_H_
