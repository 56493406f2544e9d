#include "tests/gpu_devices/doubles/fake_gpu.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace fake {
namespace {

constexpr size_t kMemoryBytes = size_t{1} << 30;
constexpr std::byte kUninitialised{0xa5};

bool exited = false;

}  // namespace

const char* NameOf(Result result) {
  switch (result) {
    case kOutOfMemory:
      return "OUT_OF_MEMORY";
    case kInvalidImage:
      return "INVALID_IMAGE";
    case kNotFound:
      return "NOT_FOUND";
    case kIllegalAddress:
      return "ILLEGAL_ADDRESS";
    default:
      return "OTHER";
  }
}

Gpu& Gpu::Of(Vendor vendor) {
  static Gpu* const cuda = new Gpu(Vendor::kCuda);
  static Gpu* const hip = new Gpu(Vendor::kHip);
  return vendor == Vendor::kCuda ? *cuda : *hip;
}

Thread& Gpu::thread() {
  thread_local std::array<Thread, 2> threads;
  return threads.at(static_cast<size_t>(vendor_));
}

Context* Gpu::current() {
  if (!thread().contexts.empty()) return thread().contexts.back();
  return vendor_ == Vendor::kHip ? primary(0) : nullptr;
}

void* Gpu::HostStream(int device) {
  void* handle = nullptr;
  Object& stream = Add("stream", &handle);
  stream.context = primary(device);
  stream.hosts = true;
  return handle;
}

void Gpu::BeginCapture(void* stream) { objects_.at(stream).capture.emplace(); }

std::optional<Graph> Gpu::EndCapture(void* stream) {
  Object& object = objects_.at(stream);
  std::optional<Graph> graph = std::exchange(object.capture, std::nullopt);
  return std::exchange(object.invalidated, false) ? std::nullopt : graph;
}

void Gpu::Replay(const Graph& graph, void* stream) {
  for (Queued queued : graph) {
    for (const void* used : queued.uses) {
      if (!objects_.contains(used))
        Violation("a graph uses what has been released");
    }
    queued.serial = next_serial_++;
    queues_[stream].push_back(std::move(queued));
  }
}

std::vector<std::string> Gpu::Reset() {
  std::vector<std::string> left;
  for (const auto& [handle, object] : objects_) {
    if (!object.hosts) left.emplace_back(object.type);
  }
  for (Context& context : contexts_) {
    if (context.retains != 0) left.emplace_back("context");
    context = {context.device};
  }
  if (thread().capture_mode != kGlobalCaptureMode) left.emplace_back("mode");
  if (thread().last_error != kSuccess) left.emplace_back("last error");
  if (!thread().contexts.empty() && current() != primary(0)) {
    left.emplace_back("current context");
  }
  objects_.clear();
  functions_.clear();
  queues_.clear();
  scene_ = {};
  thread() = {};
  return left;
}

Result Gpu::Violation(const std::string& what) {
  scene_.violations.push_back(what);
  return kInvalidValue;
}

Result Gpu::Call(const char* name, Kind kind, const Work& body) {
  if (exited) _exit(kCallAfterExit);
  const std::lock_guard lock(mutex_);
  const std::string call = name;
  if (process_ == 0 && call != "Init") return Violation(call + " before Init");
  if (process_ != 0 && process_ != getpid()) {
    return Violation(call + " after fork");
  }
  if (const auto failure = scene_.fail_once.extract(call)) {
    return failure.mapped();
  }
  if (kind == Kind::kFree) return body();
  if (current() == nullptr ||
      (vendor_ == Vendor::kCuda && current()->retains == 0)) {
    return Violation(call + " with no live context");
  }
  if (kind == Kind::kUnsafe) {
    scene_.unsafe_calls.push_back(call);
    for (auto& [handle, object] : objects_) {
      if (object.capture && thread().capture_mode != kRelaxedCaptureMode) {
        object.invalidated = true;
        return Violation(call + " during a capture");
      }
    }
  }
  const Result sticky = current()->sticky_error;
  return sticky != kSuccess ? sticky : body();
}

Gpu::Object& Gpu::Add(const char* type, void** handle) {
  *handle = reinterpret_cast<void*>(next_handle_++);
  return objects_[*handle] = {
             .type = type, .context = current(), .id = next_handle_};
}

Gpu::Object* Gpu::Find(const std::string& type, void* handle) {
  const auto found = objects_.find(handle);
  if (found != objects_.end() && found->second.type == type &&
      found->second.context == current()) {
    return &found->second;
  }
  Violation("the current context has no such " + type);
  return nullptr;
}

Result Gpu::Remove(const std::string& type, void* handle) {
  const Object* object = Find(type, handle);
  if (object == nullptr) return kInvalidValue;
  if (object->hosts) return Violation("the host's " + type + " is destroyed");
  for (const auto& [stream, queue] : queues_) {
    for (const Queued& queued : queue) {
      if (std::ranges::count(queued.uses, handle) > 0) {
        return Violation(type + " is released under queued work");
      }
    }
  }
  objects_.erase(handle);
  return kSuccess;
}

Result Gpu::Enqueue(void* stream, Work work,
                    const std::vector<const void*>& addresses,
                    const void* module) {
  Queued queued = {std::move(work), {}, next_serial_++};
  if (module != nullptr) queued.uses.push_back(module);
  for (const void* address : addresses) {
    const Object* memory = MemoryAt(address, 0);
    if (memory != nullptr) queued.uses.push_back(memory->memory.data());
  }
  Object* object = stream == nullptr ? nullptr : Find("stream", stream);
  if (stream != nullptr && object == nullptr) return kInvalidValue;
  if (object != nullptr && object->capture) {
    object->capture->push_back(std::move(queued));
  } else {
    queues_[QueueOf(stream)].push_back(std::move(queued));
  }
  return kSuccess;
}

Result Gpu::Drain(Place place) {
  if (scene_.stuck) return Violation("a wait that would never end");
  Result& error = current()->sticky_error;
  std::deque<Queued>& queue = queues_[place.queue];
  while (!queue.empty() && queue.front().serial <= place.serial) {
    const Work work = std::move(queue.front().work);
    queue.pop_front();
    if (error == kSuccess) error = work();
  }
  return error;
}

const Gpu::Object* Gpu::MemoryAt(const void* data, size_t bytes) {
  auto after = objects_.upper_bound(data);
  if (after == objects_.begin()) return nullptr;
  const auto& [start, object] = *--after;
  const size_t offset =
      reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(start);
  if (offset >= object.memory.size()) return nullptr;
  if (bytes > object.memory.size() - offset) Violation("an overrun");
  return &object;
}

Result Gpu::Init() {
  return Call(__func__, Kind::kFree, [&] {
    if (process_ == 0) std::atexit([] { exited = true; });
    process_ = getpid();
    return scene_.device_count == 0 ? kNoDevice : kSuccess;
  });
}

Result Gpu::Allocate(size_t bytes, void** data) {
  return Call(__func__, Kind::kUnsafe, [&] {
    if (bytes == 0) return Violation("an allocation of nothing");
    if (bytes > kMemoryBytes) return kOutOfMemory;
    std::vector<std::byte> memory(bytes, kUninitialised);
    *data = memory.data();
    objects_[*data] = {"memory", current(), false, std::move(memory)};
    return kSuccess;
  });
}

Result Gpu::Free(void* data) {
  return Call(__func__, Kind::kUnsafe, [&] { return Remove("memory", data); });
}

Result Gpu::LoadModule(const void* image, void** module) {
  return Call(__func__, Kind::kUnsafe, [&] {
    KernelTable kernels =
        ReadImage(image, vendor_ == Vendor::kCuda ? EM_CUDA : EM_AMDGPU);
    if (kernels.empty() || CudaReleaseOf(image) > scene_.driver_version / 1000)
      return kInvalidImage;
    Add("module", module).kernels = std::move(kernels);
    return kSuccess;
  });
}

// This is where a driver that loads lazily loads the function.
Result Gpu::FindFunction(void* module, const char* name, void** function) {
  return Call(__func__, Kind::kUnsafe, [&] {
    const Object* object = Find("module", module);
    if (object == nullptr || !object->kernels.contains(name)) return kNotFound;
    *function = reinterpret_cast<void*>(next_handle_++);
    functions_[*function] = {module, name};
    return kSuccess;
  });
}

Result Gpu::UnloadModule(void* module) {
  return Call(__func__, Kind::kUnsafe,
              [&] { return Remove("module", module); });
}

Result Gpu::CreateStream(bool blocking, void** stream) {
  return Call(__func__, Kind::kOrdered, [&] {
    if (blocking) return Violation("a stream that holds up the null stream");
    Add("stream", stream);
    return kSuccess;
  });
}

Result Gpu::DestroyStream(void* stream) {
  return Call(__func__, Kind::kOrdered,
              [&] { return Remove("stream", stream); });
}

Result Gpu::ContextOf(void* stream, Context** context) {
  return Call(__func__, Kind::kOrdered, [&] {
    *context = stream == nullptr ? current() : objects_.at(stream).context;
    return kSuccess;
  });
}

Result Gpu::IdOf(void* stream, Id* id) {
  return Call(__func__, Kind::kOrdered, [&] {
    const Object* object = Find("stream", stream);
    if (object == nullptr) return kInvalidValue;
    if (object->capture) return Violation("a stream's id during its capture");
    *id = object->id;
    return kSuccess;
  });
}

Result Gpu::IsCapturing(void* stream, bool* capturing) {
  return Call(__func__, Kind::kOrdered, [&] {
    const Object* object = stream == nullptr ? nullptr : Find("stream", stream);
    *capturing = object != nullptr && object->capture;
    return kSuccess;
  });
}

Result Gpu::Synchronize(void* stream, bool wait) {
  return Call(__func__, Kind::kUnsafe, [&] {
    Object* object = stream == nullptr ? nullptr : Find("stream", stream);
    if (object != nullptr && object->capture) {
      object->invalidated = true;
      return Violation("a wait for a stream that is being captured");
    }
    return scene_.stuck && !wait ? kNotReady : Drain({QueueOf(stream)});
  });
}

Result Gpu::Copy(void* stream, void* to, const void* from, size_t bytes) {
  return Call(__func__, Kind::kOrdered, [&] {
    if (MemoryAt(to, bytes) == nullptr && MemoryAt(from, bytes) == nullptr) {
      return Violation("a copy that touches no device memory");
    }
    return Enqueue(stream,
                   [=] {
                     std::memcpy(to, from, bytes);
                     return kSuccess;
                   },
                   {to, from});
  });
}

Result Gpu::Fill(void* stream, void* to, int byte, size_t bytes) {
  return Call(__func__, Kind::kOrdered, [&] {
    if (MemoryAt(to, bytes) == nullptr) return Violation("a fill of the host");
    return Enqueue(stream,
                   [=] {
                     std::memset(to, byte, bytes);
                     return kSuccess;
                   },
                   {to});
  });
}

Result Gpu::LaunchKernel(void* stream, void* function, uint32_t blocks,
                         uint32_t threads, uint32_t shared_bytes,
                         const void* args, size_t bytes) {
  return Call(__func__, Kind::kOrdered, [&] {
    const auto& [module, name] = functions_.at(function);
    const Object* object = Find("module", module);
    if (object == nullptr) return kInvalidValue;
    if (blocks == 0 || blocks > kMaxGrid || threads == 0 || threads > 1024 ||
        shared_bytes > 48 << 10 ||
        (vendor_ == Vendor::kHip && uint64_t{blocks} * threads > UINT32_MAX)) {
      return Violation(name + " has a grid outside the limits");
    }
    const size_t expected = object->kernels.at(name);
    if (bytes > 4096 || (expected != 0 && bytes != expected)) {
      return Violation(name + " has arguments of the wrong size");
    }
    const auto* first = static_cast<const std::byte*>(args);
    const Launch launch = {
        name, blocks, threads, shared_bytes, {first, first + bytes}, stream};
    scene_.launches.push_back(launch);
    // Any word of the arguments may be an address.
    std::vector<const void*> words(bytes / sizeof(void*));
    std::memcpy(static_cast<void*>(words.data()), args,
                words.size() * sizeof(void*));
    const auto run = [this, launch] {
      return scene_.run_kernel ? scene_.run_kernel(launch) : kSuccess;
    };
    return Enqueue(stream, run, words, module);
  });
}

Result Gpu::CreateEvent(void** event) {
  return Call(__func__, Kind::kOrdered, [&] {
    Add("event", event);
    return kSuccess;
  });
}

Result Gpu::DestroyEvent(void* event) {
  return Call(__func__, Kind::kOrdered, [&] { return Remove("event", event); });
}

Result Gpu::Record(void* stream, void* event) {
  return Call(__func__, Kind::kOrdered, [&] {
    Object* object = Find("event", event);
    if (object == nullptr) return kInvalidValue;
    scene_.event_streams.push_back(stream);
    object->recorded = {QueueOf(stream), next_serial_};
    return Enqueue(stream, [] { return kSuccess; });
  });
}

Result Gpu::Wait(void* stream, void* event) {
  return Call(__func__, Kind::kOrdered, [&] {
    const Object* object = Find("event", event);
    if (object == nullptr) return kInvalidValue;
    scene_.event_streams.push_back(stream);
    return Enqueue(stream,
                   [this, place = object->recorded] { return Drain(place); });
  });
}

}  // namespace fake
