#include "integrations/onnxruntime/termination.h"

#include <atomic>
#include <cstddef>
#include <optional>

namespace shapejit::ort {
namespace {

std::atomic_ref<uint8_t> ByteAt(const void* object, size_t offset) {
  return std::atomic_ref(
      const_cast<uint8_t*>(static_cast<const uint8_t*>(object))[offset]);
}

// The API can set the flag but not read it. So this finds the byte that follows
// it, in options of its own. The search stops at the flag, and so stays within
// the object.
std::optional<size_t> FindFlag() {
  // The flag follows two log levels and a tag, and this is less than a string
  // and a map.
  constexpr size_t kMaxOffset = 64;
  Ort::RunOptions options;
  const OrtRunOptions* const object = options;
  for (size_t offset = 0; offset < kMaxOffset; ++offset) {
    options.SetTerminate();
    const uint8_t set = ByteAt(object, offset);
    options.UnsetTerminate();
    if (set == 1 && ByteAt(object, offset) == 0) return offset;
  }
  return std::nullopt;
}

const void*& CurrentFlag() {
  thread_local const void* flag = nullptr;
  return flag;
}

}  // namespace

void SetRunOptions(const OrtRunOptions* options) {
  static const std::optional<size_t> offset = FindFlag();
  CurrentFlag() = options != nullptr && offset
                      ? reinterpret_cast<const uint8_t*>(options) + *offset
                      : nullptr;
}

void* TerminateFlag() { return const_cast<void*>(CurrentFlag()); }

int32_t IsTerminated(void* flag) {
  return ByteAt(flag, 0).load(std::memory_order_relaxed);
}

}  // namespace shapejit::ort
