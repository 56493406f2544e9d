// Neighbouring elements that move in accesses of up to 16 bytes.

#ifndef SHAPEJIT_TEMPLATES_GPU_PACK_H_
#define SHAPEJIT_TEMPLATES_GPU_PACK_H_

#include "templates/common/nest.h"
#include "templates/gpu/thread.h"

namespace sj::kernel {

template <typename T, int kCount>
struct alignas(kCount * sizeof(T) < 16 ? kCount * sizeof(T) : 16) Pack {
  static_assert(kCount > 0 && (kCount & (kCount - 1)) == 0);

  SJ_INLINE T& operator[](int i) { return elements[i]; }
  SJ_INLINE const T& operator[](int i) const { return elements[i]; }

  T elements[kCount];
};

// A pack as the words in which it moves. Given the elements instead, compilers
// split the access when they are narrow.
template <typename P>
struct PackWords {
  using Word =
      Choose<alignof(P) == 16, platform::Word16,
             Choose<alignof(P) == 8, uint64_t,
                    Choose<alignof(P) == 4, uint32_t,
                           Choose<alignof(P) == 2, uint16_t, uint8_t>>>>;
  static constexpr int kCount = sizeof(P) / sizeof(Word);

  Word words[kCount];
};

// How many elements `address` lies past the start of an aligned pack.
template <int kCount, typename T>
SJ_INLINE int LaneOf(const T* address) {
  return reinterpret_cast<uint64_t>(address) / sizeof(T) % kCount;
}

// `from` is aligned like the pack.
template <int kCount, typename T>
SJ_INLINE PackWords<Pack<T, kCount>> LoadWords(const T* from) {
  using Words = PackWords<Pack<T, kCount>>;
  const auto* source = platform::Aligned<const typename Words::Word>(from);
  Words loaded;
#pragma unroll
  for (int i = 0; i < Words::kCount; ++i) loaded.words[i] = source[i];
  return loaded;
}

template <int kCount, typename T>
SJ_INLINE Pack<T, kCount> LoadPack(const T* from) {
  return BitCast<Pack<T, kCount>>(LoadWords<kCount>(from));
}

// The elements from `offset` are an aligned pack, unless the stride is 0.
template <typename T, int kLanes>
SJ_INLINE Pack<T, kLanes> ReadInput(const Source& source, int64_t offset,
                                    int64_t stride) {
  if (kLanes > 1 && stride != 0) {
    return LoadPack<kLanes>(static_cast<const T*>(source.data) + offset);
  }
  const T element = source.Read<T>(offset);
  Pack<T, kLanes> pack;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) pack[lane] = element;
  return pack;
}

// `to` is aligned like the pack.
template <typename T, int kCount>
SJ_INLINE void StorePack(T* to, const Pack<T, kCount>& pack) {
  using Words = PackWords<Pack<T, kCount>>;
  auto* target = platform::Aligned<typename Words::Word>(to);
  const auto stored = BitCast<Words>(pack);
#pragma unroll
  for (int i = 0; i < Words::kCount; ++i) target[i] = stored.words[i];
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PACK_H_
