// Replaces a call that has no kernel for the target by its operator's
// definition.

#include <utility>
#include <variant>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"
#include "ops/core/definition.h"

namespace sj {
namespace {

bool NeedsDefinition(const Call& call, const Target& target) {
  const Op& op = call.op();
  return !op.lower ||
         (op.has_kernel != nullptr && !op.has_kernel(call, target));
}

class Expander final : public Definition {
 public:
  Expander(Rewriter& rewriter, std::vector<ValueId> inputs)
      : rewriter_(rewriter), values_(std::move(inputs)) {}

  absl::StatusOr<Argument> Apply(absl::string_view op_name,
                                 std::vector<Argument> arguments) override {
    SJ_ASSIGN_OR_RETURN(const Op* op, FindOp(op_name));
    std::vector<ValueId> tensors;
    const std::vector<NamedArgument> named =
        Renumber(std::move(arguments), tensors);
    for (ValueId& tensor : tensors) tensor = values_[tensor];
    values_.push_back(rewriter_.AddCall(*op, named, tensors));
    return TensorArgument{static_cast<int>(values_.size()) - 1};
  }

  ValueId ValueOf(const Argument& tensor) const {
    return values_[std::get<TensorArgument>(tensor).index];
  }

 private:
  Rewriter& rewriter_;
  std::vector<ValueId> values_;
};

}  // namespace

absl::StatusOr<Program> Decompose(const Program& program,
                                  const Target& target) {
  Rewriter rewriter(program);
  bool changed = false;
  for (const Node& node : program.nodes()) {
    if (!NeedsDefinition(node.call(), target)) {
      rewriter.Keep(node);
      continue;
    }
    Expander expander(rewriter, rewriter.InputsOf(node));
    SJ_ASSIGN_OR_RETURN(const Argument result,
                        node.op().define(node.call(), expander));
    rewriter.Replace(node.result(), expander.ValueOf(result));
    changed = true;
  }
  SJ_ASSIGN_OR_RETURN(Program result, std::move(rewriter).Finish());
  // A definition may call operators that have only definitions themselves.
  if (changed) return Decompose(result, target);
  return result;
}

}  // namespace sj
