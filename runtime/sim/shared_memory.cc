#include "runtime/sim/shared_memory.h"

#include <cstring>

namespace sj::sim {
namespace {

constexpr size_t kMaxSharedBytes = 48 << 10;
constexpr size_t kSharedGuardBytes = 16 << 10;

}  // namespace

void* SharedMemory::Object(const void* key, size_t bytes) {
  for (const Placed& object : objects_) {
    if (object.key == key) return reinterpret_cast<void*>(object.range.begin);
  }
  const size_t offset = used_bytes_ + (objects_.size() + 1) * kSharedGuardBytes;
  used_bytes_ += bytes;
  if (used_bytes_ > kMaxSharedBytes || offset + bytes > kArenaBytes) {
    return nullptr;
  }
  void* const data = std::memset(arena_ + offset, kPoison, bytes);
  const auto begin = reinterpret_cast<uintptr_t>(data);
  objects_.push_back(
      {key, {begin, begin + bytes}, std::vector<History>(bytes)});
  return data;
}

absl::Status SharedMemory::Touch(uintptr_t address, size_t bytes,
                                 kernel::Access access, int thread) {
  for (Placed& object : objects_) {
    if (!object.range.Holds(address, bytes)) continue;
    const size_t offset = address - object.range.begin;
    if (access != kernel::Access::kStore && !object.histories[offset].written) {
      return Error(kDeviceError, "shared memory at offset ", offset,
                   " that nothing has written; is a barrier missing?");
    }
    for (size_t i = offset; i < offset + bytes; ++i) {
      if (!Record(object.histories[i], access, thread)) {
        return Error(kDeviceError, "shared memory at offset ", offset,
                     " in a race with another thread; is a barrier missing?");
      }
    }
    return absl::OkStatus();
  }
  return Error(kDeviceError, "shared memory out of bounds");
}

bool SharedMemory::Record(History& history, kernel::Access access,
                          int thread) const {
  using enum kernel::Access;
  if (history.barriers != barriers_) {
    history = {.barriers = barriers_, .written = history.written};
  }
  for (const kernel::Access earlier : {kLoad, kStore, kAtomic}) {
    const int other = history.threads[static_cast<size_t>(earlier)];
    const bool commute = earlier == access && access != kStore;
    if (other != kNobody && other != thread && !commute) return false;
  }
  int16_t& last = history.threads[static_cast<size_t>(access)];
  last = last == kNobody || last == thread ? thread : kSeveral;
  history.written |= access == kStore;
  return true;
}

}  // namespace sj::sim
