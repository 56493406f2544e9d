// Makes one product of those that multiply the same left factor by constant
// matrices, such as Q, K and V, or gate and up. Each of them becomes a slice of
// it. The order of a sum depends on the product's width, so only a relaxed plan
// does this.
//
// That saves launches, which count only beside small products. It costs a copy
// of the weights when the plan is prepared, so large ones are left apart.

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"

namespace sj {
namespace {

// A product that could be merged, with the constant row that is added to it.
struct Branch {
  const Node* product;
  ValueId weights;  // A constant: the right factor, or its transpose.
  bool transposed;
  std::optional<ValueId> bias;
  ValueId result;  // With the bias.
};

// Otherwise it would be held twice.
bool IsUnsharedConstant(const Program& program, const Uses& uses, ValueId id) {
  return program.constant_index(id) && uses.SoleReader(id) != nullptr;
}

std::optional<Branch> BranchAt(const Program& program, const Uses& uses,
                               const Node& node) {
  if (node.op().name != "matmul") return std::nullopt;
  const ValueId right = node.Tensor("other");
  const std::optional<ValueId> untransposed = Untransposed(program, right);
  Branch branch = {.product = &node,
                   .weights = untransposed.value_or(right),
                   .transposed = untransposed.has_value(),
                   .result = node.result()};
  if (program.type(right).rank() != 2 || uses.SoleReader(right) == nullptr ||
      !IsUnsharedConstant(program, uses, branch.weights) ||
      program.type(right).Bytes().offset() > kMaxMergedWeightBytes) {
    return std::nullopt;
  }
  if (const Node* reader = uses.SoleReader(node.result())) {
    const Term sum(program, reader->result());
    for (const auto& [product, row] : sum.BothWays("add")) {
      if (row.is_value() && IsUnsharedConstant(program, uses, row.value()) &&
          row.type().rank() == 1 &&
          row.type().Count().constant() ==
              program.type(right).shape[1].constant() &&
          sum.type().dtype == product.type().dtype) {
        branch.bias = row.value();
        branch.result = sum.value();
      }
    }
  }
  // An output would have to be copied out of the merged result.
  return uses.is_output(branch.result) ? std::nullopt : std::optional(branch);
}

// Branches can be merged if this is equal for them.
using Family = std::tuple<ValueId, DType, bool, int64_t, std::optional<DType>>;

Family FamilyOf(const Program& program, const Branch& branch) {
  const TensorType& right = program.type(branch.product->Tensor("other"));
  return {branch.product->Tensor("input"), right.dtype, branch.transposed,
          right.shape[0].offset(),
          branch.bias ? std::optional(program.type(*branch.bias).dtype)
                      : std::nullopt};
}

void AddMerged(const Program& program, absl::Span<const Branch> branches,
               Rewriter& rewriter) {
  std::vector<ValueId> weights;
  std::vector<ValueId> biases;
  for (const Branch& branch : branches) {
    weights.push_back(rewriter[branch.weights]);
    if (branch.bias) biases.push_back(rewriter[*branch.bias]);
  }
  const Branch& first = branches.front();
  ValueId right = rewriter.Add("concat", weights,
                               {{"dim", int64_t{first.transposed ? 0 : 1}}});
  if (first.transposed) right = rewriter.Add("transpose", {right});
  ValueId all =
      rewriter.Add("matmul", {rewriter[first.product->Tensor("input")], right});
  if (first.bias)
    all = rewriter.Add("add", {all, rewriter.Add("concat", biases)});
  int64_t start = 0;
  for (const Branch& branch : branches) {
    const int64_t end =
        start + program.type(branch.result).shape.back().offset();
    rewriter.Replace(
        branch.result,
        rewriter.Add("slice", {all},
                     {{"dim", int64_t{-1}}, {"start", start}, {"end", end}}));
    start = end;
  }
}

}  // namespace

absl::StatusOr<Program> Merge(const Program& program) {
  const Uses uses(program);
  std::map<Family, std::vector<Branch>> families;
  for (const Node& node : program.nodes()) {
    if (const std::optional<Branch> branch = BranchAt(program, uses, node)) {
      families[FamilyOf(program, *branch)].push_back(*branch);
    }
  }
  // All of a family is computed where its first product was.
  std::map<const Node*, absl::Span<const Branch>> merged_at;
  for (const auto& [family, branches] : families) {
    if (branches.size() == 1) continue;
    for (const Branch& branch : branches) {
      merged_at[branch.product] =
          merged_at[program.producer(branch.result)] = {};
    }
    merged_at[branches.front().product] = branches;
  }
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    const auto found = merged_at.find(&node);
    if (found == merged_at.end()) {
      rewriter.Keep(node);
    } else if (!found->second.empty()) {
      AddMerged(program, found->second, rewriter);
    }
  }
  return std::move(rewriter).FinishWithoutDeadNodes();
}

}  // namespace sj
