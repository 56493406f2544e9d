// A computation over tensors whose sizes may be unknown.

#ifndef SHAPEJIT_GRAPH_PROGRAM_H_
#define SHAPEJIT_GRAPH_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/inference.h"
#include "shape/guard.h"
#include "shape/parser.h"
#include "shape/tensor_type.h"

namespace sj {

class Program;
struct WeightFormat;

// An input, a constant or an operator's result, numbered in the order of
// creation.
using ValueId = int32_t;

// One call in a program. Cheap to copy.
class Node {
 public:
  Node(Call call, Inferred inferred)
      : checked_(std::make_shared<const Checked>(
            Checked{std::move(call), std::move(inferred)})) {}

  const Op& op() const { return checked_->call.op(); }
  const Call& call() const { return checked_->call; }
  const Inferred& inferred() const { return checked_->inferred; }
  ValueId result() const { return outputs.front(); }
  // The value that was passed for a parameter, if that is one tensor.
  ValueId Tensor(absl::string_view name) const {
    return inputs[call().Tensor(name).index];
  }
  // Whether bad data can make it fail.
  bool MayFault() const;

  std::vector<ValueId> inputs;  // One for each of call().inputs().
  std::vector<ValueId> outputs;
  // Whether it is in one Group with the next node. Only a pass sets this.
  bool joins_next = false;

 private:
  struct Checked {
    Call call;
    Inferred inferred;
  };

  std::shared_ptr<const Checked> checked_;
};

// A tensor that is the same in every run. Its sizes are numbers.
struct Constant {
  struct Given {
    // Contiguous, and borrowed. Null in a program that is only precompiled.
    const std::byte* data;
    int owner;  // The constant that the caller gave this data for.
  };

  // An output of a program that is run once, when a plan is prepared.
  struct Derived {
    std::shared_ptr<const Program> recipe;
    // The constant for each of its inputs.
    std::shared_ptr<const std::vector<int>> sources;
    int output = 0;
    // If the recipe only packs its one source, or the transpose of that.
    const WeightFormat* format = nullptr;
    bool transposed = false;
  };

  ValueId value;
  std::variant<Given, Derived> origin;
};

// Append-only. Shapes are inferred as nodes are added, so a mistake is reported
// by the call that makes it. A call that fails changes nothing. Not
// thread-safe.
class Program {
 public:
  // The same limit holds for inputs, for constants and for outputs.
  static constexpr size_t kMaxNodes = 100000;

  struct Output {
    ValueId value;
    std::optional<ValueId> state;  // The input whose memory it is.
  };

  // Names of symbols are shared among a program's inputs.
  absl::StatusOr<ValueId> AddInput(absl::string_view type_text);
  ValueId AddInput(TensorType type);
  // An input that is one integer, and gives a symbol such as "past<=4096" its
  // value. Calls take the symbol, and never the input.
  absl::StatusOr<Dim> AddSizeInput(absl::string_view declaration);

  absl::StatusOr<ValueId> AddConstant(TensorType type, const std::byte* data);

  // Each TensorArgument is an index into `tensors`, and each of those is used
  // once. A Dim may stand for a tensor or scalar. Returns the results.
  absl::StatusOr<std::vector<ValueId>> AddCall(
      absl::string_view op_name, absl::Span<const NamedArgument> arguments,
      absl::Span<const ValueId> tensors, std::optional<DType> out_dtype = {});

  // Any value may be an output, any number of times. `state` is an input of
  // the same type that no other output has named.
  absl::Status AddOutput(ValueId value, std::optional<ValueId> state = {});

  // A rule of the caller's own, which every run checks.
  absl::Status Require(const Condition& condition, absl::string_view rule,
                       const Dim& left, const Dim& right);
  // Lets texts name the size that the last node measures.
  absl::Status NameMeasuredSize(const std::string& name);

  absl::Status CheckValue(ValueId value) const;
  const TensorType& type(ValueId value) const { return values_[value].type; }
  size_t value_count() const { return values_.size(); }
  // Each is null, or nothing, for other kinds of value. The pointers last until
  // the program next changes.
  const Node* producer(ValueId value) const;
  std::optional<int> constant_index(ValueId value) const;
  const Dim* size_given_by(ValueId value) const;
  bool is_input(ValueId value) const {
    return values_[value].kind == Kind::kInput;
  }
  // Whether it depends on nothing but constants.
  bool is_invariant(ValueId value) const { return values_[value].invariant; }

  const SymbolTable& symbols() const { return symbols_; }
  absl::Span<const ValueId> inputs() const { return inputs_; }
  absl::Span<const Constant> constants() const { return constants_; }
  absl::Span<const Output> outputs() const { return outputs_; }
  absl::Span<const Node> nodes() const { return nodes_; }
  absl::Span<const Guard> requirements() const { return requirements_; }

 private:
  friend class Rewriter;

  enum class Kind : uint8_t { kInput, kConstant, kResult };

  struct Value {
    TensorType type;
    Kind kind;
    int index;  // Among the inputs, the constants or the nodes.
    bool invariant;
    bool is_state = false;
  };

  ValueId AddValue(TensorType type, Kind kind, size_t index, bool invariant);
  ValueId AddConstant(TensorType type, Constant constant);
  absl::StatusOr<Node> Check(const Op& op,
                             absl::Span<const NamedArgument> arguments,
                             absl::Span<const TensorType> types,
                             std::optional<DType> out_dtype) const;
  // Gives the node, which has its inputs, new values for its results.
  const Node& Append(Node node);

  SymbolTable symbols_;
  std::vector<Value> values_;
  std::vector<ValueId> inputs_;
  std::map<ValueId, Dim> sizes_;
  std::vector<Constant> constants_;
  std::vector<Output> outputs_;
  std::vector<Node> nodes_;
  std::vector<Guard> requirements_;
};

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PROGRAM_H_
