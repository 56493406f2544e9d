// common/quantized/dynamic_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_DYNAMIC_QUANTIZE_H_
#define SHAPEJIT_TEMPLATES_CPU_DYNAMIC_QUANTIZE_H_

#include "templates/common/quantized/dynamic_args.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void FindReach(const quantized::DynamicArgs& args, Task task) {
  const auto* const input = static_cast<const typename C::Input*>(args.input);
  const Interval share = task.Share(args.count, kLineBytes);
  quantized::Reach reach;
#pragma clang loop interleave_count(2)
  for (int64_t i = share.begin; i < share.end; ++i) reach.Add(Widen(input[i]));
  reach.AddTo(*args.reach, [](int32_t* word, int32_t value) {
    __atomic_fetch_max(word, value, __ATOMIC_RELAXED);
  });
}

template <typename C>
SJ_INLINE void EncodeByReach(const quantized::DynamicArgs& args, Task task) {
  const auto* __restrict const input =
      static_cast<const typename C::Input*>(args.input);
  uint8_t* __restrict const codes = args.codes;
  const quantized::DynamicEncoder encoder(*args.reach);
  if (task.index == 0) encoder.Describe(args);
  const Interval share = task.Share(args.count, kLineBytes);
#pragma clang loop vectorize_width(32)
  for (int64_t i = share.begin; i < share.end; ++i) {
    codes[i] = encoder.Encode(Widen(input[i]));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_DYNAMIC_QUANTIZE_H_
