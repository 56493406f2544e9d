#ifndef SHAPEJIT_PLAN_WEIGHT_STORE_H_
#define SHAPEJIT_PLAN_WEIGHT_STORE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/strings/string_view.h"
#include "base/per_process.h"
#include "base/status.h"
#include "runtime/device.h"

namespace sj {

// A constant's bytes on a device, in the form that kernels read.
struct Weight {
  Device* device;
  std::shared_ptr<const Buffer> block;  // Which small weights share.
  std::byte* data;
  size_t bytes;
};

// The weights that a runtime's plans hold, so that equal ones are held once.
// They are compared byte for byte: an address says nothing, since a caller may
// change what is there. Thread-safe.
class WeightStore {
 public:
  // A weight with this content on the device, or null. `hash` is equal for
  // equal contents.
  absl::StatusOr<std::shared_ptr<const Weight>> Find(absl::string_view content,
                                                     uint64_t hash,
                                                     const Device& device);
  // The store does not keep it alive.
  void Add(const std::shared_ptr<const Weight>& weight, uint64_t hash);

 private:
  struct State {
    std::mutex mutex;
    std::multimap<uint64_t, std::weak_ptr<const Weight>> weights;
    size_t next_sweep = 0;  // A count of entries.
  };

  PerProcess<State> state_;
};

// The bytes in host memory: the weight's own, or else a copy in `room`.
absl::StatusOr<absl::string_view> ReadOnHost(const Weight& weight,
                                             std::string& room);

}  // namespace sj

#endif  // SHAPEJIT_PLAN_WEIGHT_STORE_H_
