// A computation over tensors whose sizes may be unknown.

#ifndef SHAPEJIT_GRAPH_PROGRAM_H_
#define SHAPEJIT_GRAPH_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/inference.h"
#include "shape/parser.h"
#include "shape/tensor_type.h"

namespace sj {

// An input, a constant or an operator's result, numbered in the order of
// creation.
using ValueId = int32_t;

// Shapes are inferred as nodes are added, so a mistake is reported by the call
// that makes it. A call that fails changes nothing. Not thread-safe.
class Program {
 public:
  // The same limit holds for inputs, and for constants.
  static constexpr size_t kMaxNodes = 100000;

  struct Constant {
    ValueId value;
    // Contiguous, and borrowed. Null in a program that is only precompiled.
    const std::byte* data;
  };

  struct Node {
    Call call;
    Inferred inferred;
    std::vector<ValueId> inputs;  // One for each of call.inputs().
    std::vector<ValueId> outputs;
  };

  // Names of symbols are shared among a program's inputs.
  absl::StatusOr<ValueId> AddInput(absl::string_view type_text);
  ValueId AddInput(TensorType type);

  // The type's sizes are constants.
  absl::StatusOr<ValueId> AddConstant(TensorType type, const std::byte* data);

  // Each TensorArgument is an index into `tensors`, and each of those is used
  // once. Returns the results.
  absl::StatusOr<std::vector<ValueId>> AddCall(
      absl::string_view op_name, absl::Span<const NamedArgument> arguments,
      absl::Span<const ValueId> tensors, std::optional<DType> out_dtype = {});

  // `value` is an operator's result, and not an output yet.
  absl::Status AddOutput(ValueId value);

  absl::Status CheckValue(ValueId value) const;
  const TensorType& type(ValueId value) const { return types_[value]; }
  size_t value_count() const { return types_.size(); }

  absl::Span<const ValueId> inputs() const { return inputs_; }
  absl::Span<const Constant> constants() const { return constants_; }
  absl::Span<const ValueId> outputs() const { return outputs_; }
  absl::Span<const Node> nodes() const { return nodes_; }

 private:
  ValueId AddValue(TensorType type);

  SymbolTable symbols_;
  std::vector<TensorType> types_;
  std::vector<ValueId> inputs_;
  std::vector<Constant> constants_;
  std::vector<ValueId> outputs_;
  std::set<ValueId> possible_outputs_;
  std::vector<Node> nodes_;
};

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PROGRAM_H_
