// The kinds of error that users can tell apart, carried as absl::Status.

#ifndef SHAPEJIT_BASE_STATUS_H_
#define SHAPEJIT_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "absl/strings/str_cat.h"

namespace sj {

inline constexpr auto kValueError = absl::StatusCode::kInvalidArgument;
inline constexpr auto kShapeError = absl::StatusCode::kFailedPrecondition;
inline constexpr auto kTypeError = absl::StatusCode::kUnimplemented;
inline constexpr auto kIndexError = absl::StatusCode::kOutOfRange;
inline constexpr auto kMemoryError = absl::StatusCode::kResourceExhausted;
inline constexpr auto kCacheMissError = absl::StatusCode::kNotFound;
inline constexpr auto kCompileError = absl::StatusCode::kAborted;
inline constexpr auto kDeviceError = absl::StatusCode::kUnavailable;
inline constexpr auto kTimeoutError = absl::StatusCode::kDeadlineExceeded;
inline constexpr auto kStoppedError = absl::StatusCode::kCancelled;
inline constexpr auto kFileError = absl::StatusCode::kDataLoss;
inline constexpr auto kInternalError = absl::StatusCode::kInternal;

// Out of line and cold, so that checks cost their callers only a branch.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Error(absl::StatusCode kind,
                                                const Pieces&... pieces) {
  return absl::Status(kind, absl::StrCat(pieces...));
}

// The same error, with "context: " before its message.
inline absl::Status Annotate(absl::string_view context,
                             const absl::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return Error(status.code(), context, ": ", status.message());
}

// An error that ends with the system's words for `errno`.
absl::Status SystemError(absl::StatusCode kind, absl::string_view what);

}  // namespace sj

#define SJ_RETURN_IF_ERROR(expression)                                       \
  do {                                                                       \
    if (absl::Status sj_status = (expression); !sj_status.ok()) [[unlikely]] \
      return sj_status;                                                      \
  } while (false)

#define SJ_ASSIGN_OR_RETURN(target, expression) \
  SJ_ASSIGN_OR_RETURN_VIA(SJ_CONCAT(sj_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SJ_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) [[unlikely]]                            \
    return std::move(result).status();                      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define SJ_CONCAT(a, b) SJ_CONCAT_EXPANDED(a, b)
#define SJ_CONCAT_EXPANDED(a, b) a##b

#endif  // SHAPEJIT_BASE_STATUS_H_
