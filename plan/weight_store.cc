#include "plan/weight_store.h"

#include <vector>

namespace sj {

absl::StatusOr<std::shared_ptr<const Weight>> WeightStore::Find(
    absl::string_view content, uint64_t hash, const Device& device) {
  // Contents that were made to collide cost no more than this many comparisons.
  constexpr size_t kMaxCandidates = 16;
  std::vector<std::shared_ptr<const Weight>> candidates;
  {
    State& state = state_.Get();
    const std::lock_guard lock(state.mutex);
    auto [entry, end] = state.weights.equal_range(hash);
    while (entry != end && candidates.size() < kMaxCandidates) {
      if (std::shared_ptr<const Weight> weight = entry->second.lock()) {
        candidates.push_back(std::move(weight));
        ++entry;
      } else {
        entry = state.weights.erase(entry);
      }
    }
  }
  std::string room;
  for (const std::shared_ptr<const Weight>& weight : candidates) {
    if (weight->device != &device || weight->bytes != content.size()) continue;
    SJ_ASSIGN_OR_RETURN(const absl::string_view held,
                        ReadOnHost(*weight, room));
    if (held == content) return weight;
  }
  return nullptr;
}

void WeightStore::Add(const std::shared_ptr<const Weight>& weight,
                      uint64_t hash) {
  State& state = state_.Get();
  const std::lock_guard lock(state.mutex);
  if (state.weights.size() >= state.next_sweep) {
    std::erase_if(state.weights,
                  [](const auto& entry) { return entry.second.expired(); });
    state.next_sweep = 2 * state.weights.size() + 1;
  }
  state.weights.emplace(hash, weight);
}

absl::StatusOr<absl::string_view> ReadOnHost(const Weight& weight,
                                             std::string& room) {
  if (weight.device->info().location.type == Location::kHost) {
    return absl::string_view(reinterpret_cast<const char*>(weight.data),
                             weight.bytes);
  }
  room.resize(weight.bytes);
  // The wait is on a stream of its own, or it would take the faults of others.
  SJ_ASSIGN_OR_RETURN(const auto stream, weight.device->CreateStream());
  SJ_RETURN_IF_ERROR(stream->Copy(room.data(), weight.data, weight.bytes));
  SJ_RETURN_IF_ERROR(stream->Synchronize({}).status());
  return room;
}

}  // namespace sj
