// The rules that turn ONNX nodes into shapejit operators.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RULES_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RULES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "integrations/onnxruntime/builder.h"
#include "integrations/onnxruntime/graph.h"
#include "integrations/onnxruntime/sizes.h"

namespace shapejit::ort {

// Adds a node to the program, and defines its outputs. If it cannot be run as
// ONNX says, this throws the reason and defines nothing.
void Translate(const Node& node, Builder& builder);

bool HasRule(const std::string& op);
// Whether it has a rule, and that only picks and arranges elements.
bool OnlyMoves(const Node& node);

// A node as its rule sees it. The methods throw Unsupported where the node is
// not what they ask for.
class Site {
 public:
  Site(const Node& source, Builder& target, bool widens = false)
      : node(source), builder(target), widens_(widens) {}

  size_t input_count() const { return node.inputs.size(); }
  bool Has(size_t input) const;
  bool Wants(size_t output) const;

  // Refuses a node with a later input or another attribute. ONNX Runtime adds
  // to its own operators without giving them a new version.
  void NeedOnly(size_t inputs,
                std::initializer_list<std::string_view> attributes) const;

  // It may have no value; Tensor gives one.
  const Operand& Input(size_t index) const;
  Operand Tensor(size_t index) const;
  // The same, but f16 is not widened.
  Operand NarrowTensor(size_t index) const;
  // The elements of an input, as Builder::FindElements gives them.
  const Sizes& Elements(size_t index) const;
  // The elements of an input that is a constant.
  std::vector<int64_t> Ints(size_t index) const;
  std::vector<double> Numbers(size_t index) const;
  // A list that is an attribute in early opsets and an input in later ones.
  std::optional<std::vector<int64_t>> Ints(const std::string& attribute,
                                           size_t index) const;

  Operand Call(const std::string& op, const std::vector<Arg>& args) const {
    return builder.Call(op, args);
  }
  // Calls an elementwise operator. A constant with one element is passed as a
  // scalar, where that gives the same result.
  Operand Map(const std::string& op, const std::vector<Operand>& operands,
              const std::vector<Arg>& options = {}) const;

  // The same node, with another operand for its first input.
  Site WithFirstInput(Operand x) const;

  const Node& node;
  Builder& builder;

 private:
  bool widens_;
  std::optional<Operand> first_input_;
};

// Counts a negative axis from the end.
int64_t NormalAxis(int64_t axis, int64_t rank);
// The first element.
Arg ScalarArg(const Constant& x);
Arg ListArg(const std::vector<int64_t>& items);

using Results = std::vector<Operand>;

struct Rule {
  const char* op;
  // The forms of the operator that the rule was written for, by their opsets.
  int first_version;
  int last_version;
  std::function<Results(const Site&)> apply;
  // Whether it makes new elements, and so sees f16 inputs as f32.
  bool computes = false;
};

std::vector<Rule> ActivationRules();
std::vector<Rule> AttentionRules();
std::vector<Rule> BlockRules();
std::vector<Rule> ElementwiseRules();
std::vector<Rule> GroupQueryRules();
std::vector<Rule> IndexRules();
std::vector<Rule> LayoutRules();
std::vector<Rule> QuantizeRules();
std::vector<Rule> ReductionRules();
std::vector<Rule> ResizeRules();
std::vector<Rule> WindowRules();

// Works out a node that is shape arithmetic, and adds nothing to the program.
std::optional<Operand> Fold(const Site& site);

// Translates a node that can work on the codes behind dequantised inputs in
// place of the floats. `rule` is its own.
std::optional<Operand> ReadCodes(const Site& site, const Rule& rule);

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_RULES_H_
