// Inside the plug-in errors are exceptions, as in the two C++ APIs that it
// joins.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_ERRORS_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_ERRORS_H_

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.hpp"

namespace shapejit::ort {

// Says why a node cannot be run here.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The node needs, as sizes, numbers that the same program computes. A later
// partition can read them.
class NotYet : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

inline void Need(bool condition, const std::string& reason_if_not) {
  if (!condition) throw Unsupported(reason_if_not);
}

// For the functions of the C API that the C++ one does not wrap.
inline void ThrowIfError(sj_error* error) {
  const std::unique_ptr<sj_error, void (*)(sj_error*)> owner(error,
                                                             sj_error_destroy);
  if (owner) throw Error(sj_error_get_code(error), sj_error_get_message(error));
}

// Every call from ONNX Runtime that can throw goes through this.
template <typename Body>
OrtStatus* Guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    // ONNX Runtime's own words, which callers may look for.
    if (error.code() == SJ_ERROR_STOPPED) {
      return Ort::GetApi().CreateStatus(
          ORT_FAIL, "Exiting due to terminate flag being set to true.");
    }
    const bool callers_fault = error.code() == SJ_ERROR_VALUE ||
                               error.code() == SJ_ERROR_SHAPE ||
                               error.code() == SJ_ERROR_INDEX;
    return Ort::GetApi().CreateStatus(
        callers_fault ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_ERRORS_H_
