#include "tests/guest/heap/heap.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace shapejit::guest {
namespace {

constinit std::atomic<int64_t> requests = 0;
constinit std::atomic<int64_t> first_refused = 0;
constinit std::atomic<int64_t> refused_count = 0;

bool Grant() {
  const int64_t index = requests++ - first_refused;
  if (index < 0 || index >= refused_count) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

int64_t HeapRequests() { return requests; }

void RefuseHeapRequests(int64_t first, int64_t count) {
  first_refused = first;
  refused_count = count;
}

}  // namespace shapejit::guest

using shapejit::guest::Grant;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* data, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept {
  return Grant() ? __libc_malloc(bytes) : nullptr;
}

void* calloc(size_t count, size_t bytes) noexcept {
  return Grant() ? __libc_calloc(count, bytes) : nullptr;
}

void* realloc(void* data, size_t bytes) noexcept {
  return Grant() ? __libc_realloc(data, bytes) : nullptr;
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return Grant() ? __libc_memalign(alignment, bytes) : nullptr;
}

int posix_memalign(void** data, size_t alignment, size_t bytes) noexcept {
  *data = aligned_alloc(alignment, bytes);
  return *data != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
