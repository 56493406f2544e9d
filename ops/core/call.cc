#include "ops/core/call.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace sj {
namespace {

size_t IndexOfParam(const Op& op, absl::string_view name) {
  return std::ranges::find_if(
             op.params,
             [&](const Param& param) { return param.name == name; }) -
         op.params.begin();
}

// The argument for each parameter, or null.
absl::StatusOr<std::vector<const Argument*>> Match(
    const Op& op, absl::Span<const NamedArgument> arguments) {
  std::vector<const Argument*> matched(op.params.size());
  for (const auto& [name, value] : arguments) {
    if (name.empty()) continue;
    const size_t index = IndexOfParam(op, name);
    if (index == matched.size()) {
      return Error(kValueError, "unknown argument ", Quote(name));
    }
    if (matched[index] != nullptr) {
      return Error(kValueError, name, " is given twice");
    }
    matched[index] = &value;
  }
  size_t next = 0;
  for (const auto& [name, value] : arguments) {
    if (!name.empty()) continue;
    const bool is_tensor = std::holds_alternative<TensorArgument>(value) ||
                           std::holds_alternative<TensorList>(value);
    const auto fits = [&](const Param& param) {
      return !param.keyword_only && (!is_tensor || param.TakesTensor());
    };
    while (next < matched.size() &&
           (matched[next] != nullptr || !fits(op.params[next]))) {
      ++next;
    }
    if (next == matched.size()) {
      return Error(kValueError, "too many ",
                   is_tensor ? "tensors" : "arguments");
    }
    matched[next] = &value;
  }
  for (size_t i = 0; i < matched.size(); ++i) {
    if (matched[i] != nullptr) continue;
    const std::optional<Argument>& fallback = op.params[i].fallback;
    if (!fallback) return Error(kValueError, op.params[i].name, " is missing");
    matched[i] = &*fallback;
  }
  return matched;
}

bool HasKind(const Param& param, const Argument& value) {
  if (std::holds_alternative<None>(value)) {
    // A parameter with another default may list None among its choices.
    return (param.fallback && std::holds_alternative<None>(*param.fallback)) ||
           std::ranges::count(param.choices, "None") != 0;
  }
  const bool is_tensor = std::holds_alternative<TensorArgument>(value);
  const bool is_ints = std::holds_alternative<int64_t>(value) ||
                       std::holds_alternative<std::vector<int64_t>>(value);
  if (param.TakesSizes() && (std::holds_alternative<std::string>(value) ||
                             std::holds_alternative<Dim>(value))) {
    return true;
  }
  if (std::holds_alternative<Shape>(value)) {
    return param.TakesSizes() && param.kind != Param::Kind::kInt;
  }
  switch (param.kind) {
    case Param::Kind::kTensor:
      return is_tensor;
    case Param::Kind::kTensorList:
      return std::holds_alternative<TensorList>(value);
    case Param::Kind::kTensorOrScalar:
      return is_tensor || IsScalar(value);
    case Param::Kind::kScalar:
      return IsScalar(value);
    case Param::Kind::kInts:
    case Param::Kind::kDims:
      return is_ints;
    case Param::Kind::kFloats:
      return is_ints || std::holds_alternative<double>(value) ||
             std::holds_alternative<std::vector<double>>(value);
    case Param::Kind::kInt:
      return std::holds_alternative<int64_t>(value);
    case Param::Kind::kBool:
      return std::holds_alternative<bool>(value);
    case Param::Kind::kText:
    case Param::Kind::kChoice:
    case Param::Kind::kDType:
      break;
  }
  return std::holds_alternative<std::string>(value);
}

absl::Status CheckDType(const Param& param, DType dtype) {
  if (param.dtypes.Contains(dtype)) return absl::OkStatus();
  return Error(kTypeError, param.name, " (", NameOf(dtype), ") must be one of ",
               param.dtypes.ToString());
}

absl::Status CheckValue(const Param& param, const Argument& value) {
  const auto* text = std::get_if<std::string>(&value);
  const auto refuse = [&](absl::StatusCode kind) {
    return Error(kind, param.name, " must be ", param.Accepts(), ", not ",
                 text != nullptr ? Quote(*text) : ToString(value));
  };
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value);
      list != nullptr && list->empty() && param.kind != Param::Kind::kDims) {
    return refuse(kValueError);
  }
  if (!HasKind(param, value)) return refuse(kTypeError);
  if (text == nullptr) return absl::OkStatus();
  if (param.kind == Param::Kind::kChoice) {
    const bool listed = std::ranges::count(param.choices, *text) != 0;
    return listed ? absl::OkStatus() : refuse(kValueError);
  }
  if (param.kind != Param::Kind::kDType) return absl::OkStatus();
  SJ_ASSIGN_OR_RETURN(const DType dtype, ParseDType(*text));
  return CheckDType(param, dtype);
}

absl::StatusOr<std::vector<Argument>> MatchAndCheck(
    const Op& op, absl::Span<const NamedArgument> arguments) {
  SJ_ASSIGN_OR_RETURN(std::vector<NamedArgument> named,
                      Call::NameArguments(op, arguments));
  std::vector<Argument> values;
  for (auto& [name, value] : named) {
    SJ_RETURN_IF_ERROR(
        Annotate(op.name, CheckValue(op.params[values.size()], value)));
    values.push_back(std::move(value));
  }
  return values;
}

}  // namespace

absl::Status GatherTensorList(const Op& op,
                              std::vector<NamedArgument>& arguments) {
  const auto list =
      std::ranges::find(op.params, Param::Kind::kTensorList, &Param::kind);
  if (list == op.params.end()) return absl::OkStatus();
  std::vector<Argument> items;
  for (const auto& [name, value] : arguments) {
    if (name == list->name) items.push_back(value);
  }
  std::erase_if(arguments, [&](const NamedArgument& argument) {
    return argument.name == list->name;
  });
  absl::StatusOr<Argument> joined = MakeList(items);
  SJ_RETURN_IF_ERROR(Annotate(op.name, joined.status()));
  arguments.push_back({list->name, *std::move(joined)});
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedArgument>> Call::NameArguments(
    const Op& op, absl::Span<const NamedArgument> arguments) {
  const auto matched = Match(op, arguments);
  if (!matched.ok()) {
    return Error(kValueError, op.name, ": ", matched.status().message(),
                 "; the signature is ", op.Signature());
  }
  std::vector<NamedArgument> named;
  named.reserve(matched->size());
  for (const Argument* value : *matched) {
    named.push_back({op.params[named.size()].name, *value});
  }
  return named;
}

absl::Status Call::CheckSignature(const Op& op,
                                  absl::Span<const NamedArgument> arguments) {
  SJ_ASSIGN_OR_RETURN(const std::vector<Argument> values,
                      MatchAndCheck(op, arguments));
  for (size_t i = 0; i < values.size(); ++i) {
    Param plain = op.params[i];
    plain.is_size = false;
    SJ_RETURN_IF_ERROR(Annotate(op.name, CheckValue(plain, values[i])));
  }
  return absl::OkStatus();
}

absl::StatusOr<Call> Call::Bind(const Op& op,
                                absl::Span<const NamedArgument> arguments,
                                absl::Span<const TensorType> tensors,
                                std::optional<DType> out_dtype,
                                const SymbolTable& symbols) {
  Call call(op);
  SJ_ASSIGN_OR_RETURN(call.arguments_, MatchAndCheck(op, arguments));
  call.out_dtype_ = out_dtype;
  for (const TensorType& type : tensors) {
    call.inputs_.push_back({static_cast<int>(call.inputs_.size()), type});
  }
  for (const Param& param : op.params) {
    const auto* text = std::get_if<std::string>(&call[param.name]);
    if (param.TakesSizes() && text != nullptr) {
      absl::StatusOr<Shape> dims = ParseDims(*text, symbols);
      SJ_RETURN_IF_ERROR(
          Annotate(op.name, Annotate(param.name, dims.status())));
      if (param.kind != Param::Kind::kDims &&
          (dims->empty() ||
           (param.kind == Param::Kind::kInt && dims->size() > 1))) {
        return Error(kTypeError, op.name, ": ", param.name, " must be ",
                     param.Accepts(), ", not ", Quote(*text));
      }
      call.dims_[param.name] = *std::move(dims);
    }
    for (const Operand& tensor : call.Tensors(param.name)) {
      const absl::Status status = CheckDType(param, tensor.type.dtype);
      if (status.ok()) continue;
      return Error(kTypeError,
                   call.Describe().Explain(Message(status.message())));
    }
  }
  return call;
}

const Argument& Call::operator[](absl::string_view name) const {
  return arguments_.at(IndexOfParam(*op_, name));
}

bool Call::Has(absl::string_view name) const {
  return !std::holds_alternative<None>((*this)[name]);
}

int64_t Call::Int(absl::string_view name) const {
  return std::get<int64_t>((*this)[name]);
}

double Call::Number(absl::string_view name) const {
  return ToDouble((*this)[name]);
}

std::vector<int64_t> Call::Ints(absl::string_view name) const {
  const auto* list = std::get_if<std::vector<int64_t>>(&(*this)[name]);
  return list != nullptr ? *list : std::vector{Int(name)};
}

std::vector<double> Call::Floats(absl::string_view name) const {
  const Argument& value = (*this)[name];
  if (IsScalar(value)) return {ToDouble(value)};
  if (const auto* list = std::get_if<std::vector<double>>(&value)) return *list;
  const std::vector<int64_t> integers = Ints(name);
  return {integers.begin(), integers.end()};
}

Shape Call::Dims(absl::string_view name) const {
  if (const auto parsed = dims_.find(std::string(name));
      parsed != dims_.end()) {
    return parsed->second;
  }
  if (const auto* size = std::get_if<Dim>(&(*this)[name])) return {*size};
  if (const auto* sizes = std::get_if<Shape>(&(*this)[name])) return *sizes;
  const std::vector<int64_t> integers = Ints(name);
  return {integers.begin(), integers.end()};
}

bool Call::HasUnknownSize() const {
  return std::ranges::any_of(op_->params, [&](const Param& param) {
    return param.TakesSizes() && Has(param.name) && !IsKnown(Dims(param.name));
  });
}

bool Call::Bool(absl::string_view name) const {
  return std::get<bool>((*this)[name]);
}

const std::string& Call::Choice(absl::string_view name) const {
  return std::get<std::string>((*this)[name]);
}

std::optional<DType> Call::DTypeNamedBy(absl::string_view name) const {
  if (!Has(name)) return std::nullopt;
  return ParseDType(Choice(name)).value();
}

const Operand& Call::Tensor(absl::string_view name) const {
  return inputs_[std::get<TensorArgument>((*this)[name]).index];
}

absl::Span<const Operand> Call::Tensors(absl::string_view name) const {
  if (const auto* list = std::get_if<TensorList>(&(*this)[name])) {
    return inputs().subspan(list->first, list->count);
  }
  const Operand* tensor = FindTensor(name);
  return {tensor, tensor != nullptr ? 1U : 0U};
}

const Operand* Call::FindTensor(absl::string_view name) const {
  const auto* tensor = std::get_if<TensorArgument>(&(*this)[name]);
  return tensor == nullptr ? nullptr : &inputs_[tensor->index];
}

absl::StatusOr<Operand> Call::TensorOrScalar(absl::string_view name,
                                             DType scalar_dtype) const {
  if (const Operand* tensor = FindTensor(name)) return *tensor;
  const absl::StatusOr<uint64_t> bits =
      EncodeScalar((*this)[name], scalar_dtype);
  if (!bits.ok()) {
    return Error(kValueError, Describe().Explain(
                                  Message(name, " ", bits.status().message())));
  }
  return Operand{.type = {.dtype = scalar_dtype}, .scalar = *bits};
}

std::vector<NamedArgument> Call::Arguments() const {
  std::vector<NamedArgument> arguments;
  arguments.reserve(arguments_.size());
  for (const Argument& argument : arguments_) {
    arguments.push_back({op_->params[arguments.size()].name, argument});
  }
  return arguments;
}

Subject Call::Describe() const {
  Subject subject = {op_->name, Message()};
  absl::string_view separator;
  for (const Param& param : op_->params) {
    constexpr size_t kMaxShown = 4;
    const absl::Span<const Operand> tensors = Tensors(param.name);
    if (tensors.empty()) continue;
    subject.operands.Append(
        absl::StrCat(std::exchange(separator, ", "), param.name));
    for (const Operand& tensor : tensors.subspan(0, kMaxShown)) {
      subject.operands.Append(" ");
      subject.operands.Append(tensor.type);
    }
    if (tensors.size() > kMaxShown) {
      subject.operands.Append(
          absl::StrCat(" and ", tensors.size() - kMaxShown, " more"));
    }
  }
  return subject;
}

}  // namespace sj
