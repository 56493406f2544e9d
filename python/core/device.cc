#include "python/core/device.h"

#include <set>
#include <utility>

#include "python/core/gil.h"
#include "python/core/openmp.h"
#include "python/core/warnings.h"

namespace sj::python {
namespace {

struct Runtime {
  sj_runtime_options options = {.struct_size = sizeof(sj_runtime_options)};
  Owned<sj_runtime, sj_runtime_destroy> handle;
  std::map<std::string, std::shared_ptr<Device>, std::less<>> devices;
  std::shared_ptr<Device> cpu;  // One of those, if it has been looked up.
  std::set<std::shared_ptr<Device>> kept_for_graphs;
  sj_stats earlier_stats = {};
};

Runtime& TheRuntime() {
  // Never destroyed, since daemon threads may outlast static destructors.
  static auto* const kRuntime = new Runtime;
  return *kRuntime;
}

void Restart(sj_runtime_options options) {
  Runtime& runtime = TheRuntime();
  CollectWarnings(options);
  sj_runtime* created = nullptr;
  Check(sj_runtime_create(&options, &created));
  runtime.earlier_stats = Stats();
  runtime.handle.reset(created);
  runtime.options = options;
  runtime.cpu = nullptr;
  for (const auto& [name, device] : runtime.devices) device->MarkReplaced();
  // Bad data that a GPU has yet to report would otherwise be forgotten.
  for (const auto& [name, device] : std::exchange(runtime.devices, {})) {
    device->Synchronize();
  }
}

}  // namespace

Device::Device(sj_runtime* runtime, std::string name) : name_(std::move(name)) {
  sj_device* opened = nullptr;
  Check(sj_device_open(runtime, name_.c_str(), &opened));
  handle_.reset(opened);
  location_ = sj_device_get_location(opened);
}

sj_stream* Device::Wrap(void* native) {
  if (!streams_.contains(native)) {
    sj_stream* wrapped = nullptr;
    Check(sj_stream_wrap(get(), native, &wrapped));
    streams_[native].reset(wrapped);
  }
  return streams_[native].get();
}

void Device::Order(sj_stream* earlier, sj_stream* later) const {
  sj_event* event = nullptr;
  Check(sj_event_create(get(), &event));
  const Owned<sj_event, sj_event_destroy> owned(event);
  Check(sj_event_record(event, earlier));
  Check(sj_event_wait(event, later));
}

void Device::KeepForGraphs() {
  TheRuntime().kept_for_graphs.insert(shared_from_this());
}

void Device::Synchronize() {
  SynchronizeOwnStreams();
  // A graph reports to the device that it was captured on.
  for (const std::shared_ptr<Device>& kept : TheRuntime().kept_for_graphs) {
    if (kept.get() != this && IsSamePlace(kept->location_, location_)) {
      kept->SynchronizeOwnStreams();
    }
  }
}

void Device::SynchronizeOwnStreams() {
  // Other threads may add streams during a wait, which leaves iterators valid.
  for (const auto& entry : streams_) {
    sj_stream* const stream = entry.second.get();
    CheckAfterWarnings(
        WithoutGil([&] { return sj_device_synchronize(get(), stream, -1); }));
  }
}

[[gnu::noinline]] std::shared_ptr<Device> GetDevice(std::string_view name) {
  Runtime& runtime = TheRuntime();
  const auto found = runtime.devices.find(name);
  if (found != runtime.devices.end()) return found->second;
  if (name.find('\0') != std::string_view::npos) {
    Raise(SJ_ERROR_VALUE, "the name of a device holds a null character");
  }
  if (runtime.handle == nullptr) Restart(runtime.options);
  auto device =
      std::make_shared<Device>(runtime.handle.get(), std::string(name));
  // The names of one GPU share its streams.
  for (const auto& [other_name, other] : runtime.devices) {
    if (other->is_gpu() && IsSamePlace(other->location(), device->location())) {
      device = other;
    }
  }
  return runtime.devices[std::string(name)] = device;
}

std::shared_ptr<Device> GetDevice(nb::handle name) {
  const nb::str text(name);
  Py_ssize_t size = 0;
  const char* const data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return GetDevice(std::string_view(data, size));
}

std::shared_ptr<Device> GetDevice(sj_location location) {
  std::shared_ptr<Device>& cpu = TheRuntime().cpu;
  switch (location.type) {
    case SJ_HOST:
      if (cpu == nullptr) cpu = GetDevice(std::string_view("cpu"));
      return cpu;
    case SJ_CUDA:
      return GetDevice("cuda:" + std::to_string(location.index));
    case SJ_HIP:
      return GetDevice("hip:" + std::to_string(location.index));
    default:
      Raise(SJ_ERROR_DEVICE, "an array has DLPack's device type " +
                                 std::to_string(location.type) +
                                 ", which is not the host, CUDA or HIP");
  }
}

void SetNumThreads(int count) { BorrowThreads(count, 0); }

void BorrowThreads(int count, uintptr_t openmp) {
  if (count < 1) {
    Raise(SJ_ERROR_VALUE, "the number of threads (" + std::to_string(count) +
                              ") must be at least 1");
  }
  const sj_runtime_options& old = TheRuntime().options;
  sj_runtime_options options = old;
  options.num_threads = count;
  options.parallel_for = nullptr;
  if (openmp != 0) BorrowOpenMpThreads(openmp, options);
  if (old.num_threads != count || old.parallel_for != options.parallel_for)
    Restart(options);
  IssueWarnings();
}

void SetDeterministic(bool deterministic) {
  sj_runtime_options options = TheRuntime().options;
  const int64_t value = deterministic ? 1 : 0;
  if (std::exchange(options.deterministic, value) != value) Restart(options);
  IssueWarnings();
}

void FinishUploads() {
  sj_runtime* const runtime = TheRuntime().handle.get();
  if (runtime != nullptr)
    CheckAfterWarnings(sj_runtime_finish_uploads(runtime));
}

sj_stats Stats() {
  const Runtime& runtime = TheRuntime();
  sj_stats stats = {.struct_size = sizeof(sj_stats)};
  if (runtime.handle != nullptr) {
    Check(sj_runtime_get_stats(runtime.handle.get(), &stats));
  }
  stats.compiles += runtime.earlier_stats.compiles;
  stats.disk_hits += runtime.earlier_stats.disk_hits;
  stats.memory_hits += runtime.earlier_stats.memory_hits;
  stats.bundle_hits += runtime.earlier_stats.bundle_hits;
  stats.remote_hits += runtime.earlier_stats.remote_hits;
  stats.compile_seconds += runtime.earlier_stats.compile_seconds;
  return stats;
}

}  // namespace sj::python
