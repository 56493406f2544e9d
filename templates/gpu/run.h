// A few elements at any stride and alignment, which move as a pack where they
// can.

#ifndef SHAPEJIT_TEMPLATES_GPU_RUN_H_
#define SHAPEJIT_TEMPLATES_GPU_RUN_H_

#include "templates/gpu/pack.h"

namespace sj::kernel {

template <int kCount, typename T>
SJ_INLINE bool IsPack(const T* first, int64_t stride, int64_t count) {
  return count >= kCount && stride == 1 &&
         reinterpret_cast<uint64_t>(first) % alignof(Pack<T, kCount>) == 0;
}

// It keeps the words that it loaded as they are, so a thread does not wait for
// them until it asks for the elements.
template <typename T, int kCount = kRunLength>
class Run {
 public:
  // Reads the first `count`, which may be any number. The others are zeros.
  static SJ_INLINE Run Read(const T* first, int64_t stride, int64_t count) {
    Run run;
    if (IsPack<kCount>(first, stride, count)) {
      run.words_ = LoadWords<kCount>(first);
      return run;
    }
    Pack<T, kCount> pack = {};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count) pack[i] = first[i * stride];
    }
    run.words_ = BitCast<Words>(pack);
    return run;
  }

  // For one that is known to be a pack, or else gives zeros.
  static SJ_INLINE Run ReadPack(const T* first, bool exists) {
    Run run = {};
    if (exists) run.words_ = LoadWords<kCount>(first);
    return run;
  }

  template <typename To = T>
  SJ_INLINE Pack<To, kCount> As() const {
    const auto pack = BitCast<Pack<T, kCount>>(words_);
    if constexpr (kSame<To, T>) {
      return pack;
    } else {
      Pack<To, kCount> converted;
#pragma unroll
      for (int i = 0; i < kCount; ++i) converted[i] = Convert<To>(pack[i]);
      return converted;
    }
  }

 private:
  using Words = PackWords<Pack<T, kCount>>;

  Words words_;
};

// Writes the first `count`, which may be any number.
template <typename T, int kCount>
SJ_INLINE void WriteRun(T* first, int64_t stride, int64_t count,
                        const Pack<T, kCount>& pack) {
  if (IsPack<kCount>(first, stride, count)) return StorePack(first, pack);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i < count) first[i * stride] = pack[i];
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_RUN_H_
