// Views of other libraries' arrays.

#ifndef SHAPEJIT_PYTHON_CORE_ARRAY_H_
#define SHAPEJIT_PYTHON_CORE_ARRAY_H_

#include <array>
#include <cstdint>
#include <string>

#include "python/core/dlpack.h"
#include "python/core/errors.h"

namespace sj::python {

// A Framework of _frameworks.py, with what each call needs of it at hand.
struct Framework {
  nb::object adapter;
  nb::object empty;  // None if results are to be in the library's own memory.
  nb::object plain_empty;
  nb::dict plain_dtypes;
  nb::object will_write;
  nb::object requires_grad;
  const dlpack::Exchange* exchange = nullptr;
  bool uses_buffers = false;
};

// Null if objects of this type are not arrays. The result is never destroyed.
const Framework* FrameworkOf(nb::handle type);

// For the results of a call that is given no array.
const Framework& DefaultFramework(bool on_gpu);

// As in "f32". `dtype` is one of the library's.
nb::handle NameOf(sj_dtype dtype);

// Keeps an array alive, and its shape as it was, while the GIL is released.
class Array {
 public:
  Array(nb::handle object, const Framework& framework, Role role);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  const sj_tensor& tensor() const { return tensor_; }
  bool is_writable() const { return writable_; }
  bool IsContiguous() const;

 private:
  struct Buffer : Py_buffer {
    Buffer() { obj = nullptr; }
    ~Buffer() {
      if (obj != nullptr) PyBuffer_Release(this);
    }
  };

  void ViewBuffer(const Framework& framework, Role role);
  void ViewExchanged(const dlpack::Exchange& exchange, Role role);
  void ViewCapsule(const Framework& framework, Role role);
  void View(const sj_tensor& tensor, Role role);

  nb::object owner_;
  Buffer buffer_;
  sj_tensor tensor_;
  std::array<int64_t, SJ_MAX_RANK> shape_;
  std::array<int64_t, SJ_MAX_RANK> strides_;
  bool writable_ = true;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_ARRAY_H_
