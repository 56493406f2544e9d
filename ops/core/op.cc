#include "ops/core/op.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace sj {
namespace {

constinit const OpRegistration* last_registration = nullptr;

}  // namespace

std::string Param::Accepts() const {
  switch (kind) {
    case Kind::kTensor:
      return "a tensor";
    case Kind::kTensorOrScalar:
      return "a tensor or a scalar";
    case Kind::kTensorList:
      return "a list of tensors";
    case Kind::kScalar:
      return "a number";
    case Kind::kInts:
      return "an integer or a list of integers";
    case Kind::kFloats:
      return "a number or a list of numbers";
    case Kind::kInt:
      return choices.empty() ? "an integer" : "an integer or None";
    case Kind::kBool:
      return "true or false";
    case Kind::kChoice:
      return "one of " + absl::StrJoin(choices, ", ");
    case Kind::kText:
      return "a text";
    case Kind::kDims:
      return "integers, or a text of dims such as \"n,2*m\"";
    case Kind::kDType:
      break;
  }
  return "the name of a dtype";
}

std::string Op::Signature() const {
  std::vector<std::string> parts;
  bool starred = false;
  for (const Param& param : params) {
    if (param.keyword_only && !std::exchange(starred, true)) {
      parts.emplace_back("*");
    }
    parts.push_back(param.name +
                    (param.fallback ? "=" + ToString(*param.fallback) : ""));
  }
  return absl::StrCat(name, "(", absl::StrJoin(parts, ", "), ")");
}

OpRegistration::OpRegistration(std::vector<Op> (*define)()) noexcept
    : define_(define), next_(std::exchange(last_registration, this)) {}

// Sorted by name, with the internal ones last.
const std::vector<Op>& RegisteredOps() {
  // Never destroyed, since a host's threads may outlast static destructors.
  static constinit const std::vector<Op>* all = nullptr;
  // Unlike the guard of a static variable, pthread_once survives a fork.
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    auto* ops = new std::vector<Op>;
    for (const auto* file = last_registration; file != nullptr;
         file = file->next_) {
      std::ranges::move(file->define_(), std::back_inserter(*ops));
    }
    std::ranges::sort(
        *ops, {}, [](const Op& op) { return std::tie(op.internal, op.name); });
    all = ops;
  });
  return *all;
}

absl::Span<const Op> AllOps() {
  const std::vector<Op>& ops = RegisteredOps();
  size_t count = ops.size();
  while (count > 0 && ops[count - 1].internal) --count;
  return {ops.data(), count};
}

absl::StatusOr<const Op*> FindAnyOp(absl::string_view name) {
  const auto found = std::ranges::find(RegisteredOps(), name, &Op::name);
  return found != RegisteredOps().end() ? &*found : FindOp(name);
}

absl::StatusOr<const Op*> FindOp(absl::string_view name) {
  const absl::Span<const Op> ops = AllOps();
  const auto* found = std::ranges::find(ops, name, &Op::name);
  if (found != ops.end()) return found;
  const auto append_name = [](std::string* out, const Op& op) {
    *out += op.name;
  };
  return Error(kValueError, "unknown operator ", Quote(name),
               "; the operators are ", absl::StrJoin(ops, ", ", append_name));
}

uint32_t FaultSource(const Op& op) { return &op - RegisteredOps().data() + 1; }

absl::Status ToStatus(const kernel::Fault& fault) {
  if (fault.source == 0) return absl::OkStatus();
  if (fault.source > RegisteredOps().size()) {
    return Error(kDeviceError, "the stream's fault record was overwritten");
  }
  const Op& op = RegisteredOps()[fault.source - 1];
  return Error(op.fault.kind, op.name, ": ",
               absl::StrReplaceAll(
                   op.fault.message,
                   {{"$0", absl::StrCat(fault.value)},
                    {"$f", absl::StrCat(std::bit_cast<double>(fault.value))},
                    {"$1", absl::StrCat(fault.limit)}}));
}

}  // namespace sj
