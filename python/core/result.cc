#include "python/core/result.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "python/core/tuple.h"

namespace sj::python {
namespace {

// Memory of the library's own, which must not outlive its device.
struct DeviceMemory {
  ~DeviceMemory() { sj_device_free(device->get(), data); }

  std::shared_ptr<Device> device;
  void* data = nullptr;
};

// The memory of a contiguous tensor, with other dense strides.
struct Restrided {
  dlpack::Managed managed;
  dlpack::OwnedManaged contiguous;
  std::array<int64_t, SJ_MAX_RANK> strides;
};

// Null if there is no memory.
dlpack::OwnedManaged WithStrides(dlpack::OwnedManaged contiguous,
                                 const int64_t* strides) {
  auto* const view = new (std::nothrow) Restrided{.managed = *contiguous};
  if (view == nullptr) return nullptr;
  std::copy_n(strides, contiguous->tensor.ndim, view->strides.begin());
  view->contiguous = std::move(contiguous);
  view->managed.tensor.strides = view->strides.data();
  view->managed.context = view;
  view->managed.deleter = [](dlpack::Managed* self) {
    delete static_cast<Restrided*>(self->context);
  };
  return dlpack::OwnedManaged(&view->managed);
}

void* FirstElement(const sj_tensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

// The array is new, so its memory stays where it is until the caller has it.
void* BufferOf(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_WRITABLE) != 0) {
    throw nb::python_error();
  }
  void* const data = buffer.buf;
  PyBuffer_Release(&buffer);
  return data;
}

}  // namespace

void* Result::AllocateWithoutGil(const Framework& framework,
                                 const sj_tensor& wanted) {
  sj_tensor like = wanted;
  if (framework.host_allocator) {
    const std::array strides = StridesOf(wanted);
    like.strides = strides.data();
    return framework.host_allocator->Allocate(like, tensor_);
  }
  like.strides = nullptr;
  dlpack::Managed* managed = nullptr;
  const auto ignore = [](void*, const char*, const char*) {};
  if (framework.exchange->allocate(&like, &managed, nullptr, ignore) != 0) {
    return nullptr;
  }
  managed_.reset(managed);
  if (wanted.strides != nullptr) {
    managed_ = WithStrides(std::move(managed_), wanted.strides);
  }
  return managed_ != nullptr ? FirstElement(managed_->tensor) : nullptr;
}

void* Result::Allocate(const Framework& framework,
                       const std::shared_ptr<Device>& device,
                       const sj_tensor& wanted, size_t bytes) {
  if (framework.empty.is_none()) return AllocateOnDevice(device, wanted, bytes);
  const nb::tuple shape = ToTuple(wanted.shape, wanted.ndim);
  const nb::handle dtype = NameOf(wanted.dtype);
  const nb::handle plain =
      PyDict_GetItem(framework.plain_dtypes.ptr(), dtype.ptr());
  if (plain.is_valid() && wanted.strides == nullptr) {
    object_ = framework.plain_empty(shape, plain);
    return BufferOf(object_);
  }
  const nb::tuple strides = ToTuple(StridesOf(wanted).data(), wanted.ndim);
  nb::object gpu = nb::none();
  if (device->is_gpu()) gpu = nb::int_(wanted.device.index);
  object_ = framework.empty(shape, strides, dtype, gpu);
  const Array array(object_, framework, {"shapejit", "a result"});
  return FirstElement(array.tensor());
}

nb::object Result::Take(const Framework& framework) {
  if (needs_adopting_) return framework.adapter.attr("adopt")(object_);
  if (framework.host_allocator && tensor_ != nullptr) {
    return framework.host_allocator->ToObject(tensor_);
  }
  if (managed_ == nullptr) return std::move(object_);
  void* object = nullptr;
  if (framework.exchange->to_object(managed_.release(), &object) != 0) {
    throw nb::python_error();
  }
  return nb::steal(static_cast<PyObject*>(object));
}

void* Result::AllocateOnDevice(const std::shared_ptr<Device>& device,
                               const sj_tensor& wanted, size_t bytes) {
  auto owned = std::make_unique<DeviceMemory>(device);
  Check(sj_device_allocate(device->get(), std::max<size_t>(bytes, 1),
                           &owned->data));
  const nb::capsule owner(owned.get(), [](void* memory) noexcept {
    delete static_cast<DeviceMemory*>(memory);
  });
  void* const data = owned.release()->data;
  std::array<size_t, SJ_MAX_RANK> shape = {};
  std::copy_n(wanted.shape, wanted.ndim, shape.begin());
  nb::ndarray<nb::array_api> array(data, wanted.ndim, shape.data(), owner,
                                   wanted.strides,
                                   {wanted.dtype.code, wanted.dtype.bits, 1},
                                   wanted.device.type, wanted.device.index);
  object_ = array.cast();
  needs_adopting_ = true;
  return data;
}

}  // namespace sj::python
