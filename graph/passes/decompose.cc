// Replaces a call that has no kernel for the target by its operator's
// definition.

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"
#include "ops/core/definition.h"

namespace sj {
namespace {

bool NeedsDefinition(const Call& call, const Target* target) {
  const Op& op = call.op();
  return !op.lower || (target != nullptr && op.has_kernel != nullptr &&
                       !op.has_kernel(call, *target));
}

class Expander final : public Definition {
 public:
  Expander(Rewriter& rewriter, std::vector<ValueId> inputs)
      : rewriter_(rewriter), values_(std::move(inputs)) {}

  absl::StatusOr<Argument> ApplyNamed(
      absl::string_view op_name,
      std::vector<NamedArgument> arguments) override {
    SJ_ASSIGN_OR_RETURN(const Op* op, FindAnyOp(op_name));
    std::vector<ValueId> tensors = Renumber(arguments);
    for (ValueId& tensor : tensors) tensor = values_[tensor];
    values_.push_back(rewriter_.AddCall(*op, arguments, tensors));
    return TensorArgument{static_cast<int>(values_.size()) - 1};
  }

  ValueId ValueOf(const Argument& tensor) const {
    return values_[std::get<TensorArgument>(tensor).index];
  }

 private:
  Rewriter& rewriter_;
  std::vector<ValueId> values_;
};

absl::StatusOr<Program> DecomposeFor(const Program& program,
                                     const Target* target) {
  const auto needs_definition = [&](const Node& node) {
    return NeedsDefinition(node.call(), target);
  };
  if (std::ranges::none_of(program.nodes(), needs_definition)) return program;
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    if (!needs_definition(node)) {
      rewriter.Keep(node);
      continue;
    }
    Expander expander(rewriter, rewriter.InputsOf(node));
    SJ_ASSIGN_OR_RETURN(const Argument result,
                        node.op().define(node.call(), expander));
    rewriter.Replace(node.result(), expander.ValueOf(result));
  }
  SJ_ASSIGN_OR_RETURN(const Program result, std::move(rewriter).Finish());
  // A definition may call operators that have only definitions themselves.
  return DecomposeFor(result, target);
}

}  // namespace

absl::StatusOr<Program> Decompose(const Program& program,
                                  const Target& target) {
  return DecomposeFor(program, &target);
}

absl::StatusOr<Program> DecomposeForAnyTarget(const Program& program) {
  return DecomposeFor(program, nullptr);
}

}  // namespace sj
