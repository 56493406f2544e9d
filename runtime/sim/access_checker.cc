#include "runtime/sim/access_checker.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace sj::sim {
namespace {

bool IsMapped(uintptr_t address) {
  void* const page = reinterpret_cast<void*>(address - address % getpagesize());
  unsigned char resident;
  return mincore(page, 1, &resident) == 0 || errno != ENOMEM;
}

}  // namespace

absl::StatusOr<bool> AccessChecker::Check(uintptr_t address, size_t bytes) {
  SJ_ASSIGN_OR_RETURN(const Range range, memory_.RangeAround(address, bytes));
  const uintptr_t page = address / kPageBytes;
  const bool first = pages_.insert(page).second;
  if (first && !IsMapped(address)) {
    return Error(kDeviceError, "the unmapped address 0x", absl::Hex(address));
  }
  cleared_[page % kCachedPages] = {
      std::max(range.begin, page * kPageBytes),
      std::min(range.end, (page + 1) * kPageBytes)};
  return first;
}

}  // namespace sj::sim
