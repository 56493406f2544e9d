#include "python/core/run.h"

#include <nanobind/ndarray.h>

#include <algorithm>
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

void* FirstElement(const sj_tensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

}  // namespace

Run::Run(const char* function, size_t result_count)
    : function_(function),
      outputs_(result_count, {.ndim = SJ_ALLOCATE}, &arena_),
      results_(result_count, &arena_),
      options_{.struct_size = sizeof(sj_run_options),
               .allocate_output =
                   [](void* context, size_t index, const sj_tensor* wanted,
                      size_t bytes) {
                     Run& run = *static_cast<Run*>(context);
                     return run.Allocate(*wanted, bytes, run.results_[index]);
                   },
               .allocate_context = this} {}

void Run::Delete(dlpack::Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

const Array* Run::View(nb::handle object, const char* parameter) {
  const Framework* const framework = FrameworkOf(object.type());
  if (framework == nullptr) return nullptr;
  const Array& array =
      arrays_.emplace_front(object, *framework, Role{function_, parameter});
  if (framework_ == nullptr) {
    framework_ = framework;
    location_ = array.tensor().device;
  }
  return &array;
}

const sj_tensor* Run::AddInput(nb::handle object, const char* parameter) {
  const Array* const array = View(object, parameter);
  return array != nullptr ? &array->tensor() : nullptr;
}

void Run::SetOutputs(nb::handle out) {
  if (out.is_none()) return;
  const bool is_list = IsListOrTuple(out);
  if (!is_list && results_.size() == 1) {
    SetOutput(0, out);
    return;
  }
  const nb::tuple items = is_list ? nb::tuple(out) : nb::tuple();
  if (items.size() != results_.size()) {
    Role{function_, "out"}.Refuse(
        SJ_ERROR_TYPE, "must have one array for each result, which is " +
                           std::to_string(results_.size()));
  }
  for (size_t i = 0; i < items.size(); ++i) SetOutput(i, items[i]);
}

void Run::SetOutput(size_t index, nb::handle object) {
  if (object.is_none()) return;
  const Role role = {function_, "out"};
  const Array* const array = View(object, role.parameter);
  if (array == nullptr) {
    role.Refuse(SJ_ERROR_TYPE, "must be an array, not " + TypeName(object));
  }
  if (!array->is_writable()) role.Refuse(SJ_ERROR_VALUE, "is read-only");
  outputs_[index] = array->tensor();
  results_[index].object = nb::borrow(object);
}

const std::shared_ptr<Device>& Run::ChooseDevice(nb::handle name) {
  device_ = name.is_none() ? GetDevice(location_) : GetDevice(name);
  if (framework_ == nullptr) framework_ = &DefaultFramework(device_->is_gpu());
  return device_;
}

bool Run::AllContiguous() const {
  return std::ranges::all_of(arrays_, &Array::IsContiguous);
}

void Run::ProvideWorkspace(size_t bytes) {
  if (bytes == 0) return;
  const auto size = static_cast<int64_t>(bytes);
  const sj_tensor wanted = {.device = device_->location(),
                            .ndim = 1,
                            .dtype = {SJ_UINT, 8, 1},
                            .shape = &size};
  thread_ = PyEval_SaveThread();
  options_.workspace = Allocate(wanted, bytes, workspace_);
  TakeGil(thread_);
  if (allocation_failure_) std::rethrow_exception(allocation_failure_);
  if (options_.workspace == nullptr) {
    Role{function_, "the workspace"}.Refuse(
        SJ_ERROR_MEMORY,
        "of " + std::to_string(bytes) + " bytes cannot be allocated");
  }
  options_.workspace_bytes = bytes;
}

void Run::ChooseStream() {
  if (device_->is_simulated()) {
    // With a stream of its own, the call gets no other thread's bad data.
    sj_stream* created = nullptr;
    Check(sj_stream_create(device_->get(), &created));
    own_stream_.reset(created);
    options_.stream = created;
    waits_ = true;
  }
  if (!device_->is_gpu()) return;
  const sj_location where = device_->location();
  void* native = nullptr;
  if (const dlpack::Exchange* exchange = framework_->exchange) {
    if (exchange->current_stream(where.type, where.index, &native) != 0) {
      throw nb::python_error();
    }
  } else {
    const nb::object stream = framework_->adapter.attr("stream")(where.index);
    // A framework that does not name its stream may go on in any other.
    waits_ = stream.is_none();
    if (!waits_) native = reinterpret_cast<void*>(nb::cast<uintptr_t>(stream));
  }
  options_.stream = device_->Wrap(native);
}

void* Run::Allocate(const sj_tensor& wanted, size_t bytes,
                    Result& result) noexcept {
  if (framework_->exchange != nullptr && wanted.strides == nullptr) {
    sj_tensor like = wanted;
    dlpack::Managed* managed = nullptr;
    const auto ignore = [](void*, const char*, const char*) {};
    if (framework_->exchange->allocate(&like, &managed, nullptr, ignore) != 0) {
      return nullptr;
    }
    result.managed.reset(managed);
    return FirstElement(managed->tensor);
  }
  void* data = nullptr;
  TakeGil(thread_);
  try {
    data = framework_->empty.is_none() ? AllocateOnDevice(wanted, bytes, result)
                                       : AllocateInPython(wanted, result);
  } catch (...) {
    allocation_failure_ = std::current_exception();
  }
  PyEval_SaveThread();
  return data;
}

void* Run::AllocateInPython(const sj_tensor& wanted, Result& result) {
  const nb::object strides =
      wanted.strides != nullptr
          ? nb::object(ToTuple(wanted.strides, wanted.ndim))
          : nb::none();
  const nb::object gpu = device_->is_gpu()
                             ? nb::object(nb::int_(wanted.device.index))
                             : nb::none();
  result.object = framework_->empty(ToTuple(wanted.shape, wanted.ndim), strides,
                                    NameOf(wanted.dtype), gpu);
  return FirstElement(
      Array(result.object, *framework_, {function_, "the result"}).tensor());
}

void* Run::AllocateOnDevice(const sj_tensor& wanted, size_t bytes,
                            Result& result) {
  auto owned = std::make_unique<DeviceMemory>(device_);
  Check(sj_device_allocate(device_->get(), std::max<size_t>(bytes, 1),
                           &owned->data));
  const nb::capsule owner(owned.get(), [](void* memory) noexcept {
    delete static_cast<DeviceMemory*>(memory);
  });
  void* const data = owned.release()->data;
  std::array<size_t, SJ_MAX_RANK> shape = {};
  std::copy_n(wanted.shape, wanted.ndim, shape.begin());
  result.object = nb::ndarray<nb::array_api>(
                      data, wanted.ndim, shape.data(), owner, wanted.strides,
                      {wanted.dtype.code, wanted.dtype.bits, 1},
                      wanted.device.type, wanted.device.index)
                      .cast();
  result.is_ours = true;
  return data;
}

nb::object Run::Finish(sj_error* error, bool as_tuple) {
  if (allocation_failure_) {
    sj_error_destroy(error);
    std::rethrow_exception(allocation_failure_);
  }
  Check(error);
  if (!as_tuple) return Take(results_.front());
  nb::list all;
  for (Result& result : results_) all.append(Take(result));
  return nb::tuple(all);
}

nb::object Run::Take(Result& result) {
  if (result.is_ours) return framework_->adapter.attr("adopt")(result.object);
  if (result.managed == nullptr) return std::move(result.object);
  void* object = nullptr;
  if (framework_->exchange->to_object(result.managed.release(), &object) != 0) {
    throw nb::python_error();
  }
  return nb::steal(static_cast<PyObject*>(object));
}

}  // namespace sj::python
