#include "base/status.h"

#include <cerrno>
#include <system_error>

namespace sj {

absl::Status SystemError(absl::StatusCode kind, absl::string_view what) {
  const int number = errno;
  return Error(kind, what, ": ", std::generic_category().message(number));
}

}  // namespace sj
