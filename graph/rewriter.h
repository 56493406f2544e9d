#ifndef SHAPEJIT_GRAPH_REWRITER_H_
#define SHAPEJIT_GRAPH_REWRITER_H_

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "graph/program.h"

namespace sj {

// Builds the program that a pass makes of another. The pass goes through the
// source's nodes, and keeps, replaces or leaves out each.
//
// The result has the source's inputs, outputs and constants, in their order.
// New nodes go through inference, and a replacement must have the type of what
// it replaces. The first mistake is kept for Finish, and ends all other work.
class Rewriter {
 public:
  // `source` outlives this.
  explicit Rewriter(const Program& source);

  // What has been built so far. Other methods take and return its values,
  // unless they say otherwise.
  const Program& program() const { return result_; }
  // What stands for one of the source's values.
  ValueId operator[](ValueId source_value) const { return map_[source_value]; }
  std::vector<ValueId> InputsOf(const Node& source_node) const;

  void Keep(const Node& source_node, bool joins_next = false);
  void Replace(ValueId source_value, ValueId value);
  // Replaces the value for one of the outputs alone.
  void ReplaceOutput(size_t index, ValueId value);

  // Each returns the node's first result. The tensors come first, and a list
  // takes them all.
  ValueId Add(absl::string_view op_name, absl::Span<const ValueId> tensors,
              std::vector<NamedArgument> attributes = {});
  // As Program::AddCall.
  ValueId AddCall(const Op& op, absl::Span<const NamedArgument> arguments,
                  absl::Span<const ValueId> tensors);
  // The same call on other tensors.
  ValueId Repeat(const Call& call, absl::Span<const ValueId> tensors) {
    return AddCall(call.op(), call.Arguments(), tensors);
  }
  ValueId AddConstant(TensorType type, Constant constant) {
    return result_.AddConstant(std::move(type), std::move(constant));
  }

  absl::StatusOr<Program> Finish() &&;
  // The same, and then RemoveDeadNodes.
  absl::StatusOr<Program> FinishWithoutDeadNodes() &&;

 private:
  const Program& source_;
  Program result_;
  std::vector<ValueId> map_;
  std::vector<std::optional<ValueId>> replaced_outputs_;
  absl::Status status_;
};

// Leaves out the nodes that no output needs, unless they may report bad data or
// measure a size.
absl::StatusOr<Program> RemoveDeadNodes(const Program& program);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_REWRITER_H_
