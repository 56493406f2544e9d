// Views of other libraries' arrays.

#ifndef SHAPEJIT_PYTHON_CORE_ARRAY_H_
#define SHAPEJIT_PYTHON_CORE_ARRAY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "python/core/dlpack.h"
#include "python/core/errors.h"
#include "python/core/screen.h"
#include "python/core/torch_allocator.h"

namespace sj::python {

// A Framework of _frameworks.py, with what each call needs of it at hand.
struct Framework {
  nb::object adapter;
  nb::object empty;  // None if results are not made through Python.
  nb::object plain_empty;
  nb::dict plain_dtypes;
  std::optional<TorchAllocator> host_allocator;
  nb::object will_write;
  std::optional<Screen> screen;
  const dlpack::Exchange* exchange = nullptr;
  bool uses_buffers = false;
  bool always_writable = false;
};

// Null if objects of this type are not arrays. The result is never destroyed.
const Framework* FrameworkOf(nb::handle type);

// For the results of a call that is given no array.
const Framework& DefaultFramework(bool on_gpu);

// As in "f32". `dtype` is one of the library's.
nb::handle NameOf(sj_dtype dtype);

// Those of a contiguous tensor, if it has none.
std::array<int64_t, SJ_MAX_RANK> StridesOf(const sj_tensor& tensor);

// Keeps an array alive, and its shape as it was, while the GIL is released.
class Array {
 public:
  Array(nb::handle object, const Framework& framework, Role role);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  const sj_tensor& tensor() const { return tensor_; }
  bool IsOf(nb::handle object) const { return object_.is(object); }
  bool IsWritable(const Framework& framework) const;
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

  nb::object object_;
  nb::object capsule_;
  Buffer buffer_;
  sj_tensor tensor_;
  std::array<int64_t, SJ_MAX_RANK> shape_;
  std::array<int64_t, SJ_MAX_RANK> strides_;
  bool writable_ = true;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_ARRAY_H_
