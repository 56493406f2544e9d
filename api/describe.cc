// Operators' schemas as JSON, and plans in words.

#include "plan/describe.h"

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/handles.h"
#include "ops/core/documentation.h"
#include "ops/core/op.h"

namespace sj {
namespace {

// Schemas hold no control character but the line break.
std::string JsonString(absl::string_view text) {
  const std::string escaped = absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  return absl::StrCat("\"", escaped, "\"");
}

template <typename Items, typename ToJson>
std::string JsonList(const Items& items, ToJson to_json) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(to_json(item));
  return absl::StrCat("[", absl::StrJoin(texts, ", "), "]");
}

std::string JsonDefault(const Argument& value) {
  if (std::holds_alternative<None>(value)) return "null";
  if (IsScalar(value)) return absl::AsciiStrToLower(ToString(value));
  return JsonString(std::get<std::string>(value));
}

absl::string_view KindName(Param::Kind kind) {
  switch (kind) {
    case Param::Kind::kTensor:
      return "tensor";
    case Param::Kind::kTensorList:
      return "tensors";
    case Param::Kind::kTensorOrScalar:
      return "tensor_or_scalar";
    case Param::Kind::kScalar:
      return "scalar";
    case Param::Kind::kInt:
      return "int";
    case Param::Kind::kInts:
      return "ints";
    case Param::Kind::kFloats:
      return "floats";
    case Param::Kind::kBool:
      return "bool";
    case Param::Kind::kChoice:
      return "choice";
    case Param::Kind::kText:
      return "text";
    case Param::Kind::kDims:
      return "dims";
    case Param::Kind::kDType:
      break;
  }
  return "dtype";
}

std::string JsonParam(const Param& param) {
  std::string json =
      absl::StrCat(R"({"name": )", JsonString(param.name), R"(, "kind": )",
                   JsonString(KindName(param.kind)), R"(, "keyword_only": )",
                   param.keyword_only ? "true" : "false");
  if (param.is_size) json += R"(, "size": true)";
  if (param.fallback) {
    absl::StrAppend(&json, R"(, "default": )", JsonDefault(*param.fallback));
  }
  if (param.TakesTensor() || param.kind == Param::Kind::kDType) {
    std::vector<absl::string_view> names;
    for (const DType dtype : kDTypes) {
      if (param.dtypes.Contains(dtype)) names.push_back(NameOf(dtype));
    }
    absl::StrAppend(&json, R"(, "dtypes": )", JsonList(names, JsonString));
  }
  if (!param.choices.empty()) {
    absl::StrAppend(&json, R"(, "choices": )",
                    JsonList(param.choices, JsonString));
  }
  return json + "}";
}

const std::vector<std::string>& Descriptions() {
  // Never destroyed, since a host's threads may outlast static destructors.
  static const std::vector<std::string>* const kDescriptions = [] {
    auto* all = new std::vector<std::string>;
    for (const Op& op : AllOps()) {
      all->push_back(absl::StrCat(
          R"({"name": )", JsonString(op.name), R"(, "doc": )",
          JsonString(DescribeOperator(op)), R"(, "results": )", op.result_count,
          R"(, "params": )", JsonList(op.params, JsonParam), R"(, "example": )",
          JsonList(op.example.arguments, JsonString), "}"));
    }
    return all;
  }();
  return *kDescriptions;
}

}  // namespace
}  // namespace sj

sj_error* sj_describe_operator(size_t index, const char** json) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(json);
    const std::vector<std::string>& all = sj::Descriptions();
    *json = index < all.size() ? all[index].c_str() : nullptr;
    return absl::OkStatus();
  });
}

sj_error* sj_plan_describe(const sj_plan* plan, const char** text) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(plan);
    SJ_REQUIRE_POINTER(text);
    std::call_once(plan->described, [plan] {
      plan->description = sj::Describe(plan->plan.schedule());
    });
    *text = plan->description.c_str();
    return absl::OkStatus();
  });
}
