#include <string>

#include "api/handles.h"

struct sj_error {  // NOLINT(readability-identifier-naming)
  sj_error_code code;
  const char* message;  // Owned, except by kOutOfMemory.
};

namespace sj {
namespace {

constexpr sj_error kOutOfMemory = {SJ_ERROR_MEMORY, "out of memory"};

sj_error_code CodeOf(absl::StatusCode kind) {
  switch (kind) {
    case kValueError:
    case kFileError:
      return SJ_ERROR_VALUE;
    case kShapeError:
      return SJ_ERROR_SHAPE;
    case kTypeError:
      return SJ_ERROR_TYPE;
    case kIndexError:
      return SJ_ERROR_INDEX;
    case kMemoryError:
      return SJ_ERROR_MEMORY;
    case kCacheMissError:
      return SJ_ERROR_CACHE_MISS;
    case kCompileError:
      return SJ_ERROR_COMPILE;
    case kDeviceError:
      return SJ_ERROR_DEVICE;
    case kTimeoutError:
      return SJ_ERROR_TIMEOUT;
    case kStoppedError:
      return SJ_ERROR_STOPPED;
    default:
      return SJ_ERROR_INTERNAL;
  }
}

}  // namespace

sj_error* NewError(absl::StatusCode kind, absl::string_view message) noexcept {
  char* text = new (std::nothrow) char[message.size() + 1]();
  auto* error = new (std::nothrow) sj_error{CodeOf(kind), text};
  if (text == nullptr || error == nullptr) {
    delete[] text;
    delete error;
    return const_cast<sj_error*>(&kOutOfMemory);
  }
  std::ranges::copy(message, text);
  return error;
}

}  // namespace sj

sj_error_code sj_error_get_code(const sj_error* error) {
  return error != nullptr ? error->code : SJ_OK;
}

const char* sj_error_get_message(const sj_error* error) {
  return error != nullptr ? error->message : "";
}

void sj_error_destroy(sj_error* error) {
  if (error == nullptr || error == &sj::kOutOfMemory) return;
  delete[] error->message;
  delete error;
}
