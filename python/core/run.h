// What an eager call and a run of a plan have in common: arrays, the device and
// its stream, and results.

#ifndef SHAPEJIT_PYTHON_CORE_RUN_H_
#define SHAPEJIT_PYTHON_CORE_RUN_H_

#include <array>
#include <cstddef>
#include <exception>
#include <forward_list>
#include <memory>
#include <memory_resource>
#include <vector>

#include "python/core/array.h"
#include "python/core/device.h"
#include "python/core/gil.h"
#include "python/core/result.h"
#include "python/core/screen.h"

namespace sj::python {

// The steps come in the order in which they are declared.
class Run {
 public:
  Run(const char* function, size_t result_count);

  // Memory that lasts as long as the run, and is on the stack at first.
  std::pmr::memory_resource* arena() { return &arena_; }

  // Null if `object` is not an array.
  const sj_tensor* AddInput(nb::handle object, const char* parameter);

  // `out` is None, an array, or a tuple that has an array or None for each
  // result.
  void SetOutputs(nb::handle out);
  // Makes a result the memory of an input.
  void SetState(size_t index, nb::handle input, const char* parameter);

  // If `name` is None, the device is where the first array is.
  const std::shared_ptr<Device>& ChooseDevice(nb::handle name);

  // Whether a graph captures the run. It is known from Execute on.
  bool is_captured() const { return is_captured_; }

  bool AllContiguous() const;
  void ProvideWorkspace(size_t bytes);
  void SetProfile(sj_profile* profile) { options_.profile = profile; }

  // Calls launch(outputs, options) without the GIL. Returns the one result, or
  // a tuple of them.
  template <typename Launch>
  nb::object Execute(Launch launch, bool as_tuple) {
    ChooseStream();
    thread_ = PyEval_SaveThread();
    sj_error* error = launch(outputs_.data(), &options_);
    if (error == nullptr && waits_) {
      error = sj_device_synchronize(device_->get(), options_.stream, -1);
    }
    TakeGil(thread_);
    return Finish(error, as_tuple);
  }

 private:
  const Array* View(nb::handle object, const char* parameter);
  const Array& Screened(nb::handle object, const Framework& framework,
                        Role role);
  void SetOutput(size_t index, nb::handle object,
                 const char* parameter = "out");
  void ChooseStream();
  // The framework's current stream on the GPU.
  sj_stream* StreamOf(const Framework& framework);

  // Called without the GIL.
  void* Allocate(const sj_tensor& wanted, size_t bytes,
                 Result& result) noexcept;
  void* AllocateScratch(size_t bytes) noexcept;

  nb::object Finish(sj_error* error, bool as_tuple);

  const char* function_;
  std::array<std::byte, 4096> stack_;
  std::pmr::monotonic_buffer_resource arena_{stack_.data(), stack_.size()};
  std::pmr::forward_list<Array> arrays_{&arena_};
  std::pmr::vector<sj_tensor> outputs_;
  std::pmr::vector<Result> results_;
  std::pmr::forward_list<Result> scratch_{&arena_};
  // The screen that was last asked whether the call is suspect, and its answer.
  const Screen* screen_ = nullptr;
  bool is_suspect_ = false;
  // Those of the first array.
  const Framework* framework_ = nullptr;
  sj_location location_ = {SJ_HOST, 0};
  // Of the other arrays on a GPU, and their streams where those differ.
  std::pmr::vector<const Framework*> other_frameworks_{&arena_};
  std::pmr::vector<sj_stream*> other_streams_{&arena_};

  std::shared_ptr<Device> device_;
  OwnedStream own_stream_;
  bool waits_ = false;
  bool is_captured_ = false;
  sj_run_options options_;
  PyThreadState* thread_ = nullptr;
  std::exception_ptr allocation_failure_;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_RUN_H_
