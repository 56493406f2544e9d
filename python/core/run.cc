#include "python/core/run.h"

#include <algorithm>
#include <new>

#include "python/core/tuple.h"
#include "python/core/warnings.h"

namespace sj::python {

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
               .allocate_context = this,
               .keep_layout = 1} {}

const Array* Run::View(nb::handle object, const char* parameter) {
  const Framework* const framework = FrameworkOf(object.type());
  if (framework == nullptr) return nullptr;
  const Array& array = Screened(object, *framework, {function_, parameter});
  if (framework_ == nullptr) {
    framework_ = framework;
    location_ = array.tensor().device;
  } else if (framework != framework_ && array.tensor().device.type != SJ_HOST &&
             std::ranges::count(other_frameworks_, framework) == 0) {
    other_frameworks_.push_back(framework);
  }
  return &array;
}

const Array& Run::Screened(nb::handle object, const Framework& framework,
                           Role role) {
  if (!framework.screen) return arrays_.emplace_front(object, framework, role);
  const Screen& screen = *framework.screen;
  if (&screen != screen_) {
    is_suspect_ = screen.IsSuspect();
    screen_ = &screen;
  }
  if (is_suspect_) screen.Check(object, role);
  try {
    arrays_.emplace_front(object, framework, role);
  } catch (const nb::python_error&) {
    screen.Check(object, role);  // It may know a better reason.
    throw;
  }
  screen.Glance(object, arrays_.front().tensor(), role);
  return arrays_.front();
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

void Run::SetState(size_t index, nb::handle input, const char* parameter) {
  if (outputs_[index].ndim != SJ_ALLOCATE && !results_[index].Is(input)) {
    Role{function_, "out"}.Refuse(
        SJ_ERROR_VALUE, "must have None for result " + std::to_string(index) +
                            ", which is the memory of " + parameter);
  }
  SetOutput(index, input, parameter);
}

void Run::SetOutput(size_t index, nb::handle object, const char* parameter) {
  if (object.is_none()) return;
  const Role role = {function_, parameter};
  // For a call in place, a second view would only take time.
  const auto input = std::ranges::find_if(
      arrays_, [&](const Array& viewed) { return viewed.IsOf(object); });
  const Array* const array =
      input != arrays_.end() ? &*input : View(object, role.parameter);
  if (array == nullptr) {
    role.Refuse(SJ_ERROR_TYPE, "must be an array, not " + TypeName(object));
  }
  const Framework& framework = *FrameworkOf(object.type());
  if (!array->IsWritable(framework))
    role.Refuse(SJ_ERROR_VALUE, "is read-only");
  if (!framework.will_write.is_none())
    framework.will_write(nb::make_tuple(object));
  outputs_[index] = array->tensor();
  results_[index].Set(object);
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
  thread_ = PyEval_SaveThread();
  options_.workspace = AllocateScratch(bytes);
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
  options_.stream = StreamOf(*framework_);
  is_captured_ = sj_stream_is_capturing(options_.stream) != 0;
  if (is_captured_) device_->KeepForGraphs();
  // A framework's pool is quick, and serves graphs too.
  if (framework_->exchange != nullptr || !framework_->empty.is_none()) {
    options_.allocate_scratch = [](void* run, size_t bytes) {
      return static_cast<Run*>(run)->AllocateScratch(bytes);
    };
  }
  for (const Framework* other : other_frameworks_) {
    sj_stream* const stream = StreamOf(*other);
    if (stream == options_.stream) continue;
    if (is_captured_ || sj_stream_is_capturing(stream) != 0) {
      Role{function_, "the arrays"}.Refuse(
          SJ_ERROR_VALUE,
          "are of libraries with different streams, and so the call cannot be "
          "captured in a graph");
    }
    device_->Order(stream, options_.stream);
    other_streams_.push_back(stream);
  }
}

sj_stream* Run::StreamOf(const Framework& framework) {
  const sj_location where = device_->location();
  void* native = nullptr;
  if (const dlpack::Exchange* exchange = framework.exchange) {
    if (exchange->current_stream(where.type, where.index, &native) != 0) {
      throw nb::python_error();
    }
  } else if (const nb::object stream =
                 framework.adapter.attr("stream")(where.index);
             stream.is_none()) {
    // Its arrays were exported for the default stream, but it may go on in any
    // other.
    waits_ = true;
  } else {
    native = reinterpret_cast<void*>(nb::cast<uintptr_t>(stream));
  }
  return device_->Wrap(native);
}

void* Run::AllocateScratch(size_t bytes) noexcept {
  const auto size = static_cast<int64_t>(bytes);
  const sj_tensor wanted = {.device = device_->location(),
                            .ndim = 1,
                            .dtype = {SJ_UINT, 8, 1},
                            .shape = &size};
  try {
    return Allocate(wanted, bytes, scratch_.emplace_front());
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void* Run::Allocate(const sj_tensor& wanted, size_t bytes,
                    Result& result) noexcept {
  if (Result::CanAllocateWithoutGil(*framework_, wanted)) {
    return result.AllocateWithoutGil(*framework_, wanted);
  }
  void* data = nullptr;
  TakeGil(thread_);
  try {
    data = result.Allocate(*framework_, device_, wanted, bytes);
  } catch (...) {
    allocation_failure_ = std::current_exception();
  }
  PyEval_SaveThread();
  return data;
}

nb::object Run::Finish(sj_error* error, bool as_tuple) {
  Owned<sj_error, sj_error_destroy> owned(error);
  // The other libraries may next read a result, or reuse an input's memory. A
  // run that fails may have queued work too.
  for (sj_stream* stream : other_streams_)
    device_->Order(options_.stream, stream);
  if (allocation_failure_) std::rethrow_exception(allocation_failure_);
  CheckAfterWarnings(owned.release());
  if (!as_tuple) return results_.front().Take(*framework_);
  nb::list all;
  for (Result& result : results_) all.append(result.Take(*framework_));
  return nb::tuple(all);
}

}  // namespace sj::python
