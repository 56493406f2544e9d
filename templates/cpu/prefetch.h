// A processor's own prefetcher keeps too few lines on their way to fill the
// memory bus from a loop that does more than load.

#ifndef SHAPEJIT_TEMPLATES_CPU_PREFETCH_H_
#define SHAPEJIT_TEMPLATES_CPU_PREFETCH_H_

#include "templates/cpu/memory.h"

namespace sj::kernel {

// Whether lines should stay in the outer caches, where they push others out.
enum class Reuse : uint8_t { kNever = 0, kLikely = 3 };

// For a loop that goes in order, and is now at `count` elements from `data`:
// asks for as many further on. It is harmless if they do not exist.
template <Reuse kReuse = Reuse::kLikely, typename T>
SJ_INLINE void PrefetchAhead(const T* data, int64_t count = 1) {
  constexpr int64_t kAheadBytes = 2048;
  const char* const ahead = reinterpret_cast<const char*>(data) + kAheadBytes;
  for (int64_t i = 0; i < count * int64_t{sizeof(T)}; i += kLineBytes) {
    __builtin_prefetch(ahead + i, /*rw=*/0, static_cast<int>(kReuse));
  }
}

// How far ahead to ask for weights that come from main memory. Processors with
// the widest vectors use them up sooner, and can wait for more at once.
constexpr int kWeightLeadBytes = kVectorBytes == 64 ? 4096 : 1536;

// Asks for a line of weights. If it `streams`, as Launch::streams_weights says,
// the line is to pass the outer caches by. That is done only on AMD's
// processors up to Zen 3, where it has been measured to cost no bandwidth.
SJ_INLINE void PrefetchWeights(const void* line, bool streams) {
#if defined(__znver1__) || defined(__znver2__) || defined(__znver3__)
  constexpr Reuse kStreaming = Reuse::kNever;
#else
  constexpr Reuse kStreaming = Reuse::kLikely;
#endif
  if (!streams) return __builtin_prefetch(line);
  __builtin_prefetch(line, /*rw=*/0, static_cast<int>(kStreaming));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PREFETCH_H_
