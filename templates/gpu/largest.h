// common/largest_args.h has the contract and the Config. Blocks are combined by
// a second launch, so no atomics are needed.

#ifndef SHAPEJIT_TEMPLATES_GPU_LARGEST_H_
#define SHAPEJIT_TEMPLATES_GPU_LARGEST_H_

#include "templates/common/largest_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/reduce.h"

namespace sj::kernel {

template <typename T, bool kRefuseNegative>
SJ_INLINE void LargestInBlock(const LargestArgs& args) {
  const auto* elements = static_cast<const T*>(args.elements);
  int64_t lowest = 0;
  int64_t largest = -1;
  ForEachPack<kPackBytes / sizeof(T)>(
      elements, args.count, [&](auto lanes, int64_t first) {
        constexpr int kLanes = decltype(lanes)::kSize;
        const auto pack = LoadPack<kLanes>(elements + first);
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          lowest = Min<int64_t>(lowest, pack[lane]);
          largest = Max<int64_t>(largest, pack[lane]);
        }
      });
  if (kRefuseNegative && lowest < 0) Report(args.fault, lowest, 0);
  largest = ReduceBlock<Maximum>(largest);
  if (ThreadIndex() == 0) args.largest[BlockIndex()] = largest;
}

template <typename C>
SJ_INLINE void Largest(const LargestArgs& args) {
  LargestInBlock<typename C::Element, C::kRefuseNegative>(args);
}

template <typename C>
SJ_INLINE void LargestOfPartials(const LargestArgs& args) {
  LargestInBlock<int64_t, false>(args);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_LARGEST_H_
