// Builds the shapejit program for one partition of a graph.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/hints.h"
#include "integrations/onnxruntime/inputs.h"
#include "integrations/onnxruntime/precision.h"
#include "integrations/onnxruntime/sizes.h"
#include "integrations/onnxruntime/weights.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

struct Quantized;

// What is known of one of the graph's values.
struct Operand {
  int64_t rank() const { return std::ssize(shape); }

  DType dtype;
  Sizes shape;
  // Shape arithmetic and an unrounded result get one from Builder::Materialize.
  std::optional<Value> value;
  // Its elements, perhaps in a narrower dtype.
  std::optional<Constant> constant;
  // For a large constant, the same numbers in the dtype in which they are held.
  std::optional<Value> narrowed;
  // All the elements, if they are few and follow from the inputs' sizes.
  std::optional<Sizes> elements;
  // For an f16 value that was computed here, the f32 that stands for it.
  std::optional<Value> unrounded;
  // The codes that it stands for, if DequantizeLinear gave it. Where those are
  // a large constant, it has no value and gets none.
  std::shared_ptr<const Quantized> quantized;
};

// Its methods throw Unsupported or shapejit::Error for what cannot be run.
class Builder {
 public:
  enum class Purpose : uint8_t {
    kCheck,  // To find out what can be run, which reads no large constant.
    kPlan,
  };

  // Where one of the graph's constants is among the program's.
  struct Literally {
    size_t index;
    bool transposed = false;
  };

  // All three outlive this, and `example` is as for Inputs. It adds to the
  // hints.
  Builder(const Graph& graph, Hints& hints, Purpose purpose,
          const Observations* example = nullptr);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // A name that was not defined here is a constant, or becomes an input.
  const Operand& Find(const std::string& name);
  // The same, but f16 is widened to f32.
  const Operand& FindWide(const std::string& name);
  // The elements of a few integers that are shape arithmetic, or an input.
  // Throws NotYet if this program computes them.
  const Sizes& FindElements(const std::string& name);
  // The same for one integer.
  Size FindSize(const std::string& name);
  // Unless the name has been found before, makes it an input that has these
  // sizes where the model leaves them open.
  void ImportWithSizes(const std::string& name,
                       const std::vector<std::optional<int64_t>>& sizes);
  // An f32 operand may stand for an f16 value.
  void Define(const std::string& name, Operand operand);
  // Sets the hint of a value that has been defined, for later partitions.
  void Publish(const std::string& name);
  bool IsUnrounded(const std::string& name) const;
  const Graph& graph() const { return *graph_; }
  // Whether it is among the graph's ValuesOnlyMovedOrCast.
  bool IsOnlyMovedOrCast(const std::string& name) const {
    return only_moved_or_cast_.contains(name);
  }

  Operand Call(const std::string& op, const std::vector<Arg>& args);
  std::vector<Operand> CallMany(const std::string& op,
                                const std::vector<Arg>& args, size_t results);
  Operand Literal(const Constant& constant);
  // A 0-d f32.
  Operand Scalar(float number);
  // A tensor that has one number everywhere.
  Operand Filled(DType dtype, const Sizes& shape, double number);
  // A constant that a rule has made from the one of this name. Nodes that make
  // equal ones get the same operand, and so share their weights.
  Operand Derived(const std::string& name, const Constant& constant);
  // The same operand, with a value.
  Operand Materialize(Operand operand);
  // These two add nothing if there is nothing to change.
  Operand Cast(const Operand& x, DType dtype);
  Operand Reshape(const Operand& x, const Sizes& shape);

  void Output(const std::string& name);

  // A condition under which the program does what ONNX says. Each run checks
  // it.
  void Require(const Size& left, int32_t orders, const Size& right,
               const std::string& rule) {
    program_.Require(left, orders, right, rule);
  }
  // These four are as in Inputs.
  bool IsLikely(const Size& left, int32_t orders, const Size& right) const {
    return inputs_.IsLikely(left, orders, right);
  }
  bool Assume(const Size& left, int32_t orders, const Size& right) {
    return inputs_.Assume(left, orders, right);
  }
  std::optional<int64_t> Fix(const Size& size) { return inputs_.Fix(size); }
  Size AddFormula(Formula formula) {
    return inputs_.AddFormula(std::move(formula));
  }
  // The dims of `x`, as elements for shape arithmetic.
  const Sizes& ReadShape(const Operand& x);
  // False if that is not known. It is for a dim that has been read, even one
  // such as n-m, since the plan refuses a run in which that is negative.
  bool IsNonNegative(const Size& size) const;

  // Lets go of each constant as soon as the plan has it, so this is the last
  // use of the program.
  Plan MakePlan(const Device& device);
  const Program& program() const { return program_; }
  const std::vector<PassedInput>& inputs() const { return inputs_.passed(); }
  // The program's constants, in order. After MakePlan their data may be gone.
  const std::vector<Constant>& literals() const { return literals_; }
  // Nothing unless one of those has the numbers of the graph's constant of this
  // name.
  std::optional<Literally> FindLiteral(const std::string& name) const;

 private:
  Operand Import(const std::string& name,
                 const std::vector<std::optional<int64_t>>& sizes = {});
  Operand ImportConstant(const std::string& name, const Constant& given);
  Operand OperandOf(Value value) const;
  // An i64 tensor of these elements.
  Operand Numbers(const Sizes& numbers, const Sizes& shape);

  const Graph* graph_;
  Hints* hints_;
  std::set<std::string> only_moved_or_cast_;
  Program program_;
  Inputs inputs_;
  std::unordered_map<std::string, Operand> operands_;
  std::unordered_map<std::string, Operand> widened_;
  std::set<int64_t> read_dims_;  // By sj_size.unknown.
  std::vector<Constant> literals_;
  std::map<std::string, Literally> literally_;
  std::multimap<std::string, Operand> derived_;
  std::optional<Weights> weights_;
  // By what weights_ chose, with the index of each among the literals.
  std::map<const Constant*, std::pair<Operand, size_t>> held_;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_BUILDER_H_
