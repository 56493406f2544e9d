// The arguments that attention, append_cache and rotary_embedding share.

#ifndef SHAPEJIT_TEMPLATES_COMMON_HEADS_H_
#define SHAPEJIT_TEMPLATES_COMMON_HEADS_H_

#include "templates/common/base.h"

namespace sj::kernel {

// A tensor [sequences, heads, tokens, elements]. Its strides are in elements,
// and are 0 in the dims along which it is broadcast.
struct Heads {
  template <typename T>
  SJ_INLINE T* Row(int64_t sequence, int64_t head, int64_t token) const {
    return static_cast<T*>(data) +
           (sequence * sequence_stride + head * head_stride + token * pitch);
  }

  void* data;
  int64_t sequence_stride;
  int64_t head_stride;
  int64_t pitch;
  int64_t step;
};

// Positions or lengths: a tensor [sequences, tokens] of i32 or i64, which may
// be broadcast, or if `data` is null a scalar. Nothing has checked the values.
struct Positions {
  SJ_INLINE int64_t At(int64_t sequence, int64_t token = 0) const {
    if (data == nullptr) return scalar;
    const int64_t offset = sequence * sequence_stride + token * token_stride;
    return is_i32 ? static_cast<const int32_t*>(data)[offset]
                  : static_cast<const int64_t*>(data)[offset];
  }

  const void* data;
  int64_t scalar;
  int64_t sequence_stride;
  int64_t token_stride;
  bool is_i32;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_HEADS_H_
