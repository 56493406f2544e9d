// Fragments on PTX's wmma instructions, which need no header. See
// gpu/tensor_cores.h.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_FRAGMENTS_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_FRAGMENTS_H_

#include "templates/gpu/platform/fragments.h"

// Operands of the instructions below.
#define SJ_FOUR(how, array) \
  how(array[0]), how(array[1]), how(array[2]), how(array[3])
#define SJ_EIGHT(how, array)                                        \
  SJ_FOUR(how, array), how(array[4]), how(array[5]), how(array[6]), \
      how(array[7])
#define SJ_FIRST_EIGHT "{%0, %1, %2, %3, %4, %5, %6, %7}"

#define SJ_LOAD_FRAGMENT(factor, order)                                \
  if constexpr (kSame<T, Half>) {                                      \
    asm volatile("wmma.load." factor ".sync.aligned." order            \
                 ".m16n16k16.shared.f16 " SJ_FIRST_EIGHT ", [%8], %9;" \
                 : SJ_EIGHT("=r", words_)                              \
                 : "r"(platform::SharedAddress(square)), "r"(pitch)    \
                 : "memory");                                          \
  } else {                                                             \
    asm volatile("wmma.load." factor ".sync.aligned." order            \
                 ".m16n16k16.shared.bf16 {%0, %1, %2, %3}, [%4], %5;"  \
                 : SJ_FOUR("=r", words_)                               \
                 : "r"(platform::SharedAddress(square)), "r"(pitch)    \
                 : "memory");                                          \
  }

#define SJ_ADD_PRODUCT(order)                                                  \
  if constexpr (kSame<T, Half>) {                                              \
    asm volatile("wmma.mma.sync.aligned.row." order                            \
                 ".m16n16k16.f32.f32 " SJ_FIRST_EIGHT                          \
                 ", {%8, %9, %10, %11, %12, %13, %14, %15}"                    \
                 ", {%16, %17, %18, %19, %20, %21, %22, %23}, " SJ_FIRST_EIGHT \
                 ";"                                                           \
                 : SJ_EIGHT("+f", sums_)                                       \
                 : SJ_EIGHT("r", left.words_), SJ_EIGHT("r", right.words_));   \
  } else {                                                                     \
    asm volatile("wmma.mma.sync.aligned.row." order                            \
                 ".m16n16k16.f32.bf16.bf16.f32 " SJ_FIRST_EIGHT                \
                 ", {%8, %9, %10, %11}, {%12, %13, %14, %15}, " SJ_FIRST_EIGHT \
                 ";"                                                           \
                 : SJ_EIGHT("+f", sums_)                                       \
                 : SJ_FOUR("r", left.words_), SJ_FOUR("r", right.words_));     \
  }

namespace sj::kernel {
namespace platform {

SJ_INLINE uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

}  // namespace platform

template <typename T, Factor kFactor>
class Fragment {
 public:
  SJ_INLINE void Load(const T* square, int pitch) {
    if constexpr (kFactor == Factor::kLeftByRows) {
      SJ_LOAD_FRAGMENT("a", "row")
    } else if constexpr (kFactor == Factor::kRightByRows) {
      SJ_LOAD_FRAGMENT("b", "row")
    } else {
      SJ_LOAD_FRAGMENT("b", "col")
    }
  }

 private:
  friend class SumFragment;

  uint32_t words_[kSame<T, Half> ? 8 : 4];
};

class SumFragment {
 public:
  SJ_INLINE void Load(const float* square, int pitch) {
    asm volatile(
        "wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 " SJ_FIRST_EIGHT
        ", [%8], %9;"
        : SJ_EIGHT("=f", sums_)
        : "r"(platform::SharedAddress(square)), "r"(pitch)
        : "memory");
  }

  SJ_INLINE void Store(float* square, int pitch) const {
    asm volatile(
        "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 "
        "[%8], " SJ_FIRST_EIGHT ", %9;"
        :
        : SJ_EIGHT("f", sums_), "r"(platform::SharedAddress(square)), "r"(pitch)
        : "memory");
  }

  template <typename T, Factor kRight>
  SJ_INLINE void AddProduct(const Fragment<T, Factor::kLeftByRows>& left,
                            const Fragment<T, kRight>& right) {
    if constexpr (kRight == Factor::kRightByRows) {
      SJ_ADD_PRODUCT("row")
    } else {
      SJ_ADD_PRODUCT("col")
    }
  }

  SJ_INLINE void Scale(const SumFragment& factors) {
#pragma unroll
    for (int i = 0; i < 8; ++i) sums_[i] *= factors.sums_[i];
  }

 private:
  float sums_[8] = {};
};

}  // namespace sj::kernel

#undef SJ_FOUR
#undef SJ_EIGHT
#undef SJ_FIRST_EIGHT
#undef SJ_LOAD_FRAGMENT
#undef SJ_ADD_PRODUCT

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_FRAGMENTS_H_
