// One of a call's results, from its allocation until the caller has it.

#ifndef SHAPEJIT_PYTHON_CORE_RESULT_H_
#define SHAPEJIT_PYTHON_CORE_RESULT_H_

#include <cstddef>
#include <memory>

#include "python/core/array.h"
#include "python/core/device.h"

namespace sj::python {

class Result {
 public:
  // For an array that the caller gave as `out`.
  void Set(nb::handle array) { object_ = nb::borrow(array); }
  bool Is(nb::handle array) const { return object_.is(array); }

  static bool CanAllocateWithoutGil(const Framework& framework,
                                    const sj_tensor& wanted) {
    return framework.host_allocator
               ? wanted.device.type == SJ_HOST
               : framework.exchange != nullptr && framework.empty.is_none();
  }

  // These return the first element. Without memory, one returns null and the
  // other raises.
  void* AllocateWithoutGil(const Framework& framework, const sj_tensor& wanted);
  void* Allocate(const Framework& framework,
                 const std::shared_ptr<Device>& device, const sj_tensor& wanted,
                 size_t bytes);

  // The result as an array of the framework's.
  nb::object Take(const Framework& framework);

 private:
  void* AllocateOnDevice(const std::shared_ptr<Device>& device,
                         const sj_tensor& wanted, size_t bytes);

  // One of these three holds the memory.
  nb::object object_;
  dlpack::OwnedManaged managed_;
  TorchAllocator::Tensor tensor_ = {nullptr, nullptr};
  bool needs_adopting_ = false;
};

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_RESULT_H_
