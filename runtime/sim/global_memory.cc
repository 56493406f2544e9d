#include "runtime/sim/global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

namespace sj::sim {
namespace {

constexpr size_t kGuardBytes = size_t{1} << 20;
// At each end of a buffer. The rest may be gigabytes that nothing touches.
constexpr size_t kMaxPoisonBytes = size_t{16} << 20;

}  // namespace

void Unmapper::operator()(std::byte* pages) const { munmap(pages, bytes); }

Pages ReservePages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  return Pages(static_cast<std::byte*>(pages), Unmapper{bytes});
}

std::byte* GlobalMemory::Allocate(size_t bytes) {
  if (bytes > SIZE_MAX - 2 * kGuardBytes) return nullptr;
  Pages pages = ReservePages(bytes + 2 * kGuardBytes);
  if (pages == nullptr) return nullptr;
  std::byte* const data = pages.get() + kGuardBytes;
  const size_t poisoned = std::min(bytes, kMaxPoisonBytes);
  std::memset(data, kPoison, poisoned);
  std::memset(data + bytes - poisoned, kPoison, poisoned);
  const auto begin = reinterpret_cast<uintptr_t>(data);
  allocations_[begin + bytes + kGuardBytes] = {std::move(pages),
                                               {begin, begin + bytes}};
  return data;
}

void GlobalMemory::Free(void* data) {
  const auto found =
      allocations_.upper_bound(reinterpret_cast<uintptr_t>(data));
  if (found != allocations_.end() &&
      found->second.data.begin == reinterpret_cast<uintptr_t>(data)) {
    allocations_.erase(found);
  }
}

absl::StatusOr<Range> GlobalMemory::RangeAround(uintptr_t address,
                                                size_t bytes) const {
  const auto next = allocations_.upper_bound(address);
  Range gap = {next == allocations_.begin() ? 0 : std::prev(next)->first,
               UINTPTR_MAX};
  if (next == allocations_.end()) return gap;
  const Range data = next->second.data;
  if (data.Holds(address, bytes)) return data;
  gap.end = data.begin - kGuardBytes;
  if (gap.Holds(address, bytes)) return gap;
  return Error(kDeviceError, bytes, " bytes at offset ",
               static_cast<int64_t>(address - data.begin), " of a buffer of ",
               data.end - data.begin, " bytes");
}

}  // namespace sj::sim
