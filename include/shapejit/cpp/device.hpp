// Runtimes, devices, streams, events and eager calls.

#ifndef SHAPEJIT_CPP_DEVICE_HPP_
#define SHAPEJIT_CPP_DEVICE_HPP_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "shapejit/cpp/arguments.hpp"
#include "shapejit/cpp/error.hpp"
#include "shapejit/cpp/tensor.hpp"
#include "shapejit/shapejit.h"

namespace shapejit {

class Runtime {
 public:
  // `options.struct_size` need not be set.
  explicit Runtime(sj_runtime_options options = {}) {
    options.struct_size = sizeof(options);
    handle_ = detail::Make(sj_runtime_destroy, sj_runtime_create, &options);
  }

  sj_stats stats() const {
    sj_stats stats{};
    stats.struct_size = sizeof(stats);
    detail::Check(sj_runtime_get_stats(get(), &stats));
    return stats;
  }

  void FinishUploads() const {
    detail::Check(sj_runtime_finish_uploads(get()));
  }

  sj_runtime* get() const { return handle_.get(); }

 private:
  std::shared_ptr<sj_runtime> handle_;
};

// A default-constructed Stream is the default stream of whatever device it is
// used with.
class Stream {
 public:
  Stream() = default;
  sj_stream* get() const { return handle_.get(); }

 private:
  friend class Device;
  explicit Stream(std::shared_ptr<sj_stream> handle)
      : handle_(std::move(handle)) {}

  std::shared_ptr<sj_stream> handle_;
};

class Device {
 public:
  explicit Device(const Runtime& runtime, const std::string& name = "cpu")
      : handle_(detail::Make(sj_device_destroy, sj_device_open, runtime.get(),
                             name.c_str())) {}

  sj_location location() const { return sj_device_get_location(get()); }

  Stream CreateStream() const {
    return Stream(detail::Make(sj_stream_destroy, sj_stream_create, get()));
  }
  Stream WrapStream(void* native) const {
    return Stream(
        detail::Make(sj_stream_destroy, sj_stream_wrap, get(), native));
  }
  void Synchronize(const Stream& stream = {},
                   double timeout_seconds = -1) const {
    detail::Check(sj_device_synchronize(get(), stream.get(), timeout_seconds));
  }

  // The elements are uninitialised.
  Tensor Allocate(DType dtype, detail::List<int64_t> shape) const {
    return AllocateDense(dtype, shape, {});
  }

  void Copy(void* to, const void* from, size_t bytes,
            const Stream& stream = {}) const {
    detail::Check(sj_device_copy(get(), stream.get(), to, from, bytes));
  }

  // Waits for the stream, and returns the tensor's elements in the order in
  // which they are stored.
  template <typename T>
  std::vector<T> Read(const Tensor& tensor, const Stream& stream = {}) const {
    if (tensor.dtype() != DTypeOf<T>()) {
      throw Error(SJ_ERROR_TYPE, "Read<T> needs a tensor whose dtype is T");
    }
    std::vector<T> elements(tensor.bytes() / sizeof(T));
    Copy(elements.data(), tensor.data(), tensor.bytes(), stream);
    Synchronize(stream);
    return elements;
  }

  // Runs an operator that has one result, and allocates that.
  Tensor Call(const std::string& op, detail::List<Arg> args,
              const Stream& stream = {}) const {
    return CallMany(op, args, 1, stream).front();
  }

  // The same for an operator that has several.
  std::vector<Tensor> CallMany(const std::string& op, detail::List<Arg> args,
                               size_t result_count,
                               const Stream& stream = {}) const {
    detail::CArgs c_args(args);
    return Allocating(result_count, stream, [&](sj_run_options& options) {
      return sj_call(get(), op.c_str(), c_args.data(), c_args.size(), nullptr,
                     result_count, &options);
    });
  }

  // Runs an operator into tensors that the caller provides.
  void CallInto(const std::string& op, detail::List<Arg> args,
                detail::List<TensorView> outputs,
                const Stream& stream = {}) const {
    detail::CArgs c_args(args);
    detail::COutputs c_outputs(outputs);
    const sj_run_options options = Options(stream);
    detail::Check(sj_call(get(), op.c_str(), c_args.data(), c_args.size(),
                          c_outputs.data(), c_outputs.size(), &options));
  }

  sj_device* get() const { return handle_.get(); }

 private:
  friend class Plan;

  Tensor AllocateDense(DType dtype, detail::List<int64_t> shape,
                       detail::List<int64_t> strides) const {
    size_t bytes = dtype.bits / 8;
    for (const int64_t size : shape) {
      if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
        throw Error(SJ_ERROR_SHAPE, "cannot allocate a tensor with a dim of " +
                                        std::to_string(size));
      }
    }
    void* data = nullptr;
    detail::Check(sj_device_allocate(get(), bytes, &data));
    std::shared_ptr<void> memory(
        data, [device = handle_](void* p) { sj_device_free(device.get(), p); });
    return {TensorView(data, dtype, shape, strides, location()),
            std::move(memory), bytes};
  }

  static sj_run_options Options(const Stream& stream) {
    sj_run_options options{};
    options.struct_size = sizeof(options);
    options.stream = stream.get();
    return options;
  }

  // Calls `run` with options under which its outputs are allocated here.
  template <typename Run>
  std::vector<Tensor> Allocating(size_t count, const Stream& stream,
                                 Run run) const {
    struct Outputs {
      const Device* device;
      std::vector<Tensor> tensors;
    } outputs = {this, {count, Tensor({nullptr, kU8, {}}, nullptr, 0)}};
    sj_run_options options = Options(stream);
    options.allocate_context = &outputs;
    options.allocate_output = [](void* context, size_t index,
                                 const sj_tensor* wanted, size_t) -> void* {
      auto& [device, tensors] = *static_cast<Outputs*>(context);
      try {
        tensors[index] = device->AllocateDense(
            wanted->dtype, std::span(wanted->shape, wanted->ndim),
            std::span(wanted->strides,
                      wanted->strides != nullptr ? wanted->ndim : 0));
        return tensors[index].data();
      } catch (const std::exception&) {
        return nullptr;  // The library reports it, naming the output.
      }
    };
    detail::Check(run(options));
    return std::move(outputs.tensors);
  }

  std::shared_ptr<sj_device> handle_;
};

class Event {
 public:
  explicit Event(const Device& device)
      : handle_(detail::Make(sj_event_destroy, sj_event_create, device.get())) {
  }

  void Record(const Stream& stream = {}) const {
    detail::Check(sj_event_record(handle_.get(), stream.get()));
  }
  void Wait(const Stream& stream = {}) const {
    detail::Check(sj_event_wait(handle_.get(), stream.get()));
  }

 private:
  std::shared_ptr<sj_event> handle_;
};

}  // namespace shapejit

#endif  // SHAPEJIT_CPP_DEVICE_HPP_
