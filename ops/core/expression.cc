#include "ops/core/expression.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sj {
namespace {

Expression::Term ParameterTerm(size_t index) {
  return {absl::StrCat("x", index)};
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
  if (parameters_.empty()) {
    result_ = ParameterTerm(0);
    dtype_ = widest_ = dtype;
  }
  parameters_.push_back(dtype);
  return ParameterTerm(parameters_.size() - 1);
}

Expression::Term Expression::Read(const Operand& operand) {
  if (operand.is_scalar()) {
    return {absl::StrCat("Literal<", KernelTypeName(operand.type.dtype), ">(0x",
                         absl::Hex(operand.scalar), ")")};
  }
  inputs_.push_back(operand);
  return AddParameter(operand.type.dtype);
}

Expression::Term Expression::Apply(const Element& element,
                                   absl::Span<const Term> arguments) {
  const auto append_code = [](std::string* out, const Term& term) {
    *out += term.code;
  };
  // Qualified, since a member of the Config may have the functor's name.
  steps_.push_back({element.function,
                    absl::StrCat("kernel::", element.function.name, ", ",
                                 KernelTypeName(element.operand_dtype), ", ",
                                 KernelTypeName(element.result_dtype)),
                    absl::StrJoin(arguments, ", ", append_code)});
  dtype_ = element.result_dtype;
  widest_ = std::ranges::max({widest_, element.operand_dtype, dtype_}, {},
                             [](DType dtype) { return SizeOf(dtype); });
  return result_ = {absl::StrCat("v", steps_.size() - 1)};
}

int Expression::cost() const {
  int cost = 0;
  for (const Step& step : steps_) cost += step.function.cost;
  return cost;
}

std::string Expression::Method(bool is_try) const {
  std::vector<std::string> parameters;
  if (is_try) parameters.emplace_back("int& missed");
  for (size_t i = 0; i < parameters_.size(); ++i) {
    parameters.push_back(absl::StrCat(KernelTypeName(parameters_[i]), " ",
                                      ParameterTerm(i).code));
  }
  std::string code =
      absl::StrCat("    static SJ_INLINE Result ", is_try ? "Try" : "Apply",
                   "(", absl::StrJoin(parameters, ", "), ") {\n");
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto& [function, types, arguments] = steps_[i];
    absl::StrAppend(
        &code, "      const auto v", i, " = kernel::Step<", types,
        ">::", is_try && function.has_try ? "Try(missed, " : "Apply(",
        arguments, ");\n");
  }
  return absl::StrCat(code, "      return ", result_.code, ";\n    }\n");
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
                   ">;\n    using Result = ", KernelTypeName(dtype_),
                   ";\n    static constexpr int kSteps = ", steps_.size(),
                   ";\n", Method(/*is_try=*/false),
                   has_try ? Method(/*is_try=*/true) : "", "  };"),
      absl::StrJoin(names, ","));
}

}  // namespace sj
