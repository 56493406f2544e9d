#include "ops/core/definition.h"

#include <memory>
#include <utility>

#include "ops/core/call.h"
#include "ops/core/inference.h"

namespace sj {
namespace {

// Follows a definition with types in place of tensors.
class TypeTracer final : public Definition {
 public:
  explicit TypeTracer(const Call& call) : name_(call.op().name) {
    for (const Operand& input : call.inputs()) types_.push_back(input.type);
  }

  absl::StatusOr<Argument> ApplyNamed(
      absl::string_view op_name,
      std::vector<NamedArgument> arguments) override {
    SJ_ASSIGN_OR_RETURN(const Op* op, FindAnyOp(op_name));
    const std::vector<int> tensors = Renumber(arguments);
    std::vector<TensorType> types;
    types.reserve(tensors.size());
    for (const int index : tensors) types.push_back(types_[index]);
    SJ_ASSIGN_OR_RETURN(const Call call, Call::Bind(*op, arguments, types));
    SJ_ASSIGN_OR_RETURN(Inferred inferred, Inference::Run(call));
    // So that a rule reads the same when a run breaks it.
    for (Guard& guard : inferred.guards) {
      guard.subject = std::make_shared<const Subject>(
          Subject{absl::StrCat(name_, ": ", guard.subject->name),
                  guard.subject->operands});
      guards_.push_back(std::move(guard));
    }
    types_.push_back(inferred.outputs.front());
    return TensorArgument{static_cast<int>(types_.size()) - 1};
  }

  Inferred Finish(const Argument& result) && {
    return {{types_[std::get<TensorArgument>(result).index]},
            std::move(guards_)};
  }

 private:
  absl::string_view name_;
  std::vector<TensorType> types_;
  std::vector<Guard> guards_;
};

}  // namespace

absl::StatusOr<Argument> Definition::Apply(absl::string_view op_name,
                                           std::vector<Argument> arguments) {
  std::vector<NamedArgument> named;
  named.reserve(arguments.size());
  for (Argument& argument : arguments)
    named.push_back({"", std::move(argument)});
  return ApplyNamed(op_name, std::move(named));
}

std::vector<int> Renumber(std::vector<NamedArgument>& arguments) {
  std::vector<int> tensors;
  for (auto& [name, value] : arguments) {
    if (auto* tensor = std::get_if<TensorArgument>(&value)) {
      tensors.push_back(
          std::exchange(tensor->index, static_cast<int>(tensors.size())));
    }
  }
  return tensors;
}

absl::StatusOr<Inferred> InferByDefinition(const Call& call) {
  TypeTracer tracer(call);
  const absl::StatusOr<Argument> result = call.op().define(call, tracer);
  SJ_RETURN_IF_ERROR(Annotate(call.op().name, result.status()));
  return std::move(tracer).Finish(*result);
}

}  // namespace sj
