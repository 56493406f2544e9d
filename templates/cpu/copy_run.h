// Copies one of many runs of equal length. They are often so short that a call
// to the C library, or the start of a vector loop, would cost more than that.

#ifndef SHAPEJIT_TEMPLATES_CPU_COPY_RUN_H_
#define SHAPEJIT_TEMPLATES_CPU_COPY_RUN_H_

#include "templates/cpu/memory.h"

namespace sj::kernel {

// For kBytes to 2 * kBytes, in two moves that may overlap.
template <int kBytes>
SJ_INLINE void CopyEnds(char* to, const char* from, int64_t bytes) {
  __builtin_memcpy(to, from, kBytes);
  __builtin_memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
}

// The runs do not overlap, and `count` is not 0.
template <typename T>
SJ_INLINE void CopyRun(T* to_run, const T* from_run, int64_t count) {
  constexpr int64_t kBytesWorthACall = 4096;
  char* const to = reinterpret_cast<char*>(to_run);
  const char* const from = reinterpret_cast<const char*>(from_run);
  const int64_t bytes = count * sizeof(T);
  if (bytes <= 16) {
    if (sizeof(T) >= 8 || bytes >= 8) return CopyEnds<8>(to, from, bytes);
    if (sizeof(T) >= 4 || bytes >= 4) return CopyEnds<4>(to, from, bytes);
    if (sizeof(T) >= 2 || bytes >= 2) return CopyEnds<2>(to, from, bytes);
    *to = *from;
  } else if (bytes <= 32) {
    CopyEnds<16>(to, from, bytes);
  } else if (bytes <= kLineBytes) {
    CopyEnds<kLineBytes / 2>(to, from, bytes);
  } else if (bytes < kBytesWorthACall) {
    const int64_t last = bytes - kLineBytes;
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < last; i += kLineBytes) {
      __builtin_memcpy_inline(to + i, from + i, kLineBytes);
    }
    __builtin_memcpy(to + last, from + last, kLineBytes);
  } else {
    __builtin_memcpy(to, from, bytes);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_COPY_RUN_H_
