#include "integrations/onnxruntime/rules.h"

#include <algorithm>
#include <map>
#include <utility>

#include "integrations/onnxruntime/errors.h"

namespace shapejit::ort {
namespace {

const std::map<std::string, Rule>& AllRules() {
  static const std::map<std::string, Rule> rules = [] {
    std::map<std::string, Rule> all;
    const auto add = [&](std::vector<Rule> family, bool computes) {
      for (Rule& rule : family) {
        rule.computes = computes;
        all.emplace(rule.op, rule);
      }
    };
    add(ActivationRules(), true);
    add(AttentionRules(), true);
    add(BlockRules(), true);
    add(ElementwiseRules(), true);
    add(GroupQueryRules(), true);
    add(QuantizeRules(), true);
    add(ReductionRules(), true);
    add(ResizeRules(), false);
    add(WindowRules(), true);
    add(IndexRules(), false);
    add(LayoutRules(), false);
    return all;
  }();
  return rules;
}

const Rule& RuleFor(const Node& node) {
  const auto found = AllRules().find(node.op);
  Need(node.op != "If" && node.op != "Loop" && node.op != "Scan",
       "ONNX Runtime steers it, and the nodes inside it are claimed by "
       "themselves");
  Need(found != AllRules().end(), "there is no rule for this operator");
  const Rule& rule = found->second;
  Need(
      rule.first_version <= node.version && node.version <= rule.last_version,
      "there is no rule for its form in opset " + std::to_string(node.version));
  return rule;
}

}  // namespace

void Translate(const Node& node, Builder& builder) {
  const Rule& rule = RuleFor(node);
  // An unrounded value is moved as it is, with whatever joins it.
  const bool widens =
      !OnlyMoves(node) ||
      std::ranges::any_of(node.inputs, [&](const std::string& name) {
        return builder.IsUnrounded(name);
      });
  const Site site(node, builder, widens);
  std::optional<Operand> shortcut = Fold(site);
  if (!shortcut) shortcut = ReadCodes(site, rule);
  Results results = shortcut ? Results{*shortcut} : rule.apply(site);
  for (size_t i = results.size(); i < node.outputs.size(); ++i) {
    Need(!site.Wants(i), "there is no rule for output " + std::to_string(i));
  }
  for (const Operand& result : results) {
    Need(result.value || !result.quantized || node.op == "DequantizeLinear",
         "it would widen a large quantised constant");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (site.Wants(i)) builder.Define(node.outputs[i], std::move(results[i]));
  }
}

bool HasRule(const std::string& op) { return AllRules().contains(op); }

bool OnlyMoves(const Node& node) {
  const auto found = AllRules().find(node.op);
  return found != AllRules().end() && !found->second.computes &&
         node.Text("reduction", "none") == "none" &&
         node.Text("mode", "") != "linear";
}

bool Site::Has(size_t input) const {
  return input < node.inputs.size() && !node.inputs[input].empty();
}

bool Site::Wants(size_t output) const {
  return output < node.outputs.size() && !node.outputs[output].empty();
}

void Site::NeedOnly(size_t inputs,
                    std::initializer_list<std::string_view> attributes) const {
  for (size_t i = inputs; i < input_count(); ++i) {
    Need(!Has(i), "there is no rule for input " + std::to_string(i));
  }
  for (const auto& [name, value] : node.attributes) {
    Need(std::ranges::count(attributes, name) > 0,
         "there is no rule for the attribute " + name);
  }
}

const Operand& Site::Input(size_t index) const {
  Need(Has(index), "input " + std::to_string(index) + " is missing");
  if (index == 0 && first_input_) return *first_input_;
  const std::string& name = node.inputs[index];
  return widens_ ? builder.FindWide(name) : builder.Find(name);
}

Site Site::WithFirstInput(Operand x) const {
  Site other = *this;
  other.first_input_ = std::move(x);
  return other;
}

Operand Site::Tensor(size_t index) const {
  return builder.Materialize(Input(index));
}

Operand Site::NarrowTensor(size_t index) const {
  return Site(node, builder).Tensor(index);
}

const Sizes& Site::Elements(size_t index) const {
  Input(index);
  return builder.FindElements(node.inputs[index]);
}

std::vector<int64_t> Site::Ints(size_t index) const {
  const std::string refusal =
      "input " + std::to_string(index) + " is not a constant";
  Need(Input(index).elements.has_value(), refusal);
  std::vector<int64_t> ints;
  for (const Size& element : Elements(index)) {
    const std::optional<int64_t> number = builder.Fix(element);
    Need(number.has_value(), refusal);
    ints.push_back(*number);
  }
  return ints;
}

std::vector<double> Site::Numbers(size_t index) const {
  const Operand& x = Input(index);
  if (x.elements) {
    const std::vector<int64_t> ints = Ints(index);
    return {ints.begin(), ints.end()};
  }
  Need(x.constant.has_value(),
       "input " + std::to_string(index) + " is not a constant");
  std::vector<double> numbers(x.constant->count());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = x.constant->Number(i);
  }
  return numbers;
}

std::optional<std::vector<int64_t>> Site::Ints(const std::string& attribute,
                                               size_t index) const {
  return Has(index) ? Ints(index) : node.Find<std::vector<int64_t>>(attribute);
}

Operand Site::Map(const std::string& op, const std::vector<Operand>& operands,
                  const std::vector<Arg>& options) const {
  std::vector<Arg> args;
  bool has_scalar = false;
  for (const Operand& x : operands) {
    // Another operand must give the result the rank and dtype that x would.
    const auto stands_in = [&](const Operand& other) {
      return other.value != x.value && other.dtype == x.dtype &&
             other.rank() >= x.rank() && x.dtype != kBool;
    };
    if (!has_scalar && x.constant && x.constant->count() == 1 &&
        std::ranges::any_of(operands, stands_in)) {
      has_scalar = true;
      args.push_back(ScalarArg(*x.constant));
    } else {
      args.emplace_back(*x.value);
    }
  }
  args.insert(args.end(), options.begin(), options.end());
  return Call(op, args);
}

int64_t NormalAxis(int64_t axis, int64_t rank) {
  Need(-rank <= axis && axis < rank,
       "axis " + std::to_string(axis) + " is out of range");
  return axis < 0 ? axis + rank : axis;
}

Arg ScalarArg(const Constant& x) {
  if (IsFloat(x.dtype)) return x.Number(0);
  return x.Integer(0);
}

Arg ListArg(const std::vector<int64_t>& items) {
  return Arg::List({items.begin(), items.end()});
}

}  // namespace shapejit::ort
