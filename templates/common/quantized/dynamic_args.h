// Quantises a contiguous tensor to bytes by its own range, in two launches: one
// finds the range, and the next the codes. Its Config has the type Input.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DYNAMIC_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DYNAMIC_ARGS_H_

#include "templates/common/quantized/quantize_args.h"

namespace sj::kernel::quantized {

struct DynamicArgs {
  const void* input;
  uint8_t* codes;
  float* scale;
  uint8_t* zero;
  Reach* reach;  // Zeros at first.
  int64_t count;
};

class DynamicEncoder {
 public:
  SJ_INLINE explicit DynamicEncoder(const Reach& reach) {
    const float span = reach.above() + reach.below();
    scale_ = span == 0 ? 1 : span / kHighestCode<Bytes>;
    zero_ = NearestCode<Bytes>(reach.below(), scale_, 0);
  }

  SJ_INLINE uint8_t Encode(float x) const {
    return NearestCode<Bytes>(x, scale_, zero_);
  }

  SJ_INLINE void Describe(const DynamicArgs& args) const {
    *args.scale = scale_;
    *args.zero = zero_;
  }

 private:
  struct Bytes {
    static constexpr int kBits = 8;
  };

  float scale_;
  int zero_;
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_DYNAMIC_ARGS_H_
