#include "tools/manifest.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/text.h"
#include "tools/strict_json.h"

namespace sj {
namespace {

using nlohmann::json;

absl::Status Expect(const json& value, json::value_t type,
                    absl::string_view place) {
  if (value.type() == type) return absl::OkStatus();
  return Error(kValueError, place, " must be a JSON ", json(type).type_name(),
               "; found ", value.type_name());
}

// The first `required` of `keys` must be there, and no others may be.
absl::Status ExpectObject(const json& value, absl::string_view place,
                          absl::Span<const std::string> keys, size_t required) {
  SJ_RETURN_IF_ERROR(Expect(value, json::value_t::object, place));
  for (const auto& item : value.items()) {
    if (std::ranges::count(keys, item.key()) != 0) continue;
    return Error(kValueError, place, " has the unknown key ", Quote(item.key()),
                 "; it takes ",
                 keys.empty() ? "none" : absl::StrJoin(keys, ", "));
  }
  for (const std::string& key : keys.first(required)) {
    if (value.contains(key)) continue;
    return Error(kValueError, place, " lacks the key ", Quote(key));
  }
  return absl::OkStatus();
}

absl::StatusOr<Argument> ToArgument(const json& value,
                                    absl::string_view place) {
  if (value.is_null()) return None();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number_float()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array() &&
      std::all_of(value.begin(), value.end(),
                  [](const json& item) { return item.is_number(); })) {
    std::vector<Argument> items;
    for (const json& item : value) {
      SJ_ASSIGN_OR_RETURN(items.emplace_back(), ToArgument(item, place));
    }
    return MakeList(items);
  }
  return Error(kValueError, place, " cannot be a JSON ", value.type_name());
}

std::vector<std::string> ParamNames(const Op& op, bool tensors) {
  std::vector<std::string> names;
  for (const Param& param : op.params) {
    if (param.TakesTensor() == tensors) names.push_back(param.name);
  }
  return names;
}

absl::Status ReadInputs(const json& inputs, const std::string& place,
                        const Op& op, Program& program,
                        std::vector<NamedArgument>& arguments) {
  SJ_RETURN_IF_ERROR(Expect(inputs, json::value_t::array, place));
  const std::vector<std::string> names = ParamNames(op, /*tensors=*/true);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string item = absl::StrCat(place, "[", i, "]");
    // A list of tensors is an operator's only such parameter, and takes them
    // all.
    const size_t param =
        op.params.front().kind == Param::Kind::kTensorList ? 0 : i;
    if (param == names.size()) {
      return Error(kValueError, item, " is one input too many; ", op.name,
                   " takes ", absl::StrJoin(names, ", "));
    }
    SJ_ASSIGN_OR_RETURN(Argument value, ToArgument(inputs[i], item));
    if (const auto* type = std::get_if<std::string>(&value)) {
      SJ_RETURN_IF_ERROR(Annotate(item, program.AddInput(*type).status()));
      value = TensorArgument{static_cast<int>(program.inputs().size()) - 1};
    }
    arguments.push_back({names[param], std::move(value)});
  }
  return Annotate(place, GatherTensorList(op, arguments));
}

absl::Status ReadAttributes(const json& attributes, const std::string& place,
                            const Op& op,
                            std::vector<NamedArgument>& arguments) {
  SJ_RETURN_IF_ERROR(ExpectObject(
      attributes, place, ParamNames(op, /*tensors=*/false), /*required=*/0));
  for (const auto& item : attributes.items()) {
    SJ_ASSIGN_OR_RETURN(Argument value,
                        ToArgument(item.value(), place + "." + item.key()));
    // JSON has one kind of number, and some writers give 256 as 256.0.
    const auto* number = std::get_if<double>(&value);
    const Param& param =
        *std::ranges::find(op.params, item.key(), &Param::name);
    if (param.kind == Param::Kind::kInt && number != nullptr &&
        std::abs(*number) < 0x1p53 && std::trunc(*number) == *number) {
      value = static_cast<int64_t>(*number);
    }
    arguments.push_back({item.key(), std::move(value)});
  }
  return absl::OkStatus();
}

absl::StatusOr<Program> ReadKernel(const json& entry,
                                   const std::string& place) {
  SJ_RETURN_IF_ERROR(
      ExpectObject(entry, place, {"op", "inputs", "attrs"}, /*required=*/2));
  SJ_RETURN_IF_ERROR(Expect(entry["op"], json::value_t::string, place + ".op"));
  const absl::StatusOr<const Op*> op = FindOp(entry["op"].get<std::string>());
  SJ_RETURN_IF_ERROR(Annotate(place + ".op", op.status()));

  Program program;
  std::vector<NamedArgument> arguments;
  SJ_RETURN_IF_ERROR(
      ReadInputs(entry["inputs"], place + ".inputs", **op, program, arguments));
  if (entry.contains("attrs")) {
    SJ_RETURN_IF_ERROR(
        ReadAttributes(entry["attrs"], place + ".attrs", **op, arguments));
  }
  const auto results =
      program.AddCall((*op)->name, arguments, program.inputs());
  SJ_RETURN_IF_ERROR(Annotate(place, results.status()));
  for (const ValueId result : *results) {
    SJ_RETURN_IF_ERROR(program.AddOutput(result));
  }
  return program;
}

}  // namespace

absl::StatusOr<Manifest> Manifest::Parse(absl::string_view text) {
  if (text.size() > kMaxBytes) {
    return Error(kValueError, "the manifest is larger than ", kMaxBytes >> 20,
                 " MiB");
  }
  SJ_ASSIGN_OR_RETURN(const json root, ParseStrictJson(text, kMaxDepth));
  // First, since another version may have other keys.
  if (root.contains("version") && root["version"] != kVersion) {
    const json& version = root["version"];
    return Error(kValueError, "version must be the number ", kVersion,
                 " for this release; found ",
                 version.is_number() ? version.dump() : version.type_name());
  }
  SJ_RETURN_IF_ERROR(ExpectObject(root, "the manifest", {"version", "kernels"},
                                  /*required=*/2));
  const json& kernels = root["kernels"];
  SJ_RETURN_IF_ERROR(Expect(kernels, json::value_t::array, "kernels"));
  if (kernels.size() > kMaxEntries) {
    return Error(kValueError, "kernels has more than ", kMaxEntries,
                 " entries");
  }
  Manifest manifest;
  for (const json& entry : kernels) {
    const std::string place =
        absl::StrCat("kernels[", manifest.entries.size(), "]");
    manifest.entries.push_back({place, ReadKernel(entry, place)});
  }
  return manifest;
}

absl::StatusOr<Manifest> Manifest::Read(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return SystemError(kFileError, "cannot open");
  std::string text(kMaxBytes + 1, '\0');
  SJ_ASSIGN_OR_RETURN(const size_t size, file.Read(absl::MakeSpan(text)));
  return Parse(absl::string_view(text).substr(0, size));
}

}  // namespace sj
