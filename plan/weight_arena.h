#ifndef SHAPEJIT_PLAN_WEIGHT_ARENA_H_
#define SHAPEJIT_PLAN_WEIGHT_ARENA_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "plan/weight_store.h"
#include "runtime/device.h"

namespace sj {

// Device memory for one plan's weights, in blocks that are large enough for
// huge pages where the weights are not. A block lives as long as any of its
// weights, so none is much larger than it must be.
class WeightArena {
 public:
  // `sizes` has the bytes of each weight.
  WeightArena(Device& device, std::vector<size_t> sizes)
      : device_(device), sizes_(std::move(sizes)) {}

  // Room for the weight of this number. Unless it is kept, a later one gets the
  // same room.
  absl::StatusOr<Weight> Offer(size_t index);
  // `weight` is the last offer.
  void Keep(const Weight& weight);

 private:
  Device& device_;
  const std::vector<size_t> sizes_;
  std::shared_ptr<const Buffer> block_;
  size_t used_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_PLAN_WEIGHT_ARENA_H_
