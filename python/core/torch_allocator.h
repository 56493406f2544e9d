// Has PyTorch make a tensor on the host, through functions that its libraries
// export. That needs no GIL, and takes a fraction of the time of torch.empty.

#ifndef SHAPEJIT_PYTHON_CORE_TORCH_ALLOCATOR_H_
#define SHAPEJIT_PYTHON_CORE_TORCH_ALLOCATOR_H_

#include <array>
#include <cstdint>
#include <memory>

#include "python/core/errors.h"

namespace sj::python {

class TorchAllocator {
 public:
  // A reference to a tensor.
  using Tensor = std::unique_ptr<void, int32_t (*)(void*)>;

  // `adapter` is an Allocator of _pytorch.py.
  explicit TorchAllocator(nb::handle adapter);

  // `wanted` has strides. Returns the first element, or null if there is no
  // memory or no element.
  void* Allocate(const sj_tensor& wanted, Tensor& tensor) const;
  nb::object ToObject(const Tensor& tensor) const;

 private:
  // Each returns 0 on success.
  int32_t (*empty_strided_)(int64_t ndim, const int64_t* shape,
                            const int64_t* strides, int32_t dtype,
                            int32_t device_type, int32_t device_index,
                            void** tensor) = nullptr;
  int32_t (*get_data_)(void* tensor, void** data) = nullptr;
  int32_t (*destroy_)(void* tensor) = nullptr;

  PyObject* (*wrap_)(const void* tensor) = nullptr;
  int32_t host_;
  // PyTorch's numbers for dtypes, by code and then by size in bytes.
  std::array<std::array<int32_t, 9>, SJ_BOOL + 1> dtypes_ = {};
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_TORCH_ALLOCATOR_H_
