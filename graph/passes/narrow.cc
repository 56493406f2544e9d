// Where only some rows of a product's result are needed, such as a prompt's
// last token, picks those rows first. A slice, or a gather of one constant
// index, moves back through all that works row by row and is needed for nothing
// else. The order of a sum depends on how many rows a product has, so only a
// relaxed plan does this.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/rewriter.h"
#include "ops/core/inference.h"

namespace sj {
namespace {

class Narrower {
 public:
  explicit Narrower(const Program& program)
      : program_(program), wanted_(program.value_count()) {
    for (const Program::Output& output : program.outputs()) {
      Want(output.value, nullptr);
    }
    for (size_t i = program.nodes().size(); i-- > 0;) Visit(program.nodes()[i]);
  }

  absl::StatusOr<Program> Run() const {
    if (gainful_.empty()) return program_;
    Rewriter rewriter(program_);
    std::map<ValueId, ValueId> picked;  // By the whole value.
    for (const Node& node : program_.nodes()) {
      const auto found = pickers_.find(&node);
      if (found != pickers_.end() && gainful_.contains(found->second)) {
        picked[node.result()] =
            AddNarrowed(node, *found->second, picked, rewriter);
      } else if (gainful_.contains(&node)) {
        rewriter.Replace(node.result(), picked.at(node.inputs.front()));
      } else {
        rewriter.Keep(node);
      }
    }
    return std::move(rewriter).Finish();
  }

 private:
  static bool IsProduct(const Node& node) {
    return node.op().name == "matmul" || node.op().name == "quantized_matmul";
  }

  static bool IsNorm(const Node& node) {
    return node.op().name == "rms_norm" || node.op().name == "layer_norm";
  }

  // The dim along which a node picks rows, if it does.
  std::optional<int> PickedDim(const Node& node) const {
    const bool gathers_one = node.op().name == "gather" &&
                             program_.constant_index(node.Tensor("indices")) &&
                             program_.type(node.Tensor("indices")).rank() == 0;
    if (!gathers_one && node.op().name != "slice") return std::nullopt;
    const int rank = program_.type(node.inputs.front()).rank();
    const int dim =
        WrapAxis(node.call().Int(gathers_one ? "axis" : "dim"), rank);
    return dim < rank - 1 ? std::optional(dim) : std::nullopt;
  }

  // Whether an input has a row for each of the result's.
  bool HasRows(const Node& node, size_t input, int dim) const {
    const Shape& own = program_.type(node.inputs[input]).shape;
    const Shape& result = program_.type(node.result()).shape;
    return (input == 0 || node.op().element) && own.size() == result.size() &&
           Eq(own[dim], result[dim]).IsProved();
  }

  bool WorksByRows(const Node& node, int dim) const {
    const int rank = program_.type(node.result()).rank();
    const auto rank_of = [&](size_t i) {
      return program_.type(node.inputs[i]).rank();
    };
    if (IsProduct(node)) return HasRows(node, 0, dim) && rank_of(1) == 2;
    const bool keeps_rows_apart =
        IsNorm(node) ? WrapAxis(node.call().Int("dim"), rank) == rank - 1
                     : node.op().element && !node.MayFault();
    if (!keeps_rows_apart) return false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!HasRows(node, i, dim) && rank_of(i) >= rank - dim) return false;
    }
    return true;
  }

  // Null stands for all the rows.
  void Want(ValueId id, const Node* picker) {
    wanted_[id] = wanted_[id].value_or(picker) == picker ? picker : nullptr;
  }

  void Visit(const Node& node) {
    const Node* const picker = wanted_[node.result()].value_or(nullptr);
    const int dim = picker != nullptr ? PickedDim(*picker).value() : 0;
    if (picker == nullptr || !WorksByRows(node, dim)) {
      for (const ValueId& input : node.inputs) {
        const bool picks = &input == node.inputs.data() && PickedDim(node);
        Want(input, picks ? &node : nullptr);
      }
      return;
    }
    pickers_[&node] = picker;
    if (IsProduct(node)) gainful_.insert(picker);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Want(node.inputs[i], HasRows(node, i, dim) ? picker : nullptr);
    }
  }

  ValueId AddNarrowed(const Node& node, const Node& picker,
                      const std::map<ValueId, ValueId>& picked,
                      Rewriter& rewriter) const {
    std::vector<ValueId> tensors = rewriter.InputsOf(node);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!HasRows(node, i, PickedDim(picker).value())) continue;
      if (const auto found = picked.find(node.inputs[i]);
          found != picked.end()) {
        tensors[i] = found->second;
        continue;
      }
      std::vector<ValueId> sources = rewriter.InputsOf(picker);
      sources.front() = tensors[i];
      tensors[i] = rewriter.Repeat(picker.call(), sources);
    }
    // After a gather, the last dim has another number.
    std::vector<NamedArgument> arguments = node.call().Arguments();
    for (auto& [name, value] : arguments) {
      if (IsNorm(node) && name == "dim") value = int64_t{-1};
    }
    return rewriter.AddCall(node.op(), arguments, tensors);
  }

  const Program& program_;
  // For each value, the one picker for whose rows all its readers read it.
  std::vector<std::optional<const Node*>> wanted_;
  std::map<const Node*, const Node*> pickers_;  // By the node that each passes.
  std::set<const Node*> gainful_;               // Those that pass a product.
};

}  // namespace

absl::StatusOr<Program> Narrow(const Program& program) {
  // A slice must not move before the node that measures one of its bounds.
  const bool measures = std::ranges::any_of(
      program.nodes(),
      [](const Node& node) { return node.inferred().measured.has_value(); });
  return measures ? program : Narrower(program).Run();
}

}  // namespace sj
