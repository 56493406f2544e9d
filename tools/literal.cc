#include "tools/literal.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "ops/core/argument.h"

namespace sj {
namespace {

using Json = nlohmann::json;

absl::StatusOr<Argument> ToScalar(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer() &&
      (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX)) {
    return json.get<int64_t>();
  }
  if (json.is_number()) return json.get<double>();
  double number = 0;
  if (json.is_string() && absl::SimpleAtod(json.get<std::string>(), &number)) {
    return number;
  }
  return Error(kValueError, "an element is ",
               json.is_array() ? "a list" : "not a number");
}

absl::Status Store(const Json& json, absl::Span<const int64_t> shape,
                   DType dtype, char*& next) {
  if (shape.empty()) {
    SJ_ASSIGN_OR_RETURN(const Argument scalar, ToScalar(json));
    const absl::StatusOr<uint64_t> bits = EncodeScalar(scalar, dtype);
    if (!bits.ok())
      return Error(kValueError, "an element ", bits.status().message());
    std::memcpy(next, &*bits, SizeOf(dtype));
    next += SizeOf(dtype);
    return absl::OkStatus();
  }
  if (!json.is_array() || std::cmp_not_equal(json.size(), shape[0])) {
    return Error(kShapeError, "its lists differ in length");
  }
  for (const Json& item : json) {
    SJ_RETURN_IF_ERROR(Store(item, shape.subspan(1), dtype, next));
  }
  return absl::OkStatus();
}

absl::StatusOr<HostArray> Parse(absl::string_view text) {
  const size_t colon = text.find(':');
  SJ_ASSIGN_OR_RETURN(const DType dtype, ParseDType(text.substr(0, colon)));
  text.remove_prefix(colon + 1);
  const Json json = Json::parse(text.begin(), text.end(), nullptr,
                                /*allow_exceptions=*/false);
  if (json.is_discarded()) {
    return Error(kValueError,
                 "expected a number or lists, as in f32:[[1,2],[3,4]]");
  }
  std::vector<int64_t> shape;
  for (const Json* item = &json; item->is_array(); item = &item->front()) {
    shape.push_back(static_cast<int64_t>(item->size()));
    if (item->empty()) break;
  }
  SJ_ASSIGN_OR_RETURN(HostArray array, HostArray::Allocate(dtype, shape));
  char* next = array.bytes().data();
  SJ_RETURN_IF_ERROR(Store(json, shape, dtype, next));
  return array;
}

std::string FormatElement(const char* element, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, SizeOf(dtype));
  const Argument scalar = DecodeScalar(bits, dtype);
  if (const auto* flag = std::get_if<bool>(&scalar))
    return *flag ? "true" : "false";
  const auto* number = std::get_if<double>(&scalar);
  if (number == nullptr) return ToString(scalar);
  if (std::isnan(*number)) return "\"nan\"";
  if (std::isinf(*number)) return *number > 0 ? "\"inf\"" : "\"-inf\"";
  if (*number == 0 && std::signbit(*number)) return "-0.0";
  if (dtype == DType::kF64) return ToString(scalar);
  std::array<char, 32> text{};
  return {
      text.data(),
      std::to_chars(text.begin(), text.end(), static_cast<float>(*number)).ptr};
}

void Format(absl::Span<const int64_t> shape, DType dtype, const char*& next,
            std::string& text) {
  if (shape.empty()) {
    text += FormatElement(std::exchange(next, next + SizeOf(dtype)), dtype);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) text += ',';
    Format(shape.subspan(1), dtype, next, text);
  }
  text += ']';
}

}  // namespace

bool IsLiteral(absl::string_view text) {
  const size_t colon = text.find(':');
  return colon != absl::string_view::npos &&
         ParseDType(text.substr(0, colon)).ok();
}

absl::StatusOr<HostArray> ParseLiteral(absl::string_view text) {
  absl::StatusOr<HostArray> array = Parse(text);
  if (!array.ok()) return Annotate("bad tensor " + Quote(text), array.status());
  return array;
}

std::string FormatLiteral(const HostArray& array) {
  std::string text = absl::StrCat(NameOf(array.dtype()), ":");
  const char* next = array.bytes().data();
  // An empty array can have countless empty lists.
  if (array.bytes().empty()) return text + "[]";
  Format(array.shape(), array.dtype(), next, text);
  return text;
}

}  // namespace sj
