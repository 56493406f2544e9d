// Builds the shapejit program for one partition of a graph.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/precision.h"
#include "integrations/onnxruntime/size.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

// What is known of one of the graph's values.
struct Operand {
  int64_t rank() const { return std::ssize(shape); }

  DType dtype;
  Sizes shape;
  // Shape arithmetic and an unrounded result get one from Builder::Materialize.
  std::optional<Value> value;
  std::optional<Constant> constant;
  // All the elements, if they are few and follow from the inputs' sizes.
  std::optional<Sizes> elements;
  // For an f16 value that was computed here, the f32 that stands for it.
  std::optional<Value> unrounded;
};

// The most elements that an Operand lists.
inline constexpr int64_t kMaxKnownElements = 64;

// An input of the program that ONNX Runtime passes.
struct PassedInput {
  std::string name;
  DType dtype;
  Sizes shape;  // Each is a constant or a symbol.
};

// An i64 input of the program, which the host computes before each run.
struct ComputedInput {
  Sizes shape;
  std::function<void(const Bindings&, std::span<int64_t>)> fill;
};

// A condition under which the program does what ONNX says.
struct RunCheck {
  std::function<bool(const Bindings&)> holds;
  std::string message;
};

// What a run must do before it calls the plan.
struct Prologue {
  std::vector<std::variant<PassedInput, ComputedInput>> inputs;
  std::vector<RunCheck> checks;
};

// Its methods throw Unsupported or shapejit::Error for what cannot be run.
class Builder {
 public:
  // The constants named in `borrowed` become inputs, so the plan copies none.
  explicit Builder(const Graph& graph, std::set<std::string> borrowed = {})
      : graph_(&graph),
        borrowed_(std::move(borrowed)),
        only_moved_or_cast_(ValuesOnlyMovedOrCast(graph)) {}

  // A name that was not defined here is a constant, or becomes an input.
  const Operand& Find(const std::string& name);
  // The same, but f16 is widened to f32.
  const Operand& FindWide(const std::string& name);
  // An f32 operand may stand for an f16 value.
  void Define(const std::string& name, Operand operand);
  bool IsUnrounded(const std::string& name) const;
  const Graph& graph() const { return *graph_; }
  // Whether it is among the graph's ValuesOnlyMovedOrCast.
  bool IsOnlyMovedOrCast(const std::string& name) const {
    return only_moved_or_cast_.contains(name);
  }

  Operand Call(const std::string& op, const std::vector<Arg>& args);
  Operand Literal(const Constant& constant);
  Operand Computed(ComputedInput input);
  // The same operand, with a value.
  Operand Materialize(Operand operand);
  // These two add nothing if there is nothing to change.
  Operand Cast(const Operand& x, DType dtype);
  Operand Reshape(const Operand& x, const Sizes& shape);

  void Check(RunCheck check) { prologue_.checks.push_back(std::move(check)); }
  void Output(const std::string& name);

  // Records that `dim` is the lesser of `wanted` and a constant of 2 or more.
  // If those two broadcast with each other, they are equal.
  void NoteClamped(const Size& dim, const Size& wanted) {
    clamped_[dim.ToString()] = wanted;
  }
  // Gives each clamped dim of `x` the size that it must have to broadcast with
  // `other`. Otherwise every later shape would hold broadcast(n,min(n,k)).
  Operand Unclamp(const Operand& x, const Operand& other);

  const Program& program() const { return program_; }
  const Prologue& prologue() const { return prologue_; }

 private:
  Operand Import(const std::string& name);
  Size SymbolFor(const std::string& dim_name);

  const Graph* graph_;
  std::set<std::string> borrowed_;
  std::set<std::string> only_moved_or_cast_;
  Program program_;
  Prologue prologue_;
  std::map<std::string, Operand> operands_;
  std::map<std::string, Operand> widened_;
  std::map<std::string, Size> named_symbols_;
  int symbol_count_ = 0;
  std::map<std::string, Size> clamped_;
  std::set<Value> possible_outputs_;
  // The program borrows their data.
  std::vector<std::shared_ptr<const void>> literals_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_
