// The C++20 API: owning handles and exceptions over shapejit.h, whose comments
// hold the contracts. Copies of a handle refer to the same object.

#ifndef SHAPEJIT_SHAPEJIT_HPP_
#define SHAPEJIT_SHAPEJIT_HPP_

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "shapejit/shapejit.h"

constexpr bool operator==(sj_dtype a, sj_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// NOLINTBEGIN(google-explicit-constructor): arguments are written as lists.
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

class CArgs;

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

// A parameter that takes a braced list or any contiguous range.
template <typename T>
struct List : std::span<const T> {
  List() = default;
  List(std::initializer_list<T> items)
      : std::span<const T>(items.begin(), items.size()) {}
  template <std::ranges::contiguous_range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, T>
  List(const Range& items) : std::span<const T>(items) {}
};

}  // namespace detail

using DType = sj_dtype;
inline constexpr DType kBool = {SJ_BOOL, 8, 1};
inline constexpr DType kU8 = {SJ_UINT, 8, 1};
inline constexpr DType kI8 = {SJ_INT, 8, 1};
inline constexpr DType kI16 = {SJ_INT, 16, 1};
inline constexpr DType kI32 = {SJ_INT, 32, 1};
inline constexpr DType kI64 = {SJ_INT, 64, 1};
inline constexpr DType kF16 = {SJ_FLOAT, 16, 1};
inline constexpr DType kBF16 = {SJ_BFLOAT, 16, 1};
inline constexpr DType kF32 = {SJ_FLOAT, 32, 1};
inline constexpr DType kF64 = {SJ_FLOAT, 64, 1};

template <typename T>
  requires std::is_arithmetic_v<T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return {SJ_FLOAT, 8 * sizeof(T), 1};
  return {std::is_signed_v<T> ? SJ_INT : SJ_UINT, 8 * sizeof(T), 1};
}

// A tensor: its dtype, shape and strides, and where its elements are. A view of
// const memory cannot be an output. A view of a Tensor keeps that alive; any
// other memory is the caller's to keep.
class TensorView {
 public:
  // Strides are in elements; none means row-major contiguous.
  template <std::convertible_to<const void*> Pointer>
  TensorView(Pointer data, std::same_as<DType> auto dtype,
             detail::List<int64_t> shape, detail::List<int64_t> strides = {},
             sj_location location = {SJ_HOST, 0})
      : data_(const_cast<void*>(static_cast<const void*>(data))),
        writable_(std::is_convertible_v<Pointer, void*>),
        location_(location),
        dtype_(dtype),
        rank_(static_cast<int32_t>(shape.size())),
        strided_(!strides.empty()) {
    if (shape.size() > SJ_MAX_RANK ||
        (strided_ && strides.size() != shape.size())) {
      throw Error(SJ_ERROR_SHAPE,
                  "a tensor has at most 8 dims and one stride for each, not " +
                      std::to_string(shape.size()) + " dims and " +
                      std::to_string(strides.size()) + " strides");
    }
    std::ranges::copy(shape, shape_.begin());
    std::ranges::copy(strides, strides_.begin());
  }

  // Host memory, with the dtype of its elements.
  template <typename T>
  TensorView(T* data, detail::List<int64_t> shape,
             detail::List<int64_t> strides = {})
      : TensorView(data, DTypeOf<std::remove_const_t<T>>(), shape, strides) {}

  // A vector of one dim.
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorView(const std::vector<T>& elements)
      : TensorView(elements.data(), {std::ssize(elements)}) {}

  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorView(std::vector<T>& elements)
      : TensorView(elements.data(), {std::ssize(elements)}) {}

  void* data() const { return data_; }
  bool writable() const { return writable_; }
  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const {
    return {shape_.data(), static_cast<size_t>(rank_)};
  }

  // Empty if the tensor was described as contiguous.
  std::span<const int64_t> strides() const {
    return {strides_.data(), strided_ ? shape().size() : 0};
  }

  // It points into this view.
  sj_tensor c_tensor() const {
    return {data_,  location_,     rank_,
            dtype_, shape_.data(), strided_ ? strides_.data() : nullptr,
            0};
  }

 private:
  friend class Tensor;

  void* data_;
  bool writable_;
  std::shared_ptr<void> owner_;
  sj_location location_;
  DType dtype_;
  int32_t rank_;
  bool strided_;
  std::array<int64_t, SJ_MAX_RANK> shape_{};
  std::array<int64_t, SJ_MAX_RANK> strides_{};
};

// A dense tensor that shares ownership of its device memory.
class Tensor : public TensorView {
 public:
  size_t bytes() const { return bytes_; }

 private:
  friend class Device;

  Tensor(const TensorView& view, std::shared_ptr<void> memory, size_t bytes)
      : TensorView(view), bytes_(bytes) {
    owner_ = std::move(memory);
  }
  size_t bytes_;
};

// An input of a Program, or the result of one of its operators.
enum class Value : sj_value {};

// An operator's argument: {x} by position, or {"axis", 1} by name.
class Arg {
 public:
  Arg(const TensorView& tensor) : view_(tensor) { arg_.kind = SJ_ARG_TENSOR; }
  template <typename T>
    requires std::is_arithmetic_v<T>
  Arg(const std::vector<T>& elements) : Arg(TensorView(elements)) {}
  Arg(std::nullopt_t /*none*/) {}
  Arg(std::nullptr_t) = delete;
  Arg(Value value)
      : arg_{nullptr, SJ_ARG_VALUE, {.value = static_cast<sj_value>(value)}} {}
  Arg(std::string text) : text_(std::move(text)) { arg_.kind = SJ_ARG_STRING; }
  Arg(const char* text) : Arg(std::string(text)) {}
  template <std::integral T>
  Arg(T integer)
      : arg_{nullptr,
             std::is_same_v<T, bool> ? SJ_ARG_BOOL : SJ_ARG_INT,
             {.integer = static_cast<int64_t>(integer)}} {}
  Arg(double number) : arg_{nullptr, SJ_ARG_FLOAT, {.number = number}} {}
  // A list, as in {"size", Arg::List({3, 4})}.
  static Arg List(std::vector<Arg> items) {
    Arg list(0);
    list.arg_.kind = SJ_ARG_LIST;
    list.items_ = std::move(items);
    return list;
  }
  Arg(std::string name, Arg value) : Arg(std::move(value)) {
    name_ = std::move(name);
  }

 private:
  friend class detail::CArgs;

  sj_arg arg_{};
  std::string name_;
  std::string text_;
  std::optional<TensorView> view_;
  std::vector<Arg> items_;
};

namespace detail {

// Room for some C structs: on the stack, unless there are very many.
template <typename T>
class CArray {
 public:
  explicit CArray(size_t size) : size_(size) {
    if (size > inline_.size()) heap_.resize(size);
  }
  CArray(const CArray&) = delete;
  CArray& operator=(const CArray&) = delete;

  T* data() { return heap_.empty() ? inline_.data() : heap_.data(); }
  size_t size() const { return size_; }

 private:
  size_t size_;
  std::vector<T> heap_;
  std::array<T, 64> inline_;
};

class CTensors : public CArray<sj_tensor> {
 public:
  explicit CTensors(List<TensorView> views) : CArray(views.size()) {
    std::ranges::transform(views, data(), &TensorView::c_tensor);
  }
};

class COutputs : public CTensors {
 public:
  explicit COutputs(List<TensorView> views) : CTensors(views) {
    if (!std::ranges::all_of(views, &TensorView::writable)) {
      throw Error(SJ_ERROR_VALUE, "an output is a view of const memory");
    }
  }
};

class CArgs : public CArray<sj_arg> {
 public:
  explicit CArgs(List<Arg> args) : CArray(args.size()), tensors_(args.size()) {
    for (size_t i = 0; i < args.size(); ++i) {
      const Arg& from = args[i];
      sj_arg& to = data()[i] = from.arg_;
      to.name = from.name_.empty() ? nullptr : from.name_.c_str();
      if (to.kind == SJ_ARG_STRING) to.as.string = from.text_.c_str();
      if (to.kind == SJ_ARG_LIST) {
        CArgs& items =
            *lists_.emplace_back(std::make_unique<CArgs>(from.items_));
        to.as.list = {items.data(), items.size()};
      }
      if (from.view_)
        to.as.tensor = &(tensors_.data()[i] = from.view_->c_tensor());
    }
  }

 private:
  CArray<sj_tensor> tensors_;
  std::vector<std::unique_ptr<CArgs>> lists_;
};

}  // namespace detail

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
  // which
  // they are stored.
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

class Program {
 public:
  Program() : handle_(detail::Make(sj_program_destroy, sj_program_create)) {}

  Value Input(const std::string& type) {
    sj_value value = 0;
    detail::Check(sj_program_add_input(get(), type.c_str(), &value));
    return Value{value};
  }

  // The data must stay as it is until the program's plans have been created.
  Value Constant(const TensorView& tensor) {
    const sj_tensor c_tensor = tensor.c_tensor();
    sj_value value = 0;
    detail::Check(sj_program_add_constant(get(), &c_tensor, &value));
    return Value{value};
  }

  // Adds an operator that has one result.
  Value Call(const std::string& op, detail::List<Arg> args) {
    return CallMany(op, args, 1).front();
  }

  // Adds one that has several.
  std::vector<Value> CallMany(const std::string& op, detail::List<Arg> args,
                              size_t result_count) {
    detail::CArgs c_args(args);
    std::vector<sj_value> results(result_count);
    detail::Check(sj_program_add_call(get(), op.c_str(), c_args.data(),
                                      c_args.size(), results.data(),
                                      results.size()));
    std::vector<Value> values(result_count);
    std::ranges::transform(results, values.begin(),
                           [](sj_value result) { return Value{result}; });
    return values;
  }

  void Output(Value value) {
    detail::Check(sj_program_add_output(get(), static_cast<sj_value>(value)));
  }

  // As in "f32[n,3]".
  std::string TypeOf(Value value) const {
    const char* text = nullptr;
    detail::Check(sj_program_get_type(get(), static_cast<sj_value>(value),
                                      nullptr, &text));
    return text;
  }

  std::vector<std::string> Guards() const {
    std::vector<std::string> guards;
    while (const char* guard = sj_program_get_guard(get(), guards.size())) {
      guards.emplace_back(guard);
    }
    return guards;
  }

  sj_program* get() const { return handle_.get(); }

 private:
  std::shared_ptr<sj_program> handle_;
};

class Plan {
 public:
  // `options.struct_size` need not be set.
  Plan(Device device, const Program& program, sj_plan_options options = {})
      : device_(std::move(device)) {
    options.struct_size = sizeof(options);
    handle_ = detail::Make(sj_plan_destroy, sj_plan_create, device_.get(),
                           program.get(), &options);
  }

  // The kernels, guards and workspace, in words.
  std::string Describe() const {
    const char* text = nullptr;
    detail::Check(sj_plan_describe(get(), &text));
    return text;
  }

  bool has_data_dependent_size() const {
    return sj_plan_has_data_dependent_size(get()) != 0;
  }

  size_t WorkspaceBytes(detail::List<TensorView> inputs) const {
    detail::CTensors c_inputs(inputs);
    size_t bytes = 0;
    detail::Check(sj_plan_get_sizes(get(), c_inputs.data(), c_inputs.size(),
                                    &bytes, nullptr, 0));
    return bytes;
  }

  // A dim that depends on data is -1.
  std::vector<sj_type> OutputTypes(detail::List<TensorView> inputs) const {
    detail::CTensors c_inputs(inputs);
    std::vector<sj_type> types(sj_plan_get_output_count(get()));
    detail::Check(sj_plan_get_sizes(get(), c_inputs.data(), c_inputs.size(),
                                    nullptr, types.data(), types.size()));
    return types;
  }

  // Runs into the caller's outputs and workspace, with no allocation.
  void RunInto(detail::List<TensorView> inputs,
               detail::List<TensorView> outputs, void* workspace = nullptr,
               size_t workspace_bytes = 0, const Stream& stream = {}) const {
    detail::CTensors c_inputs(inputs);
    detail::COutputs c_outputs(outputs);
    sj_run_options options = Device::Options(stream);
    options.workspace = workspace;
    options.workspace_bytes = workspace_bytes;
    detail::Check(sj_plan_run(get(), c_inputs.data(), c_inputs.size(),
                              c_outputs.data(), c_outputs.size(), &options));
  }

  // Allocates the outputs and a workspace, and runs.
  std::vector<Tensor> Run(detail::List<TensorView> inputs,
                          const Stream& stream = {}) const {
    const Tensor workspace =
        device_.Allocate(kU8, {static_cast<int64_t>(WorkspaceBytes(inputs))});
    detail::CTensors c_inputs(inputs);
    const size_t count = sj_plan_get_output_count(get());
    return device_.Allocating(count, stream, [&](sj_run_options& options) {
      options.workspace = workspace.data();
      options.workspace_bytes = workspace.bytes();
      return sj_plan_run(get(), c_inputs.data(), c_inputs.size(), nullptr,
                         count, &options);
    });
  }

  sj_plan* get() const { return handle_.get(); }

 private:
  Device device_;
  std::shared_ptr<sj_plan> handle_;
};

}  // namespace shapejit
// NOLINTEND(google-explicit-constructor)

#endif  // SHAPEJIT_SHAPEJIT_HPP_
