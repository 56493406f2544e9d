#include "integrations/onnxruntime/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <vector>

namespace shapejit::ort {
namespace {

// Linux's flags for each of these pages, or none if it does not give them.
std::vector<uint64_t> FlagsOfPages(size_t first, size_t count) {
  std::vector<uint64_t> flags(count);
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t bytes = pread(file, flags.data(), count * sizeof(uint64_t),
                              static_cast<off_t>(first * sizeof(uint64_t)));
  close(file);
  flags.resize(std::max<ssize_t>(bytes, 0) / sizeof(uint64_t));
  return flags;
}

// Not so for a page of a private mapping that has been written to.
bool IsBackedByFile(uint64_t flags) { return (flags >> 61 & 1) != 0; }

}  // namespace

std::shared_ptr<void> AllocatePages(size_t bytes) {
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  madvise(data, bytes, MADV_HUGEPAGE);
  return {data, [bytes](void* pages) { munmap(pages, bytes); }};
}

bool IsInFile(const void* byte) {
  // Only a page that is loaded has flags.
  (void)*static_cast<const volatile char*>(byte);
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return std::ranges::any_of(
      FlagsOfPages(reinterpret_cast<uintptr_t>(byte) / page, 1),
      IsBackedByFile);
}

void UnloadFilePages(const void* data, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (bytes < page) return;
  const auto address = reinterpret_cast<uintptr_t>(data);
  const size_t first = address / page;
  const std::vector<uint64_t> flags =
      FlagsOfPages(first, (address + bytes - 1) / page - first + 1);
  auto run = flags.begin();
  while ((run = std::find_if(run, flags.end(), IsBackedByFile)) !=
         flags.end()) {
    const auto end = std::find_if_not(run, flags.end(), IsBackedByFile);
    madvise(reinterpret_cast<void*>((first + (run - flags.begin())) * page),
            (end - run) * page, MADV_DONTNEED);
    run = end;
  }
}

}  // namespace shapejit::ort
