#include "graph/manifest/entry_writer.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace sj {
namespace {

using JsonTexts = std::vector<std::string>;

std::string AsJson(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false,
                    nlohmann::json::error_handler_t::replace);
}

std::string JsonMember(const std::string& key, absl::string_view value) {
  return absl::StrCat(AsJson(key), ": ", value);
}

std::string JsonList(const JsonTexts& items) {
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

std::string JsonObject(const JsonTexts& members,
                       absl::string_view separator = ", ") {
  return absl::StrCat("{", absl::StrJoin(members, separator), "}");
}

// The sizes in an argument that is no text or number.
Shape SizesIn(const Argument& argument) {
  if (const auto* size = std::get_if<Dim>(&argument)) return {*size};
  const auto* sizes = std::get_if<Shape>(&argument);
  return sizes != nullptr ? *sizes : Shape();
}

// Sizes are written as text, so the symbols in them need names.
SymbolNames NameSymbols(const Program& program) {
  SymbolNames names;
  for (const auto& [name, size] : program.symbols())
    names[size.symbol()->id] = name;
  int count = 0;
  for (const Node& node : program.nodes()) {
    for (const Param& param : node.op().params) {
      for (const Dim& size : SizesIn(node.call()[param.name])) {
        for (const Atom* symbol : size.Symbols()) {
          if (!symbol->name.empty() || names.contains(symbol->id)) continue;
          std::string& name = names[symbol->id];
          do {
            name = absl::StrCat("size", count++);
          } while (program.symbols().contains(name));
        }
      }
    }
  }
  return names;
}

Argument SizesAsText(const Argument& argument, const SymbolNames& names) {
  const Shape sizes = SizesIn(argument);
  if (sizes.empty()) return argument;
  return absl::StrJoin(sizes, ",", [&](std::string* out, const Dim& size) {
    *out += size.ToString(names);
  });
}

// Of anything but tensors and sizes.
std::string WriteArgument(const Argument& argument) {
  if (const auto* number = std::get_if<double>(&argument)) {
    if (std::isnan(*number)) return AsJson("nan");
    if (std::isinf(*number)) return AsJson(*number < 0 ? "-inf" : "inf");
  }
  return std::visit(
      []<typename T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, None> ||
                      std::is_same_v<T, TensorArgument> ||
                      std::is_same_v<T, TensorList> || std::is_same_v<T, Dim> ||
                      std::is_same_v<T, Shape>) {
          return "null";
        } else {
          return AsJson(value);
        }
      },
      argument);
}

// How an entry shows the arguments that are not tensors.
using ShowArgument = Argument (*)(const Param&, const Argument&);

Argument ShowExactly(const Param& /*param*/, const Argument& argument) {
  return argument;
}

Argument ShowOutline(const Param& param, const Argument& argument) {
  const bool names_dims =
      param.name == "axis" || param.name == "dim" || param.name == "dims";
  if (names_dims || param.kind == Param::Kind::kBool) return argument;
  return std::visit(
      []<typename T>(const T& value) -> Argument {
        if constexpr (std::is_arithmetic_v<T>) {
          return T();
        } else if constexpr (std::is_same_v<T, std::vector<int64_t>> ||
                             std::is_same_v<T, std::vector<double>>) {
          return T(value.size());
        } else {
          return value;
        }
      },
      argument);
}

// The members op, inputs and attrs. `labels` stand for the program's values.
JsonTexts WriteCall(const Node& node, const JsonTexts& labels,
                    ShowArgument show, const SymbolNames& symbols = {}) {
  JsonTexts inputs;
  size_t needed_inputs = 0;  // The rest are defaults.
  JsonTexts attributes;
  for (const Param& param : node.op().params) {
    const absl::Span<const Operand> tensors = node.call().Tensors(param.name);
    for (const Operand& tensor : tensors) {
      inputs.push_back(labels[node.inputs[tensor.index]]);
      needed_inputs = inputs.size();
    }
    if (!tensors.empty()) continue;
    const Argument argument = SizesAsText(node.call()[param.name], symbols);
    const std::string value = WriteArgument(show(param, argument));
    const bool needed = !param.fallback || WriteArgument(*param.fallback) !=
                                               WriteArgument(argument);
    if (param.TakesTensor()) {
      inputs.push_back(value);
      if (needed) needed_inputs = inputs.size();
    } else if (needed) {
      attributes.push_back(JsonMember(param.name, value));
    }
  }
  inputs.resize(needed_inputs);
  JsonTexts members = {JsonMember("op", AsJson(node.op().name)),
                       JsonMember("inputs", JsonList(inputs))};
  if (!attributes.empty()) {
    members.push_back(JsonMember("attrs", JsonObject(attributes)));
  }
  return members;
}

// Whether the call's result would have another dtype if it were given no out.
bool DependsOnOutDType(const Node& node) {
  if (!node.call().out_dtype()) return false;
  std::vector<TensorType> types;
  for (const Operand& input : node.call().inputs()) types.push_back(input.type);
  const auto call = Call::Bind(node.op(), node.call().Arguments(), types);
  if (!call.ok()) return true;
  const absl::StatusOr<Inferred> inferred = Inference::Run(*call);
  return !inferred.ok() ||
         inferred->outputs.front().dtype != *node.call().out_dtype();
}

JsonTexts WriteOperator(const Program& program, ShowArgument show) {
  JsonTexts types(program.value_count());
  for (const ValueId input : program.inputs()) {
    types[input] = AsJson(program.type(input).ToString());
  }
  const Node& node = program.nodes().front();
  JsonTexts members = WriteCall(node, types, show);
  if (DependsOnOutDType(node)) {
    members.push_back(JsonMember(
        "out", AsJson(std::string(NameOf(*node.call().out_dtype())))));
  }
  return members;
}

JsonTexts WriteProgram(const Program& program, ShowArgument show) {
  const SymbolNames symbols = NameSymbols(program);
  JsonTexts names(program.value_count());
  const auto declare = [&](ValueId value, const char* prefix, JsonTexts& list) {
    const std::string name = absl::StrCat(prefix, list.size());
    names[value] = AsJson(name);
    const Dim* const size = program.size_given_by(value);
    list.push_back(AsJson(
        size != nullptr ? "size[" + Declaration(*size->symbol()) + "]"
                        : name + ": " + program.type(value).ToString(symbols)));
  };
  const auto list_names = [&](absl::Span<const ValueId> values) {
    JsonTexts items;
    for (const ValueId value : values) items.push_back(names[value]);
    return JsonList(items);
  };
  JsonTexts inputs;
  for (const ValueId input : program.inputs()) declare(input, "x", inputs);
  JsonTexts constants;
  for (const Constant& constant : program.constants()) {
    declare(constant.value, "c", constants);
  }
  JsonTexts nodes;
  int results = 0;
  for (const Node& node : program.nodes()) {
    for (const ValueId result : node.outputs) {
      names[result] = AsJson(absl::StrCat("v", results++));
    }
    JsonTexts members = WriteCall(node, names, show, symbols);
    members.push_back(JsonMember("outputs", list_names(node.outputs)));
    if (const std::optional<Dim>& measured = node.inferred().measured;
        measured && symbols.contains(measured->symbol()->id)) {
      members.push_back(
          JsonMember("measures", AsJson(measured->ToString(symbols))));
    }
    nodes.push_back("\n     " + JsonObject(members));
  }
  JsonTexts members = {JsonMember("inputs", JsonList(inputs))};
  if (!constants.empty()) {
    members.push_back(JsonMember("constants", JsonList(constants)));
  }
  members.push_back(
      JsonMember("nodes", absl::StrCat("[", absl::StrJoin(nodes, ","), "]")));
  JsonTexts outputs;
  for (const auto& [value, state] : program.outputs()) {
    outputs.push_back(state ? JsonObject({JsonMember("value", names[value]),
                                          JsonMember("in", names[*state])})
                            : names[value]);
  }
  members.push_back(JsonMember("outputs", JsonList(outputs)));
  return members;
}

std::string WriteEntryText(const Program& program, Coverage coverage,
                           ShowArgument show) {
  JsonTexts members = coverage.eager ? WriteOperator(program, show)
                                     : WriteProgram(program, show);
  if (coverage.strided) members.push_back(JsonMember("strided", "true"));
  if (coverage.relaxed) members.push_back(JsonMember("relaxed", "true"));
  return JsonObject(members, coverage.eager ? ", " : ",\n   ");
}

}  // namespace

std::string WriteManifestEntry(const Program& program, Coverage coverage) {
  return WriteEntryText(program, coverage, ShowExactly);
}

std::string OutlineManifestEntry(const Program& program, Coverage coverage) {
  return WriteEntryText(program, coverage, ShowOutline);
}

}  // namespace sj
