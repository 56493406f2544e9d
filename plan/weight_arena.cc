#include "plan/weight_arena.h"

#include <algorithm>

namespace sj {
namespace {

constexpr size_t kBlockBytes = size_t{16} << 20;

size_t Padded(size_t bytes) { return bytes + -bytes % kAlignment; }

}  // namespace

absl::StatusOr<Weight> WeightArena::Offer(size_t index) {
  const size_t bytes = sizes_[index];
  // A block that was made for a large weight is not for a small one to keep.
  const bool fits = block_ != nullptr &&
                    Padded(bytes) <= block_->size() - used_ &&
                    block_->size() <= std::max(kBlockBytes, Padded(bytes));
  if (!fits) {
    size_t total = Padded(bytes);
    for (size_t next = index + 1; next < sizes_.size(); ++next) {
      if (total + Padded(sizes_[next]) > kBlockBytes) break;
      total += Padded(sizes_[next]);
    }
    block_ = nullptr;
    SJ_ASSIGN_OR_RETURN(Buffer buffer, device_.Allocate(total));
    block_ = std::make_shared<const Buffer>(std::move(buffer));
    used_ = 0;
  }
  return Weight{&device_, block_, block_->data() + used_, bytes};
}

void WeightArena::Keep(const Weight& weight) { used_ += Padded(weight.bytes); }

}  // namespace sj
