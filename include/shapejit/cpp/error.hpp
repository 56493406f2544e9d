// Exceptions and owning handles, from the C API's errors and pointers.

#ifndef SHAPEJIT_CPP_ERROR_HPP_
#define SHAPEJIT_CPP_ERROR_HPP_

#include <memory>
#include <stdexcept>
#include <string>

#include "shapejit/shapejit.h"

namespace shapejit {

class Error : public std::runtime_error {
 public:
  Error(sj_error_code code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  sj_error_code code() const { return code_; }

 private:
  sj_error_code code_;
};

// Not part of the API.
namespace detail {

inline void Check(sj_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<sj_error, void (*)(sj_error*)> owner(error,
                                                             sj_error_destroy);
  throw Error(sj_error_get_code(error), sj_error_get_message(error));
}

template <typename T, typename Create, typename... Args>
std::shared_ptr<T> Make(void (*destroy)(T*), Create create, Args... args) {
  T* handle = nullptr;
  Check(create(args..., &handle));
  return {handle, destroy};
}

}  // namespace detail
}  // namespace shapejit

#endif  // SHAPEJIT_CPP_ERROR_HPP_
