#include "ops/core/expression.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sj {
namespace {

std::string SourceOf(const Expression::Term& term) {
  using Kind = Expression::Term::Kind;
  if (term.kind != Kind::kScalar) {
    return absl::StrCat(term.kind == Kind::kStep ? "v" : "x", term.number);
  }
  return absl::StrCat("Literal<", KernelTypeName(term.dtype), ">(0x",
                      absl::Hex(term.number), ")");
}

}  // namespace

void MapFunction::DeclareIn(KernelSpec& spec) const {
  spec.Include(header);
  if (!definition.empty()) spec.Define(definition);
}

Expression Expression::Of(const Operand& tensor) {
  Expression expression;
  expression.Read(tensor);
  return expression;
}

Expression Expression::After(DType dtype) {
  Expression expression;
  expression.AddParameter(dtype);
  return expression;
}

Expression::Term Expression::AddParameter(DType dtype) {
  parameters_.push_back({Term::Kind::kParameter, dtype, parameters_.size()});
  return parameters_.back();
}

Expression::Term Expression::Read(const Operand& operand) {
  if (operand.is_scalar()) {
    return {Term::Kind::kScalar, operand.type.dtype, operand.scalar};
  }
  return Pass(operand);
}

Expression::Term Expression::Pass(const Operand& operand) {
  inputs_.push_back(operand);
  return AddParameter(operand.type.dtype);
}

Expression::Term Expression::Apply(const Element& element,
                                   std::vector<Term> arguments) {
  steps_.push_back({element.function,
                    element.operand_dtype,
                    std::move(arguments),
                    {Term::Kind::kStep, element.result_dtype, steps_.size()}});
  return result();
}

Expression::Term Expression::result() const {
  return steps_.empty() ? parameters_.front() : steps_.back().result;
}

DType Expression::widest_dtype() const {
  DType widest = parameters_.empty() ? DType::kBool : value_dtype();
  for (const Step& step : steps_) {
    widest = std::ranges::max({widest, step.operand_dtype, step.result.dtype},
                              {}, [](DType each) { return SizeOf(each); });
  }
  return widest;
}

int Expression::cost() const {
  int cost = 0;
  for (const Step& step : steps_) cost += step.function.cost;
  return cost;
}

std::string Expression::Method(bool is_try) const {
  std::vector<std::string> parameters;
  if (is_try) parameters.emplace_back("int& missed");
  for (const Term& term : parameters_) {
    parameters.push_back(
        absl::StrCat(KernelTypeName(term.dtype), " ", SourceOf(term)));
  }
  std::string body;
  for (const auto& [function, operand_dtype, terms, value] : steps_) {
    const bool tries = is_try && function.has_try;
    std::vector<std::string> arguments;
    if (tries) arguments.emplace_back("missed");
    for (const Term& term : terms) arguments.push_back(SourceOf(term));
    // Qualified, since a member of the Config may have the functor's name.
    absl::StrAppend(&body, "      const auto ", SourceOf(value),
                    " = kernel::Step<kernel::", function.name, ", ",
                    KernelTypeName(operand_dtype), ", ",
                    KernelTypeName(value.dtype), ">::", tries ? "Try" : "Apply",
                    "(", absl::StrJoin(arguments, ", "), ");\n");
  }
  for (size_t i = 0; i < kept_.size(); ++i) {
    parameters.push_back(
        absl::StrCat(KernelTypeName(kept_[i].dtype), "& kept", i));
    absl::StrAppend(&body, "      kept", i, " = ", SourceOf(kept_[i]), ";\n");
  }
  return absl::StrCat("    static SJ_INLINE Result ", is_try ? "Try" : "Apply",
                      "(", absl::StrJoin(parameters, ", "), ") {\n", body,
                      "      return ", SourceOf(result()), ";\n    }\n");
}

void Expression::AddTo(KernelSpec& spec, absl::string_view name) const {
  spec.Include("common/fused.h");
  std::vector<absl::string_view> names;
  bool has_try = false;
  for (const Step& step : steps_) {
    step.function.DeclareIn(spec);
    names.push_back(step.function.shown_name());
    has_try = has_try || step.function.has_try;
  }
  std::vector<absl::string_view> inputs;
  inputs.reserve(inputs_.size());
  for (const Operand& input : inputs_) {
    inputs.push_back(KernelTypeName(input.type.dtype));
  }
  spec.SetMember(
      name,
      absl::StrCat("struct ", name, " : Fused {\n    using Inputs = List<",
                   absl::StrJoin(inputs, ", "),
                   ">;\n    using Result = ", KernelTypeName(dtype()),
                   ";\n    static constexpr int kSteps = ", steps_.size(),
                   ";\n", Method(/*is_try=*/false),
                   has_try ? Method(/*is_try=*/true) : "", "  };"),
      absl::StrJoin(names, ","));
}

}  // namespace sj
