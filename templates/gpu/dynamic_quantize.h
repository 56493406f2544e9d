// common/quantized/dynamic_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_DYNAMIC_QUANTIZE_H_
#define SHAPEJIT_TEMPLATES_GPU_DYNAMIC_QUANTIZE_H_

#include "templates/common/quantized/dynamic_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void FindReach(const quantized::DynamicArgs& args) {
  const auto* const input = static_cast<const typename C::Input*>(args.input);
  quantized::Reach reach;
  ForEachInGrid(args.count, [&](int64_t i) { reach.Add(Widen(input[i])); });
  reach.AddTo(*args.reach, [](int32_t* word, int32_t value) {
    if (value > 0) AtomicMax(word, value);
  });
}

template <typename C>
SJ_INLINE void EncodeByReach(const quantized::DynamicArgs& args) {
  const auto* const input = static_cast<const typename C::Input*>(args.input);
  const quantized::DynamicEncoder encoder(*args.reach);
  ForEachInGrid(1, [&](int64_t /*only*/) { encoder.Describe(args); });
  ForEachInGrid(args.count, [&](int64_t i) {
    args.codes[i] = encoder.Encode(Widen(input[i]));
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_DYNAMIC_QUANTIZE_H_
