#include "python/core/torch_allocator.h"

#include "python/core/array.h"

namespace sj::python {
namespace {

template <typename Function>
void SetToAddress(Function*& function, nb::handle address) {
  function = reinterpret_cast<Function*>(PyLong_AsVoidPtr(address.ptr()));
}

}  // namespace

TorchAllocator::TorchAllocator(nb::handle adapter)
    : host_(nb::cast<int32_t>(adapter.attr("host"))) {
  SetToAddress(empty_strided_, adapter.attr("empty_strided"));
  SetToAddress(get_data_, adapter.attr("get_data"));
  SetToAddress(destroy_, adapter.attr("destroy"));
  SetToAddress(wrap_, adapter.attr("wrap"));
  const auto numbers = nb::cast<nb::dict>(adapter.attr("dtypes"));
  for (const uint8_t code : {SJ_INT, SJ_UINT, SJ_FLOAT, SJ_BFLOAT, SJ_BOOL}) {
    for (const uint8_t bits : {8, 16, 32, 64}) {
      const nb::handle name = NameOf({code, bits, 1});
      dtypes_[code][bits / 8] =
          nb::cast<int32_t>(numbers.get(name, nb::int_(-1)));
    }
  }
}

void* TorchAllocator::Allocate(const sj_tensor& wanted, Tensor& tensor) const {
  const int32_t dtype = dtypes_[wanted.dtype.code][wanted.dtype.bits / 8];
  void* handle = nullptr;
  if (empty_strided_(wanted.ndim, wanted.shape, wanted.strides, dtype, host_,
                     /*device_index=*/-1, &handle) != 0) {
    return nullptr;
  }
  tensor = {handle, destroy_};
  void* data = nullptr;
  return get_data_(handle, &data) == 0 ? data : nullptr;
}

nb::object TorchAllocator::ToObject(const Tensor& tensor) const {
  PyObject* const object = wrap_(tensor.get());
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

}  // namespace sj::python
