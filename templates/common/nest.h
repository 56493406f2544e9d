// How kernels find their elements.

#ifndef SHAPEJIT_TEMPLATES_COMMON_NEST_H_
#define SHAPEJIT_TEMPLATES_COMMON_NEST_H_

#include "templates/common/base.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

constexpr int kMaxOperands = 5;

// Loops that step through several tensors together. Loop 0 is the innermost.
// Entries at `rank` and beyond are not set.
struct Nest {
  int32_t rank;   // At least 1.
  int64_t count;  // The product of the sizes.
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxRank][kMaxOperands];  // In elements.
};

// An input: a tensor or, if `data` is null, a scalar. A scalar's strides are 0.
struct Source {
  const void* data;
  uint64_t scalar;  // The element, in the low bytes.

  template <typename T, typename Offset>
  SJ_INLINE T Read(Offset offset) const {
    if (data != nullptr) return static_cast<const T*>(data)[offset];
    return BitCast<T>(static_cast<Unsigned<sizeof(T)>>(scalar));
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_NEST_H_
