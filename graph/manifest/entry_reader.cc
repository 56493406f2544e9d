#include "graph/manifest/entry_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "graph/manifest/strict_json.h"

namespace sj {
namespace {

using nlohmann::json;

// JSON has no such numbers, so they are written as strings.
std::optional<double> NonFiniteNamed(absl::string_view text) {
  if (text == "inf") return std::numeric_limits<double>::infinity();
  if (text == "-inf") return -std::numeric_limits<double>::infinity();
  if (text == "nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

absl::StatusOr<Argument> ReadArgument(const json& value, Param::Kind kind,
                                      absl::string_view place) {
  using enum Param::Kind;
  if (value.is_null()) return None();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number_float()) {
    // JSON has one kind of number, and some writers give 256 as 256.0.
    const auto number = value.get<double>();
    const bool whole =
        std::abs(number) < 0x1p53 && std::trunc(number) == number;
    if (whole && (kind == kInt || kind == kInts || kind == kDims)) {
      return static_cast<int64_t>(number);
    }
    return number;
  }
  if (value.is_string()) {
    auto text = value.get<std::string>();
    const std::optional<double> number = NonFiniteNamed(text);
    if (number && (kind == kScalar || kind == kTensorOrScalar)) return *number;
    return text;
  }
  if (value.is_array() &&
      std::all_of(value.begin(), value.end(),
                  [](const json& item) { return item.is_number(); })) {
    std::vector<Argument> items;
    for (const json& item : value) {
      SJ_ASSIGN_OR_RETURN(items.emplace_back(),
                          ReadArgument(item, kind, place));
    }
    return MakeList(items);
  }
  return Error(kValueError, place, " cannot be a JSON ", value.type_name());
}

const Param& ParamNamed(const Op& op, const std::string& name) {
  return *std::ranges::find(op.params, name, &Param::name);
}

std::vector<std::string> ParamNames(const Op& op, bool tensors) {
  std::vector<std::string> names;
  for (const Param& param : op.params) {
    if (param.TakesTensor() == tensors) names.push_back(param.name);
  }
  return names;
}

// Calls `read` for each string of a list, and gives its error a place.
absl::Status ForEachText(
    const json& list, const std::string& place,
    absl::FunctionRef<absl::Status(const std::string&)> read) {
  SJ_RETURN_IF_ERROR(ExpectKind(list, "array", place));
  for (size_t i = 0; i < list.size(); ++i) {
    const std::string item = absl::StrCat(place, "[", i, "]");
    SJ_RETURN_IF_ERROR(ExpectKind(list[i], "string", item));
    SJ_RETURN_IF_ERROR(Annotate(item, read(list[i].get<std::string>())));
  }
  return absl::OkStatus();
}

class EntryReader {
 public:
  absl::StatusOr<Program> Read(const json& entry, const std::string& place,
                               Coverage& coverage) && {
    coverage.eager = !entry.contains("nodes");
    SJ_RETURN_IF_ERROR(coverage.eager ? ReadOperator(entry, place)
                                      : ReadProgram(entry, place));
    for (const auto& [key, flag] : {std::pair{"strided", &coverage.strided},
                                    {"relaxed", &coverage.relaxed}}) {
      if (!entry.contains(key)) continue;
      SJ_RETURN_IF_ERROR(
          ExpectKind(entry[key], "boolean", absl::StrCat(place, ".", key)));
      *flag = entry[key].get<bool>();
    }
    return std::move(program_);
  }

 private:
  // The tensor that a string among a call's inputs stands for.
  using FindTensor =
      absl::FunctionRef<absl::StatusOr<ValueId>(const std::string&)>;

  struct Arguments {
    std::vector<NamedArgument> named;
    std::vector<ValueId> tensors;
  };

  absl::Status ReadOperator(const json& entry, const std::string& place) {
    SJ_RETURN_IF_ERROR(ExpectObject(entry, place,
                                    {"op", "inputs", "attrs", "out", "strided"},
                                    /*required=*/2));
    const auto add_input = [&](const std::string& type) {
      return program_.AddInput(type);
    };
    SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                        ReadCall(entry, place, add_input));
    for (const ValueId result : results) {
      SJ_RETURN_IF_ERROR(program_.AddOutput(result));
    }
    return absl::OkStatus();
  }

  absl::Status ReadProgram(const json& entry, const std::string& place) {
    SJ_RETURN_IF_ERROR(ExpectObject(
        entry, place,
        {"inputs", "nodes", "outputs", "constants", "strided", "relaxed"},
        /*required=*/3));
    for (const std::string key : {"inputs", "constants"}) {
      if (!entry.contains(key)) continue;
      SJ_RETURN_IF_ERROR(ForEachText(entry[key], absl::StrCat(place, ".", key),
                                     [&](const std::string& text) {
                                       return Declare(text, key == "constants");
                                     }));
    }
    const json& nodes = entry["nodes"];
    SJ_RETURN_IF_ERROR(ExpectKind(nodes, "array", place + ".nodes"));
    for (size_t i = 0; i < nodes.size(); ++i) {
      SJ_RETURN_IF_ERROR(
          ReadNode(nodes[i], absl::StrCat(place, ".nodes[", i, "]")));
    }
    const json& outputs = entry["outputs"];
    SJ_RETURN_IF_ERROR(ExpectKind(outputs, "array", place + ".outputs"));
    for (size_t i = 0; i < outputs.size(); ++i) {
      SJ_RETURN_IF_ERROR(
          ReadOutput(outputs[i], absl::StrCat(place, ".outputs[", i, "]")));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOutput(const json& output, const std::string& place) {
    if (!output.is_object()) {
      SJ_ASSIGN_OR_RETURN(const ValueId value, FindNamedBy(output, place));
      return Annotate(place, program_.AddOutput(value));
    }
    SJ_RETURN_IF_ERROR(
        ExpectObject(output, place, {"value", "in"}, /*required=*/2));
    SJ_ASSIGN_OR_RETURN(const ValueId value,
                        FindNamedBy(output["value"], place + ".value"));
    SJ_ASSIGN_OR_RETURN(const ValueId state,
                        FindNamedBy(output["in"], place + ".in"));
    return Annotate(place, program_.AddOutput(value, state));
  }

  absl::StatusOr<ValueId> FindNamedBy(const json& name,
                                      const std::string& place) const {
    SJ_RETURN_IF_ERROR(ExpectKind(name, "string", place));
    absl::StatusOr<ValueId> value = Find(name.get<std::string>());
    SJ_RETURN_IF_ERROR(Annotate(place, value.status()));
    return value;
  }

  absl::Status ReadNode(const json& node, const std::string& place) {
    SJ_RETURN_IF_ERROR(ExpectObject(
        node, place, {"op", "inputs", "outputs", "attrs", "measures"},
        /*required=*/3));
    const auto find = [&](const std::string& name) { return Find(name); };
    SJ_ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                        ReadCall(node, place, find));
    if (node.contains("measures")) {
      const std::string item = place + ".measures";
      SJ_RETURN_IF_ERROR(ExpectKind(node["measures"], "string", item));
      SJ_RETURN_IF_ERROR(Annotate(
          item,
          program_.NameMeasuredSize(node["measures"].get<std::string>())));
    }
    const json& names = node["outputs"];
    if (names.is_array() && names.size() != results.size()) {
      return Error(kValueError, place, ".outputs has ", names.size(),
                   " names but must have ", results.size());
    }
    auto next = results.begin();
    return ForEachText(names, place + ".outputs", [&](const std::string& name) {
      return Name(name, *next++);
    });
  }

  absl::StatusOr<std::vector<ValueId>> ReadCall(const json& call,
                                                const std::string& place,
                                                FindTensor find) {
    SJ_RETURN_IF_ERROR(ExpectKind(call["op"], "string", place + ".op"));
    const absl::StatusOr<const Op*> op = FindOp(call["op"].get<std::string>());
    SJ_RETURN_IF_ERROR(Annotate(place + ".op", op.status()));
    SJ_ASSIGN_OR_RETURN(
        Arguments arguments,
        ReadInputs(call["inputs"], place + ".inputs", **op, find));
    if (call.contains("attrs")) {
      SJ_RETURN_IF_ERROR(
          ReadAttributes(call["attrs"], place + ".attrs", **op, arguments));
    }
    std::optional<DType> out_dtype;
    if (call.contains("out")) {
      SJ_RETURN_IF_ERROR(ExpectKind(call["out"], "string", place + ".out"));
      const auto dtype = ParseDType(call["out"].get<std::string>());
      SJ_RETURN_IF_ERROR(Annotate(place + ".out", dtype.status()));
      out_dtype = *dtype;
    }
    auto results = program_.AddCall((*op)->name, arguments.named,
                                    arguments.tensors, out_dtype);
    SJ_RETURN_IF_ERROR(Annotate(place, results.status()));
    return results;
  }

  static absl::StatusOr<Arguments> ReadInputs(const json& inputs,
                                              const std::string& place,
                                              const Op& op, FindTensor find) {
    SJ_RETURN_IF_ERROR(ExpectKind(inputs, "array", place));
    const std::vector<std::string> names = ParamNames(op, /*tensors=*/true);
    Arguments arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string item = absl::StrCat(place, "[", i, "]");
      // A list of tensors is an operator's only such parameter, and takes them
      // all.
      const size_t param =
          op.params.front().kind == Param::Kind::kTensorList ? 0 : i;
      if (param == names.size()) {
        return Error(kValueError, item, " is one input too many; ", op.name,
                     " takes ",
                     names.empty() ? "none" : absl::StrJoin(names, ", "));
      }
      SJ_ASSIGN_OR_RETURN(
          Argument value,
          ReadArgument(inputs[i], ParamNamed(op, names[param]).kind, item));
      if (const auto* text = std::get_if<std::string>(&value)) {
        const absl::StatusOr<ValueId> tensor = find(*text);
        SJ_RETURN_IF_ERROR(Annotate(item, tensor.status()));
        value = TensorArgument{static_cast<int>(arguments.tensors.size())};
        arguments.tensors.push_back(*tensor);
      }
      arguments.named.push_back({names[param], std::move(value)});
    }
    SJ_RETURN_IF_ERROR(Annotate(place, GatherTensorList(op, arguments.named)));
    return arguments;
  }

  static absl::Status ReadAttributes(const json& attributes,
                                     const std::string& place, const Op& op,
                                     Arguments& arguments) {
    SJ_RETURN_IF_ERROR(ExpectObject(
        attributes, place, ParamNames(op, /*tensors=*/false), /*required=*/0));
    for (const auto& item : attributes.items()) {
      SJ_ASSIGN_OR_RETURN(
          Argument value,
          ReadArgument(item.value(), ParamNamed(op, item.key()).kind,
                       place + "." + item.key()));
      arguments.named.push_back({item.key(), std::move(value)});
    }
    return absl::OkStatus();
  }

  // `text` is as in "x: f32[n,8]", or for an input as in "size[n]".
  absl::Status Declare(absl::string_view text, bool constant) {
    absl::string_view size = absl::StripAsciiWhitespace(text);
    if (!constant && !absl::StrContains(size, ':') &&
        absl::ConsumePrefix(&size, "size[") &&
        absl::ConsumeSuffix(&size, "]")) {
      return program_.AddSizeInput(size).status();
    }
    const size_t colon = text.rfind(':');
    if (colon == absl::string_view::npos) {
      return Error(kValueError, Quote(text),
                   " must be a name and a type, as in 'x: f32[n,8]'");
    }
    const absl::string_view type =
        absl::StripAsciiWhitespace(text.substr(colon + 1));
    SJ_ASSIGN_OR_RETURN(const ValueId value,
                        constant ? AddConstant(type) : program_.AddInput(type));
    return Name(std::string(absl::StripAsciiWhitespace(text.substr(0, colon))),
                value);
  }

  absl::StatusOr<ValueId> AddConstant(absl::string_view type_text) {
    SymbolTable symbols;
    SJ_ASSIGN_OR_RETURN(TensorType type, ParseTensorType(type_text, symbols));
    return program_.AddConstant(std::move(type), /*data=*/nullptr);
  }

  absl::Status Name(const std::string& name, ValueId value) {
    if (name.empty() || NonFiniteNamed(name)) {
      return Error(kValueError, Quote(name), " cannot be a value's name");
    }
    if (values_.emplace(name, value).second) return absl::OkStatus();
    return Error(kValueError, "an earlier value is named ", Quote(name));
  }

  absl::StatusOr<ValueId> Find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found != values_.end()) return found->second;
    return Error(kValueError, "no input, constant or earlier result is named ",
                 Quote(name));
  }

  Program program_;
  std::map<std::string, ValueId> values_;
};

}  // namespace

Manifest::Entry ReadManifestEntry(const nlohmann::json& entry,
                                  const std::string& place) {
  Coverage coverage;
  absl::StatusOr<Program> program = EntryReader().Read(entry, place, coverage);
  return {place, std::move(program), coverage};
}

}  // namespace sj
