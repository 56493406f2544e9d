#include "ops/core/argument.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "templates/common/numeric.h"

namespace sj {
namespace {

// Calls `visit` with a value of the type in which kernels store `dtype`.
template <typename Visit>
auto WithElementType(DType dtype, Visit visit) {
  switch (dtype) {
    // NOLINTBEGIN(bugprone-branch-clone): the types differ.
    case DType::kBool:
      return visit(kernel::Bool{});
    case DType::kU8:
      return visit(uint8_t{});
    case DType::kI8:
      return visit(int8_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kI64:
      return visit(int64_t{});
    case DType::kF16:
      return visit(kernel::Half{});
    case DType::kBF16:
      return visit(kernel::BFloat16{});
    case DType::kF32:
      return visit(float{});
    // NOLINTEND(bugprone-branch-clone)
    case DType::kF64:
      break;
  }
  return visit(double{});
}

template <typename Number>
absl::StatusOr<uint64_t> Encode(Number number, DType dtype) {
  return WithElementType(dtype, [&]<typename T>(T) -> absl::StatusOr<uint64_t> {
    const T element = kernel::Convert<T>(number);
    // 2^63 saturates to an integer that converts back to 2^63.
    const bool exact = kernel::Convert<Number>(element) == number &&
                       (kernel::kSame<Number, int64_t> ||
                        static_cast<double>(number) < 0x1p63);
    if (KindOf(dtype) == DTypeKind::kInteger && !exact) {
      return Error(kValueError, "(", ToString(number), ") does not fit in ",
                   NameOf(dtype));
    }
    return kernel::BitCast<kernel::Unsigned<sizeof(T)>>(element);
  });
}

}  // namespace

Argument SizeArgument(const Dim& size) {
  if (const std::optional<int64_t> number = size.constant()) return *number;
  return Argument(std::in_place_type<Dim>, size);
}

Argument SizeArgument(const Shape& sizes) {
  std::vector<int64_t> numbers;
  for (const Dim& size : sizes) {
    if (!size.constant()) return sizes;
    numbers.push_back(*size.constant());
  }
  return numbers;
}

absl::StatusOr<Argument> MakeList(absl::Span<const Argument> items) {
  std::vector<int64_t> integers;
  std::vector<double> numbers;
  size_t tensors = 0;
  for (const Argument& item : items) {
    if (const auto* integer = std::get_if<int64_t>(&item))
      integers.push_back(*integer);
    if (IsScalar(item) && !std::holds_alternative<bool>(item))
      numbers.push_back(ToDouble(item));
    if (std::holds_alternative<TensorArgument>(item)) ++tensors;
  }
  if (integers.size() == items.size()) return integers;
  if (numbers.size() == items.size()) return numbers;
  Shape sizes;
  for (const Argument& item : items) {
    if (const auto* size = std::get_if<Dim>(&item)) sizes.push_back(*size);
    if (const auto* size = std::get_if<int64_t>(&item))
      sizes.emplace_back(*size);
  }
  if (sizes.size() == items.size()) return sizes;
  if (tensors == items.size()) {
    return TensorList{std::get<TensorArgument>(items.front()).index,
                      static_cast<int>(tensors)};
  }
  return Error(kTypeError, "a list must hold only numbers or only tensors");
}

std::string ToString(const Argument& argument) {
  if (const auto* flag = std::get_if<bool>(&argument)) {
    return *flag ? "True" : "False";
  }
  if (const auto* integer = std::get_if<int64_t>(&argument)) {
    return absl::StrCat(*integer);
  }
  if (const auto* number = std::get_if<double>(&argument)) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.begin(), text.end(), *number).ptr};
  }
  if (const auto* text = std::get_if<std::string>(&argument)) {
    return absl::StrCat("\"", *text, "\"");
  }
  if (std::holds_alternative<Dim>(argument)) return "an unknown size";
  if (std::holds_alternative<Shape>(argument)) return "a list of unknown sizes";
  if (std::holds_alternative<TensorArgument>(argument)) return "a tensor";
  if (std::holds_alternative<TensorList>(argument)) return "a list of tensors";
  if (const auto* list = std::get_if<std::vector<int64_t>>(&argument)) {
    return list->empty() ? "an empty list" : "a list of integers";
  }
  return std::holds_alternative<None>(argument) ? "None" : "a list of floats";
}

double ToDouble(const Argument& scalar) {
  if (const auto* number = std::get_if<double>(&scalar)) return *number;
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? 1 : 0;
  return static_cast<double>(std::get<int64_t>(scalar));
}

bool IsScalar(const Argument& argument) {
  return std::holds_alternative<bool>(argument) ||
         std::holds_alternative<int64_t>(argument) ||
         std::holds_alternative<double>(argument);
}

DType ScalarDType(const Argument& scalar) {
  if (std::holds_alternative<bool>(scalar)) return DType::kBool;
  return std::holds_alternative<int64_t>(scalar) ? DType::kI64 : DType::kF32;
}

absl::StatusOr<uint64_t> EncodeScalar(const Argument& scalar, DType dtype) {
  if (const auto* number = std::get_if<double>(&scalar)) {
    return Encode(*number, dtype);
  }
  if (const auto* flag = std::get_if<bool>(&scalar)) {
    return Encode<int64_t>(*flag ? 1 : 0, dtype);
  }
  return Encode(std::get<int64_t>(scalar), dtype);
}

Argument DecodeScalar(uint64_t element, DType dtype) {
  return WithElementType(dtype, [&]<typename T>(T) -> Argument {
    const auto value =
        kernel::BitCast<T>(static_cast<kernel::Unsigned<sizeof(T)>>(element));
    if (dtype == DType::kBool) return value != T{};
    if (kernel::kIsFloat<T>) return kernel::Convert<double>(value);
    return kernel::Convert<int64_t>(value);
  });
}

}  // namespace sj
