#include <chrono>
#include <optional>

#include "api/handles.h"

namespace sj {

absl::StatusOr<Stream*> StreamOn(const sj_device& device,
                                 const sj_stream* stream) {
  if (stream == nullptr) return &device.device->default_stream();
  if (stream->owner.device == device.device) return stream->stream.get();
  return Error(kValueError, "the stream belongs to another device or runtime");
}

}  // namespace sj

sj_error* sj_device_open(sj_runtime* runtime, const char* name,
                         sj_device** device) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(runtime);
    SJ_REQUIRE_POINTER(name);
    SJ_REQUIRE_POINTER(device);
    SJ_ASSIGN_OR_RETURN(sj::Device* const opened,
                        runtime->runtime->GetDevice(name));
    *device = new sj_device{runtime->runtime, opened};
    return absl::OkStatus();
  });
}

void sj_device_destroy(sj_device* device) { sj::Destroy(device); }

sj_location sj_device_get_location(const sj_device* device) {
  if (device == nullptr) return {};
  const sj::Location location = device->device->info().location;
  return {location.type, location.index};
}

sj_error* sj_device_allocate(sj_device* device, size_t bytes, void** data) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(data);
    SJ_ASSIGN_OR_RETURN(sj::Buffer buffer, device->device->Allocate(bytes));
    *data = buffer.Release();
    return absl::OkStatus();
  });
}

void sj_device_free(sj_device* device, void* data) {
  if (device != nullptr && data != nullptr) device->device->Free(data);
}

sj_error* sj_device_copy(sj_device* device, sj_stream* stream, void* to,
                         const void* from, size_t bytes) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_ASSIGN_OR_RETURN(sj::Stream* const queue, sj::StreamOn(*device, stream));
    if (bytes == 0) return absl::OkStatus();
    SJ_REQUIRE_POINTER(to);
    SJ_REQUIRE_POINTER(from);
    return queue->Copy(to, from, bytes);
  });
}

sj_error* sj_device_synchronize(sj_device* device, sj_stream* stream,
                                double timeout_seconds) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_ASSIGN_OR_RETURN(sj::Stream* const queue, sj::StreamOn(*device, stream));
    // Longer waits than this would overflow a clock, and are as good as none.
    constexpr double kMaxSeconds = 1e9;
    std::optional<std::chrono::nanoseconds> timeout;
    if (timeout_seconds >= 0 && timeout_seconds < kMaxSeconds) {
      timeout.emplace(static_cast<int64_t>(timeout_seconds * 1e9));
    }
    return sj::WaitFor(*queue, timeout);
  });
}

sj_error* sj_stream_create(sj_device* device, sj_stream** stream) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(stream);
    SJ_ASSIGN_OR_RETURN(auto created, device->device->CreateStream());
    *stream = new sj_stream{*device, std::move(created)};
    return absl::OkStatus();
  });
}

sj_error* sj_stream_wrap(sj_device* device, void* native, sj_stream** stream) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(stream);
    SJ_ASSIGN_OR_RETURN(auto wrapped, device->device->WrapStream(native));
    *stream = new sj_stream{*device, std::move(wrapped)};
    return absl::OkStatus();
  });
}

void sj_stream_destroy(sj_stream* stream) { sj::Destroy(stream); }

int32_t sj_stream_is_capturing(const sj_stream* stream) {
  return stream != nullptr && stream->stream->IsCapturing() ? 1 : 0;
}

sj_error* sj_event_create(sj_device* device, sj_event** event) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(device);
    SJ_REQUIRE_POINTER(event);
    SJ_ASSIGN_OR_RETURN(auto created, device->device->CreateEvent());
    *event = new sj_event{*device, std::move(created)};
    return absl::OkStatus();
  });
}

void sj_event_destroy(sj_event* event) { sj::Destroy(event); }

sj_error* sj_event_record(sj_event* event, sj_stream* stream) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(event);
    SJ_ASSIGN_OR_RETURN(sj::Stream* const queue,
                        sj::StreamOn(event->owner, stream));
    return queue->Record(*event->event);
  });
}

sj_error* sj_event_wait(sj_event* event, sj_stream* stream) {
  return sj::Guarded([&] {
    SJ_REQUIRE_POINTER(event);
    SJ_ASSIGN_OR_RETURN(sj::Stream* const queue,
                        sj::StreamOn(event->owner, stream));
    return queue->Wait(*event->event);
  });
}
