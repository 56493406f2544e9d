#include "tests/plan/allocations.h"

#include <cstdlib>
#include <new>

namespace sj {
namespace {

constinit thread_local int64_t allocation_count = 0;

}  // namespace

int64_t AllocationCount() { return allocation_count; }

}  // namespace sj

#ifdef SJ_SANITIZED

// The sanitizer keeps its own operator new, and reports each allocation here.
extern "C" __attribute__((visibility("default"))) void __sanitizer_malloc_hook(
    const volatile void* /*data*/, size_t /*size*/) {
  ++sj::allocation_count;
}

#else

void* operator new(size_t size) {
  ++sj::allocation_count;
  if (void* data = std::malloc(size == 0 ? 1 : size)) return data;
  throw std::bad_alloc();
}
void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, size_t /*size*/) noexcept { std::free(data); }

#endif
