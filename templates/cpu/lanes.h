// Vectors, for loops whose order of operations is not left to the compiler.

#ifndef SHAPEJIT_TEMPLATES_CPU_LANES_H_
#define SHAPEJIT_TEMPLATES_CPU_LANES_H_

#include "templates/common/numeric.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

template <typename T>
constexpr int kVectorLanes = kVectorBytes / sizeof(T);

template <typename T, int kCount = kVectorLanes<T>>
using Lanes = T __attribute__((ext_vector_type(kCount)));

// Rows of neighbouring elements, which are `pitch` apart.
template <typename T>
struct Lines {
  SJ_INLINE T* operator[](int64_t row) const { return data + row * pitch; }
  SJ_INLINE Lines From(int64_t row) const { return {(*this)[row], pitch}; }

  T* data;
  int64_t pitch;
};

// Whether LoadLanes can widen elements of this type.
#ifdef SJ_NATIVE_HALF
template <typename T>
constexpr bool kWidensInLanes = true;
#else
template <typename T>
constexpr bool kWidensInLanes = !kSame<T, Half>;
#endif

// Widens the elements to T. They need not be aligned.
template <typename T, int kCount = kVectorLanes<T>, typename From>
SJ_INLINE Lanes<T, kCount> LoadLanes(const From* from) {
  static_assert(kWidensInLanes<From>);
  using Result = Lanes<T, kCount>;
  const auto load_as = [from]<typename Element>(Element) {
    Lanes<Element, kCount> lanes;
    __builtin_memcpy(&lanes, from, sizeof(lanes));
    return lanes;
  };
  if constexpr (kSame<From, BFloat16>) {
    return BitCast<Result>(
        __builtin_convertvector(load_as(uint16_t{}), Lanes<uint32_t, kCount>)
        << 16);
  } else if constexpr (kSame<From, Half>) {
    return __builtin_convertvector(load_as(_Float16{}), Result);
  } else {
    return __builtin_convertvector(load_as(From{}), Result);
  }
}

// The same for elements of any type, if need be one by one.
template <typename T, int kCount, typename From>
SJ_INLINE Lanes<T, kCount> WidenLanes(const From* from) {
  if constexpr (kWidensInLanes<From> &&
                (kSame<T, float> || !kIsNarrowFloat<From>)) {
    return LoadLanes<T, kCount>(from);
  } else {
    Lanes<T, kCount> lanes;
    for (int i = 0; i < kCount; ++i) lanes[i] = Convert<T>(from[i]);
    return lanes;
  }
}

template <typename T, typename Vector>
SJ_INLINE void StoreLanes(T* to, Vector lanes) {
  __builtin_memcpy(to, &lanes, sizeof(lanes));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_LANES_H_
