#ifndef SHAPEJIT_SESSION_ENVIRONMENT_H_
#define SHAPEJIT_SESSION_ENVIRONMENT_H_

#include <cstdlib>

#include "absl/strings/string_view.h"

namespace sj {

// Empty if unset. A set-user-id program ignores its environment, which here
// could choose the code that it runs.
inline absl::string_view Variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace sj

#endif  // SHAPEJIT_SESSION_ENVIRONMENT_H_
