#include "graph/print.h"

#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/uses.h"

namespace sj {
namespace {

std::string ArgumentText(const Param& param, const Call& call) {
  const Argument& value = call[param.name];
  if (param.TakesSizes() && call.Has(param.name)) {
    return absl::StrJoin(
        call.Dims(param.name), ",",
        [](std::string* out, const Dim& dim) { *out += dim.ToString(); });
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    return absl::StrJoin(*list, ",");
  }
  return ToString(value);
}

std::string CallText(const Node& node) {
  std::vector<std::string> parts;
  for (const Param& param : node.op().params) {
    const absl::Span<const Operand> tensors = node.call().Tensors(param.name);
    for (const Operand& tensor : tensors) {
      parts.push_back(absl::StrCat("v", node.inputs[tensor.index]));
    }
    if (!tensors.empty() || !node.call().Has(param.name)) continue;
    parts.push_back((param.TakesTensor() ? "" : param.name + "=") +
                    ArgumentText(param, node.call()));
  }
  return absl::StrCat(node.op().name, "(", absl::StrJoin(parts, ", "), ")");
}

}  // namespace

std::string ToString(const Program& program) {
  const auto declare = [&](std::string* out, ValueId value) {
    absl::StrAppend(out, "v", value, ": ", program.type(value).ToString());
  };
  std::string text;
  for (const ValueId input : program.inputs()) {
    declare(&text, input);
    const Dim* size = program.size_given_by(input);
    text +=
        size != nullptr ? " = size " + size->ToString() + "\n" : " = input\n";
  }
  const Uses uses(program);
  for (const auto& [value, origin] : program.constants()) {
    if (uses.readers(value).empty() && !uses.is_output(value)) continue;
    declare(&text, value);
    const auto* derived = std::get_if<Constant::Derived>(&origin);
    absl::StrAppend(&text, " = constant");
    if (derived != nullptr) {
      for (const Node& node : derived->recipe->nodes()) {
        absl::StrAppend(&text, " -> ", node.op().name);
      }
    }
    text += "\n";
  }
  for (const Node& node : program.nodes()) {
    absl::StrAppend(&text, absl::StrJoin(node.outputs, ", ", declare), " = ",
                    CallText(node), node.joins_next ? " ->\n" : "\n");
  }
  for (const auto& [value, state] : program.outputs()) {
    absl::StrAppend(&text, "output v", value,
                    state ? absl::StrCat(" in v", *state) : "", "\n");
  }
  return text;
}

}  // namespace sj
