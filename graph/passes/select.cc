// Chooses the format in which each constant matrix is held, and the products
// that read it in that format.
//
// A constant is held in one form. So it is packed only if nothing reads it but
// products that want the same format, and lookups of its packed columns.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "ops/engines/product/weight_format.h"

namespace sj {
namespace {

// Each has an internal twin, whose name starts with "packed_".
bool IsProduct(const Node& node) {
  return node.op().name == "matmul" || node.op().name == "int_matmul";
}

class Selector {
 public:
  Selector(const Program& program, const Target& target)
      : program_(program),
        target_(target),
        uses_(program),
        rewriter_(program) {}

  absl::StatusOr<Program> Run() && {
    for (int i = 0; i < std::ssize(program_.constants()); ++i) {
      SJ_RETURN_IF_ERROR(MaybePack(i));
    }
    for (const Node& node : program_.nodes()) Visit(node);
    return std::move(rewriter_).FinishWithoutDeadNodes();
  }

 private:
  struct Packed {
    ValueId value;
    const WeightFormat* format;
  };

  // Null unless all that need the matrix agree.
  const WeightFormat* CommonFormat(ValueId matrix) const {
    if (uses_.is_output(matrix)) return nullptr;
    std::optional<const WeightFormat*> common;
    for (const Node* reader : uses_.readers(matrix)) {
      if (!IsProduct(*reader) || reader->Tensor("input") == matrix) {
        return nullptr;
      }
      const WeightFormat* format = ChooseWeightFormat(reader->call(), target_);
      if (format != common.value_or(format)) return nullptr;
      common = format;
    }
    return common.value_or(nullptr);
  }

  static bool LooksUpRows(const Node& node, ValueId table) {
    return node.op().name == "gather" && node.Tensor("indices") != table &&
           WrapAxis(node.call().Int("axis"), 2) == 0;
  }

  const Node* SoleReaderButLookups(ValueId table) const {
    const Node* sole = nullptr;
    for (const Node* reader : uses_.readers(table)) {
      if (LooksUpRows(*reader, table)) continue;
      if (std::exchange(sole, reader) != nullptr) return nullptr;
    }
    return uses_.is_output(table) ? nullptr : sole;
  }

  absl::Status MaybePack(int constant) {
    const ValueId source = program_.constants()[constant].value;
    if (program_.type(source).rank() != 2) return absl::OkStatus();
    const Node* reader = SoleReaderButLookups(source);
    const bool transposed =
        reader != nullptr && Untransposed(program_, reader->result());
    const ValueId matrix = transposed ? reader->result() : source;
    const WeightFormat* format = CommonFormat(matrix);
    if (format == nullptr) return absl::OkStatus();
    SJ_ASSIGN_OR_RETURN(const std::shared_ptr<const Program> recipe,
                        RecipeFor(program_.type(source), *format, transposed));
    const Constant::Derived origin = {
        .recipe = recipe,
        .sources = std::make_shared<const std::vector<int>>(1, constant),
        .format = format,
        .transposed = transposed};
    packed_[matrix] = {
        rewriter_.AddConstant(recipe->type(recipe->outputs().front().value),
                              {.origin = origin}),
        format};
    if (transposed) tables_[source] = packed_[matrix];
    return absl::OkStatus();
  }

  // Layers repeat, so few are distinct.
  absl::StatusOr<std::shared_ptr<const Program>> RecipeFor(
      const TensorType& type, const WeightFormat& format, bool transposed) {
    std::shared_ptr<const Program>& recipe =
        recipes_[{type.ToString(), &format, transposed}];
    if (recipe != nullptr) return recipe;
    Program identity;
    const ValueId input = identity.AddInput(type);
    SJ_RETURN_IF_ERROR(identity.AddOutput(input));
    Rewriter packing(identity);
    const ValueId matrix = transposed
                               ? packing.Add("transpose", {packing[input]})
                               : packing[input];
    packing.ReplaceOutput(
        0,
        packing.Add("pack", {matrix}, {{"format", std::string(format.name)}}));
    SJ_ASSIGN_OR_RETURN(Program program, std::move(packing).Finish());
    return recipe = std::make_shared<const Program>(std::move(program));
  }

  void LookUpPacked(const Node& gather) {
    const ValueId table = gather.Tensor("input");
    const auto& [value, format] = tables_.at(table);
    const Shape& shape = program_.type(table).shape;
    rewriter_.Replace(
        gather.result(),
        rewriter_.Add("packed_gather",
                      {value, rewriter_[gather.Tensor("indices")]},
                      {{"format", std::string(format->name)},
                       {"depth", shape[1].offset()},
                       {"columns", shape[0].offset()}}));
  }

  void Visit(const Node& node) {
    if (node.op().name == "gather" && tables_.contains(node.Tensor("input"))) {
      return LookUpPacked(node);
    }
    const auto found =
        IsProduct(node) ? packed_.find(node.Tensor("other")) : packed_.end();
    if (found == packed_.end()) return rewriter_.Keep(node);
    const auto& [value, format] = found->second;
    std::vector<NamedArgument> arguments = node.call().Arguments();
    arguments[1].name = "packed";
    arguments.push_back({"format", std::string(format->name)});
    arguments.push_back(
        {"columns", program_.type(found->first).shape[1].offset()});
    std::vector<ValueId> tensors = rewriter_.InputsOf(node);
    tensors[node.call().Tensor("other").index] = value;
    const Op& twin = *FindAnyOp("packed_" + node.op().name).value();
    rewriter_.Replace(node.result(),
                      rewriter_.AddCall(twin, arguments, tensors));
  }

  const Program& program_;
  const Target& target_;
  const Uses uses_;
  Rewriter rewriter_;
  std::map<ValueId, Packed> packed_;  // By the right factor that it stands for.
  std::map<ValueId, Packed>
      tables_;  // By the transpose of that, if a constant.
  std::map<std::tuple<std::string, const WeightFormat*, bool>,
           std::shared_ptr<const Program>>
      recipes_;
};

}  // namespace

absl::StatusOr<Program> Select(const Program& program, const Target& target) {
  return Selector(program, target).Run();
}

}  // namespace sj
