#include "python/core/result.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstdlib>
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

// A tensor and its elements in one allocation. That takes half the time of
// PyTorch's allocator, which makes a tensor only to export it.
dlpack::Managed* NewHostTensor(const sj_tensor& wanted, size_t bytes) {
  struct Header {
    dlpack::Managed managed;
    std::array<int64_t, SJ_MAX_RANK> shape;
    std::array<int64_t, SJ_MAX_RANK> strides;
  };
  constexpr size_t kAlignment = 64;
  // `bytes` is below 2^63, so this does not overflow.
  void* const memory = std::malloc(sizeof(Header) + kAlignment + bytes);
  if (memory == nullptr) return nullptr;
  auto* const header = new (memory) Header;
  auto* const end = reinterpret_cast<std::byte*>(header + 1);

  uint64_t count = 1;
  for (int d = wanted.ndim - 1; d >= 0; --d) {
    header->shape[d] = wanted.shape[d];
    header->strides[d] = wanted.strides != nullptr ? wanted.strides[d] : count;
    count *= std::max<int64_t>(wanted.shape[d], 1);
  }
  sj_tensor tensor = wanted;
  tensor.data = end + -reinterpret_cast<uintptr_t>(end) % kAlignment;
  tensor.shape = header->shape.data();
  tensor.strides = header->strides.data();
  header->managed = {.version = {dlpack::kMajorVersion, 0},
                     .deleter = [](dlpack::Managed* self) { std::free(self); },
                     .tensor = tensor};
  return &header->managed;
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
                                 const sj_tensor& wanted, size_t bytes) {
  dlpack::Managed* managed = nullptr;
  if (wanted.device.type == SJ_HOST) {
    managed = NewHostTensor(wanted, bytes);
  } else {
    sj_tensor like = wanted;
    const auto ignore = [](void*, const char*, const char*) {};
    if (framework.exchange->allocate(&like, &managed, nullptr, ignore) != 0) {
      return nullptr;
    }
  }
  managed_.reset(managed);
  return managed != nullptr ? FirstElement(managed->tensor) : nullptr;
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
  nb::object strides = nb::none();
  if (wanted.strides != nullptr) strides = ToTuple(wanted.strides, wanted.ndim);
  nb::object gpu = nb::none();
  if (device->is_gpu()) gpu = nb::int_(wanted.device.index);
  object_ = framework.empty(shape, strides, dtype, gpu);
  const Array array(object_, framework, {"shapejit", "a result"});
  return FirstElement(array.tensor());
}

nb::object Result::Take(const Framework& framework) {
  if (needs_adopting_) return framework.adapter.attr("adopt")(object_);
  if (managed_ == nullptr) return std::move(object_);
  void* object = nullptr;
  if (framework.exchange->to_object(managed_.release(), &object) != 0) {
    throw nb::python_error();
  }
  return nb::steal(static_cast<PyObject*>(object));
}

void Result::Delete(dlpack::Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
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
