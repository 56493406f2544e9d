// The process's runtime, and its devices.

#ifndef SHAPEJIT_PYTHON_CORE_DEVICE_H_
#define SHAPEJIT_PYTHON_CORE_DEVICE_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "python/core/errors.h"
#include "python/core/owned.h"

namespace sj::python {

using OwnedStream = Owned<sj_stream, sj_stream_destroy>;

inline bool IsSamePlace(sj_location a, sj_location b) {
  return a.type == b.type && a.index == b.index;
}

class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(sj_runtime* runtime, std::string name);

  sj_device* get() const { return handle_.get(); }
  const std::string& name() const { return name_; }
  sj_location location() const { return location_; }
  bool is_gpu() const { return location_.type != SJ_HOST; }
  bool is_simulated() const { return name_.starts_with("sim"); }
  // Whether later calls get a device of a new runtime.
  bool is_replaced() const { return is_replaced_; }
  void MarkReplaced() { is_replaced_ = true; }

  // Stands for a framework's stream, for as long as the device lives.
  sj_stream* Wrap(void* native);
  // Makes `later` wait for the work that is now on `earlier`.
  void Order(sj_stream* earlier, sj_stream* later) const;
  // Waits for all such streams, and raises the first error among them.
  void Synchronize();

  // For a device that a graph has been captured on. Nothing says when the graph
  // ends, so its kernels and fault records are kept for good.
  void KeepForGraphs();

 private:
  void SynchronizeOwnStreams();

  std::string name_;
  Owned<sj_device, sj_device_destroy> handle_;
  sj_location location_;
  bool is_replaced_ = false;
  std::map<void*, OwnedStream> streams_;
};

// The runtime is made at the first use of a device.
std::shared_ptr<Device> GetDevice(std::string_view name);
// `name` is a string, or an object that prints as one, such as a torch.device.
std::shared_ptr<Device> GetDevice(nb::handle name);
std::shared_ptr<Device> GetDevice(sj_location location);

// Later calls get a new runtime if these change its options.
void SetNumThreads(int count);
// The same, but unless `openmp` is 0, they are those that openmp.h says.
void BorrowThreads(int count, uintptr_t openmp);
void SetDeterministic(bool deterministic);

// For the end of the process, which does not destroy the runtime.
void FinishUploads();

// Totals over all runtimes so far.
sj_stats Stats();

}  // namespace sj::python

#endif  // SHAPEJIT_PYTHON_CORE_DEVICE_H_
