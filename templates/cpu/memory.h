// Fills and copies that can go round the cache, for outputs too large for it.

#ifndef SHAPEJIT_TEMPLATES_CPU_MEMORY_H_
#define SHAPEJIT_TEMPLATES_CPU_MEMORY_H_

#include "templates/common/base.h"

namespace sj::kernel {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
constexpr int kLineBytes = 64;

// The elements from `data` up to the start of the next cache line.
template <typename T>
SJ_INLINE int64_t ElementsBeforeLine(const T* data) {
  return -reinterpret_cast<uint64_t>(data) % kLineBytes / sizeof(T);
}

// Writes one aligned cache line without reading it first. The task must call
// FinishStreaming before it ends.
SJ_INLINE void StreamLine(void* to, const void* from) {
  using Vector = uint32_t __attribute__((vector_size(kVectorBytes)));
#pragma unroll
  for (int i = 0; i < kLineBytes / kVectorBytes; ++i) {
    Vector vector;
    __builtin_memcpy(&vector,
                     static_cast<const char*>(from) + i * sizeof(vector),
                     sizeof(vector));
    __builtin_nontemporal_store(vector, static_cast<Vector*>(to) + i);
  }
}

SJ_INLINE void FinishStreaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

// Streams the whole lines of `to`, and stores the ends as usual. With a `step`
// of 0, `from` is one line of equal elements.
template <typename T>
SJ_INLINE void Stream(T* to, const T* from, int64_t step, int64_t count) {
  constexpr int64_t kLine = kLineBytes / sizeof(T);
  int64_t i = 0;
#pragma clang loop vectorize(disable)
  for (const int64_t head = Min(count, ElementsBeforeLine(to)); i < head; ++i) {
    to[i] = from[i * step];
  }
  for (; i + kLine <= count; i += kLine) StreamLine(to + i, from + i * step);
#pragma clang loop vectorize(disable)
  for (; i < count; ++i) to[i] = from[i * step];
}

template <typename T>
SJ_INLINE void Fill(T* to, T value, int64_t count) {
#pragma clang loop interleave_count(2)
  for (int64_t i = 0; i < count; ++i) to[i] = value;
}

template <typename T>
SJ_INLINE void StreamFill(T* to, T value, int64_t count) {
  alignas(kLineBytes) T line[kLineBytes / sizeof(T)];
#pragma unroll
  for (T& element : line) element = value;
  Stream(to, line, 0, count);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MEMORY_H_
