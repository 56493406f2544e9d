// Does for quantised products what merge.cc does for plain ones.
//
// A product whose result an elementwise operator reads stays apart, since that
// operator could no longer be its epilogue.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "ops/engines/quantized/quantized_product.h"

namespace sj {
namespace {

// Otherwise it would be held twice.
bool IsOwnWeight(const Term& term, const Uses& uses) {
  if (uses.SoleReader(term.value()) == nullptr) return false;
  return term.From("reshape") != nullptr
             ? IsOwnWeight(term.Input(0), uses)
             : term.producer() == nullptr && term.is_invariant();
}

bool GainsByMerging(const Program& program, const Uses& uses,
                    const Node& node) {
  const auto is_own = [&](ValueId id) {
    return IsOwnWeight({program, id}, uses);
  };
  const auto is_elementwise = [](const Node* reader) {
    return reader->op().element != nullptr;
  };
  return node.op().name == "quantized_matmul" &&
         std::ranges::all_of(QuantizedWeightsOf(node), is_own) &&
         program.type(node.Tensor("codes")).Bytes().offset() <=
             kMaxMergedWeightBytes &&
         !uses.is_output(node.result()) &&
         std::ranges::none_of(uses.readers(node.result()), is_elementwise);
}

// The weights of a later product may be reshaped only after the first product.
ValueId WeightInAdvance(const Term& term, Rewriter& rewriter) {
  if (term.producer() == nullptr) return rewriter[term.value()];
  return rewriter.Repeat(term.producer()->call(),
                         {WeightInAdvance(term.Input(0), rewriter)});
}

void AddMergedQuantized(const Program& program,
                        absl::Span<const Node* const> products,
                        Rewriter& rewriter) {
  const Node& first = *products.front();
  std::vector<ValueId> tensors = rewriter.InputsOf(first);
  for (const char* name : {"codes", "scales", "zero_points"}) {
    if (!first.call().Has(name)) continue;
    std::vector<ValueId> parts;
    for (const Node* product : products) {
      parts.push_back(
          WeightInAdvance({program, product->Tensor(name)}, rewriter));
    }
    tensors[first.call().Tensor(name).index] = rewriter.Add("concat", parts);
  }
  const ValueId all = rewriter.Repeat(first.call(), tensors);
  int64_t start = 0;
  for (const Node* product : products) {
    const int64_t end =
        start + program.type(product->result()).shape.back().offset();
    rewriter.Replace(
        product->result(),
        rewriter.Add("slice", {all},
                     {{"dim", int64_t{-1}}, {"start", start}, {"end", end}}));
    start = end;
  }
}

}  // namespace

absl::StatusOr<Program> MergeQuantized(const Program& program) {
  const Uses uses(program);
  using Kind = std::tuple<ValueId, Quantization, ActivationForm>;
  std::map<Kind, std::vector<const Node*>> families;
  std::map<const Node*, const std::vector<const Node*>*> family_of;
  for (const Node& node : program.nodes()) {
    if (!GainsByMerging(program, uses, node)) continue;
    auto& family =
        families[{node.Tensor("input"), Quantization::Of(node.call()),
                  ActivationForm::Of(node.call())}];
    family.push_back(&node);
    family_of[&node] = &family;
  }
  if (family_of.size() == families.size()) return program;
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    const auto found = family_of.find(&node);
    if (found == family_of.end() || found->second->size() == 1) {
      rewriter.Keep(node);
    } else if (found->second->front() == &node) {
      AddMergedQuantized(program, *found->second, rewriter);
    }
  }
  return std::move(rewriter).FinishWithoutDeadNodes();
}

}  // namespace sj
