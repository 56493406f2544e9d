// On a CPU, packs the weights of convolutions that are constants.
//
// A constant is held in one form. So it is packed only if nothing reads it but
// convolutions that take it for the same filters. The others pack it in each
// run.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"
#include "graph/uses.h"

namespace sj {
namespace {

bool IsConvolve(const Node& node) { return node.op().name == "convolve"; }

class FilterSelector {
 public:
  explicit FilterSelector(const Program& program)
      : program_(program), uses_(program), rewriter_(program) {}

  absl::StatusOr<Program> Run() && {
    for (int i = 0; i < std::ssize(program_.constants()); ++i)
      SJ_RETURN_IF_ERROR(MaybePack(i));
    for (const Node& node : program_.nodes()) {
      if (!IsConvolve(node) || !packed_.contains(node.Tensor("weight"))) {
        rewriter_.Keep(node);
        continue;
      }
      const Operand& weight = node.call().Tensor("weight");
      std::vector<NamedArgument> arguments = node.call().Arguments();
      std::ranges::find(arguments, "packed_from", &NamedArgument::name)->value =
          SizeArgument(weight.type.shape);
      std::vector<ValueId> tensors = rewriter_.InputsOf(node);
      tensors[weight.index] = packed_.at(node.Tensor("weight"));
      rewriter_.Replace(node.result(),
                        rewriter_.AddCall(node.op(), arguments, tensors));
    }
    return std::move(rewriter_).Finish();
  }

 private:
  // Whether it is transposed, and its groups.
  using Form = std::pair<bool, int64_t>;

  // How a node reads a value, if that is as its filters and nothing else.
  static std::optional<Form> FormOf(const Node& node, ValueId value) {
    if (!IsConvolve(node) || node.Tensor("input") == value) return std::nullopt;
    if (node.Tensor("weight") != value) return std::nullopt;
    return Form(node.call().Bool("transposed"), node.call().Int("groups"));
  }

  absl::Status MaybePack(int constant) {
    const ValueId weight = program_.constants()[constant].value;
    const absl::Span<const Node* const> readers = uses_.readers(weight);
    if (readers.empty() || uses_.is_output(weight)) return absl::OkStatus();
    const std::optional<Form> form = FormOf(*readers.front(), weight);
    const auto agrees = [&](const Node* reader) {
      return FormOf(*reader, weight) == form;
    };
    if (!form || !std::ranges::all_of(readers, agrees)) return absl::OkStatus();
    SJ_ASSIGN_OR_RETURN(const std::shared_ptr<const Program> recipe,
                        RecipeFor(program_.type(weight), *form));
    const Constant::Derived origin = {
        recipe, std::make_shared<const std::vector<int>>(1, constant)};
    packed_[weight] = rewriter_.AddConstant(
        recipe->type(recipe->outputs().front().value), {.origin = origin});
    return absl::OkStatus();
  }

  // Layers repeat, so few are distinct.
  absl::StatusOr<std::shared_ptr<const Program>> RecipeFor(
      const TensorType& type, Form form) {
    std::shared_ptr<const Program>& recipe = recipes_[{type.ToString(), form}];
    if (recipe != nullptr) return recipe;
    Program identity;
    const ValueId input = identity.AddInput(type);
    SJ_RETURN_IF_ERROR(identity.AddOutput(input));
    Rewriter packing(identity);
    packing.ReplaceOutput(
        0, packing.Add("pack_filters", {packing[input]},
                       {{"transposed", form.first}, {"groups", form.second}}));
    SJ_ASSIGN_OR_RETURN(Program program, std::move(packing).Finish());
    return recipe = std::make_shared<const Program>(std::move(program));
  }

  const Program& program_;
  const Uses uses_;
  Rewriter rewriter_;
  std::map<ValueId, ValueId> packed_;  // By the weights.
  std::map<std::pair<std::string, Form>, std::shared_ptr<const Program>>
      recipes_;
};

}  // namespace

absl::StatusOr<Program> SelectFilters(const Program& program,
                                      const Target& target) {
  if (target.is_gpu() || std::ranges::none_of(program.nodes(), IsConvolve))
    return program;
  return FilterSelector(program).Run();
}

}  // namespace sj
