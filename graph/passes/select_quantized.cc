// On a CPU, packs quantised weights that are constants, and gives the products
// that read one input the same prepared activations.
//
// Codes are held in one form. So they are packed only if nothing reads them but
// products and lookups that take them for the same weights. A table that is
// only looked up is packed too: a runtime then holds it once if it equals the
// weights of a product, even where the two are different constants.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "ops/engines/quantized/quantized_product.h"

namespace sj {
namespace {

class QuantizedSelector {
 public:
  explicit QuantizedSelector(const Program& program)
      : program_(program), uses_(program), rewriter_(program) {}

  absl::StatusOr<Program> Run() && {
    for (const Constant& constant : program_.constants()) {
      SJ_RETURN_IF_ERROR(MaybePack(constant.value));
    }
    for (const Node& node : program_.nodes()) {
      if (!CanReadPacked(node) || !packed_.contains(node.Tensor("codes"))) {
        rewriter_.Keep(node);
      } else if (node.op().name == "quantized_matmul") {
        rewriter_.Replace(node.result(), AddProduct(node));
      } else {
        rewriter_.Replace(node.result(), AddLookup(node));
      }
    }
    return std::move(rewriter_).Finish();
  }

 private:
  static bool CanReadPacked(const Node& node) {
    return node.op().name == "quantized_matmul" ||
           node.op().name == "quantized_gather";
  }

  absl::Status MaybePack(ValueId codes) {
    const absl::Span<const Node* const> readers = uses_.readers(codes);
    if (readers.empty() || uses_.is_output(codes)) return absl::OkStatus();
    const Node& first = *readers.front();
    const auto agrees = [&](const Node* reader) {
      return CanReadPacked(*reader) && reader->Tensor("codes") == codes &&
             QuantizedWeightsOf(*reader) == QuantizedWeightsOf(first) &&
             Quantization::Of(reader->call()) == Quantization::Of(first.call());
    };
    if (!std::ranges::all_of(readers, agrees)) return absl::OkStatus();
    std::vector<int> sources;
    for (const ValueId part : QuantizedWeightsOf(first)) {
      const std::optional<int> constant = program_.constant_index(part);
      if (!constant) return absl::OkStatus();
      sources.push_back(*constant);
    }
    SJ_ASSIGN_OR_RETURN(const std::shared_ptr<const Program> recipe,
                        RecipeFor(first));
    const Constant::Derived origin = {
        recipe, std::make_shared<const std::vector<int>>(std::move(sources))};
    packed_[codes] = rewriter_.AddConstant(
        recipe->type(recipe->outputs().front().value), {.origin = origin});
    return absl::OkStatus();
  }

  // Layers repeat, so few are distinct.
  absl::StatusOr<std::shared_ptr<const Program>> RecipeFor(const Node& reader) {
    std::shared_ptr<const Program>& recipe =
        recipes_[{Quantization::Of(reader.call()),
                  program_.type(reader.Tensor("codes")).ToString()}];
    if (recipe != nullptr) return recipe;
    Program inputs;
    for (const ValueId part : QuantizedWeightsOf(reader)) {
      inputs.AddInput(program_.type(part));
    }
    SJ_RETURN_IF_ERROR(inputs.AddOutput(inputs.inputs().front()));
    Rewriter packing(inputs);
    const std::vector<ValueId> parts(packing.program().inputs().begin(),
                                     packing.program().inputs().end());
    packing.ReplaceOutput(
        0, packing.Add("pack_quantized", parts, QuantizedAttributesOf(reader)));
    SJ_ASSIGN_OR_RETURN(Program program, std::move(packing).Finish());
    return recipe = std::make_shared<const Program>(std::move(program));
  }

  ValueId ActivationsFor(const Node& product) {
    const ValueId input = product.Tensor("input");
    const auto [found, is_new] =
        activations_.try_emplace({input, ActivationForm::Of(product.call())});
    if (is_new) {
      std::vector<NamedArgument> attributes = QuantizedAttributesOf(product);
      attributes.push_back({"activations", product.call()["activations"]});
      found->second = rewriter_.Add("prepare_activations", {rewriter_[input]},
                                    std::move(attributes));
    }
    return found->second;
  }

  std::vector<NamedArgument> PackedAttributesFor(const Node& node) const {
    std::vector<NamedArgument> attributes =
        Quantization::Of(node.call()).PackedAttributes();
    attributes.push_back(
        {"dtype", std::string(NameOf(program_.type(node.result()).dtype))});
    return attributes;
  }

  int64_t RowsOfWeights(const Node& node) const {
    return program_.type(node.Tensor("codes")).shape[0].offset();
  }

  ValueId AddProduct(const Node& node) {
    std::vector<NamedArgument> attributes = PackedAttributesFor(node);
    attributes.push_back({"columns", RowsOfWeights(node)});
    attributes.push_back({"activations", node.call()["activations"]});
    return rewriter_.Add(
        "packed_quantized_matmul",
        {ActivationsFor(node), packed_.at(node.Tensor("codes"))},
        std::move(attributes));
  }

  ValueId AddLookup(const Node& node) {
    std::vector<NamedArgument> attributes = PackedAttributesFor(node);
    attributes.push_back({"rows", RowsOfWeights(node)});
    attributes.push_back(
        {"width", SizeArgument(program_.type(node.result()).shape.back())});
    return rewriter_.Add(
        "packed_quantized_gather",
        {packed_.at(node.Tensor("codes")), rewriter_[node.Tensor("indices")]},
        std::move(attributes));
  }

  const Program& program_;
  const Uses uses_;
  Rewriter rewriter_;
  std::map<ValueId, ValueId> packed_;  // By the codes.
  std::map<std::pair<ValueId, ActivationForm>, ValueId> activations_;
  std::map<std::pair<Quantization, std::string>, std::shared_ptr<const Program>>
      recipes_;
};

}  // namespace

absl::StatusOr<Program> SelectQuantized(const Program& program,
                                        const Target& target) {
  if (target.is_gpu()) return program;
  return QuantizedSelector(program).Run();
}

}  // namespace sj
