// On a CPU, lets attention make the concats that join a past to its new keys
// and values, as exported decoders do in each step. It then reads the past
// once, for both the copy and the scores.

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/passes/passes.h"
#include "graph/pattern.h"
#include "graph/rewriter.h"
#include "graph/uses.h"
#include "ops/core/inference.h"
#include "ops/engines/attention/heads.h"

namespace sj {
namespace {

// The concat that gives attention this argument, if no other node needs that.
const Node* JoinOf(const Program& program, const Uses& uses,
                   const Node& attention, const char* name) {
  const ValueId joined = attention.Tensor(name);
  const Node* const concat = Term(program, joined).From("concat");
  const auto keeps_dtype = [&](ValueId part) {
    return program.type(part).dtype == program.type(joined).dtype;
  };
  const bool fits =
      concat != nullptr && concat->inputs.size() == 2 &&
      WrapAxis(concat->call().Int("dim"), kHeadsRank) == kTokenDim &&
      std::ranges::all_of(concat->inputs, keeps_dtype) &&
      uses.readers(joined).size() == 1 &&
      std::ranges::count(attention.inputs, joined) == 1;
  return fits ? concat : nullptr;
}

bool CanJoin(const Program& program, const Uses& uses, const Node& node) {
  const auto is_given = [&](const char* name) { return node.call().Has(name); };
  return node.op().name == "attention" && !is_given("lengths") &&
         !is_given("past") && !is_given("window") &&
         JoinOf(program, uses, node, "key") != nullptr &&
         JoinOf(program, uses, node, "value") != nullptr;
}

void AddJoining(const Program& program, const Node& node, Rewriter& rewriter) {
  std::vector<NamedArgument> arguments = node.call().Arguments();
  std::vector<ValueId> tensors = rewriter.InputsOf(node);
  for (const std::string name : {"key", "value"}) {
    const std::vector<ValueId>& parts =
        program.producer(node.Tensor(name))->inputs;
    tensors[node.call().Tensor(name).index] = rewriter[parts[1]];
    arguments.push_back(
        {"past_" + name, TensorArgument{static_cast<int>(tensors.size())}});
    tensors.push_back(rewriter[parts[0]]);
  }
  const ValueId result = rewriter.AddCall(
      *FindAnyOp("joining_attention").value(), arguments, tensors);
  // A node's results are numbered in a row.
  rewriter.Replace(node.result(), result);
  rewriter.Replace(node.Tensor("key"), result + 1);
  rewriter.Replace(node.Tensor("value"), result + 2);
}

}  // namespace

absl::StatusOr<Program> SelectAttention(const Program& program,
                                        const Target& target) {
  if (target.is_gpu()) return program;
  const Uses uses(program);
  std::set<const Node*> replaced;
  for (const Node& node : program.nodes()) {
    if (!CanJoin(program, uses, node)) continue;
    replaced.insert({&node, program.producer(node.Tensor("key")),
                     program.producer(node.Tensor("value"))});
  }
  if (replaced.empty()) return program;
  Rewriter rewriter(program);
  for (const Node& node : program.nodes()) {
    if (!replaced.contains(&node)) {
      rewriter.Keep(node);
    } else if (node.op().name == "attention") {
      AddJoining(program, node, rewriter);
    }
  }
  return std::move(rewriter).Finish();
}

}  // namespace sj
