#include "api/convert.h"

#include <array>
#include <optional>
#include <vector>

namespace sj {
namespace {

static_assert(SJ_MAX_RANK == kMaxRank);

constexpr sj_dtype MakeCDType(DType dtype) {
  uint8_t code = KindOf(dtype) == DTypeKind::kFloat ? SJ_FLOAT : SJ_INT;
  if (dtype == DType::kBool) code = SJ_BOOL;
  if (dtype == DType::kU8) code = SJ_UINT;
  if (dtype == DType::kBF16) code = SJ_BFLOAT;
  return {code, static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

// By code, then by size in bytes.
constexpr auto kDTypeTable = [] {
  std::array<std::array<std::optional<DType>, 9>, SJ_BOOL + 1> table;
  for (const DType dtype : kDTypes) {
    table[MakeCDType(dtype).code][SizeOf(dtype)] = dtype;
  }
  return table;
}();

std::optional<DType> FromCDType(sj_dtype dtype) {
  if (dtype.code > SJ_BOOL || dtype.bits > 64 || dtype.bits % 8 != 0 ||
      dtype.lanes != 1) {
    return std::nullopt;
  }
  return kDTypeTable[dtype.code][dtype.bits / 8];
}

absl::StatusOr<Argument> ToValue(const sj_arg& arg, ResolveArgument resolve) {
  switch (arg.kind) {
    case SJ_ARG_NONE:
      return None();
    case SJ_ARG_BOOL:
      return arg.as.integer != 0;
    case SJ_ARG_INT:
      return arg.as.integer;
    case SJ_ARG_FLOAT:
      return arg.as.number;
    case SJ_ARG_STRING:
      if (arg.as.string == nullptr)
        return Error(kValueError, "a string is NULL");
      return std::string(arg.as.string);
    case SJ_ARG_TENSOR:
    case SJ_ARG_VALUE:
    case SJ_ARG_SIZE:
      return resolve(arg);
    case SJ_ARG_LIST:
      return Error(kTypeError, "a list cannot hold a list");
    default:
      return Error(kTypeError, arg.kind, " is not an sj_arg_kind");
  }
}

}  // namespace

absl::Status CheckLength(const char* name, size_t count) {
  if (count > kMaxListSize) {
    return Error(kValueError, name, " has ", count, " items, and the limit is ",
                 kMaxListSize);
  }
  return absl::OkStatus();
}

absl::Status CheckList(const char* name, const void* items, size_t count) {
  SJ_RETURN_IF_ERROR(CheckLength(name, count));
  if (items == nullptr && count > 0)
    return Error(kValueError, name, " is NULL");
  return absl::OkStatus();
}

sj_dtype ToCDType(DType dtype) { return MakeCDType(dtype); }

sj_type ToCType(const TensorType& type) {
  sj_type result = {.dtype = ToCDType(type.dtype), .ndim = type.rank()};
  for (int d = 0; d < type.rank(); ++d) {
    result.shape[d] = type.shape[d].constant().value_or(-1);
  }
  return result;
}

absl::Status ToView(const sj_tensor& tensor, const DeviceInfo& device,
                    absl::string_view role, size_t index, TensorView& view) {
  const std::optional<DType> dtype = FromCDType(tensor.dtype);
  if (!dtype) {
    return Error(kTypeError, role, " ", index, " has the dtype {code ",
                 tensor.dtype.code, ", ", tensor.dtype.bits, " bits, ",
                 tensor.dtype.lanes, " lanes}; the dtypes are ",
                 kAllDTypes.ToString());
  }
  const Location location = {tensor.device.type, tensor.device.index};
  if (location != device.location) {
    return Error(kValueError, role, " ", index, " has the location {",
                 location.type, ", ", location.index, "}, but that of ",
                 device.name, " is {", device.location.type, ", ",
                 device.location.index, "}");
  }
  auto* data = static_cast<std::byte*>(tensor.data);
  view = {.data = data != nullptr ? data + tensor.byte_offset : nullptr,
          .sizes = tensor.shape,
          .strides = tensor.strides,
          .rank = tensor.ndim,
          .dtype = *dtype};
  return absl::OkStatus();
}

absl::StatusOr<NamedArgument> ToArgument(const sj_arg& arg,
                                         ResolveArgument resolve) {
  NamedArgument named = {arg.name != nullptr ? arg.name : ""};
  if (arg.kind != SJ_ARG_LIST) {
    SJ_ASSIGN_OR_RETURN(named.value, ToValue(arg, resolve));
    return named;
  }
  SJ_RETURN_IF_ERROR(CheckList("a list", arg.as.list.items, arg.as.list.count));
  std::vector<Argument> items;
  for (const sj_arg& item :
       absl::MakeSpan(arg.as.list.items, arg.as.list.count)) {
    SJ_ASSIGN_OR_RETURN(items.emplace_back(), ToValue(item, resolve));
  }
  SJ_ASSIGN_OR_RETURN(named.value, MakeList(items));
  return named;
}

}  // namespace sj
