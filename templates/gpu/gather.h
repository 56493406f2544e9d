// Each thread fetches one pack or one element of the output.
// common/gather_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_GATHER_H_
#define SHAPEJIT_TEMPLATES_GPU_GATHER_H_

#include "templates/common/gather_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/index_check.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Gather(const GpuGatherArgs& args) {
  using Element = typename C::Element;
  constexpr int kLanes = kPackBytes / sizeof(Element);
  if (args.skip != nullptr && *args.skip != 0) return;
  const int64_t step = args.packed ? kLanes : 1;
  ForEachInGrid(args.nest.count / step, [&](int64_t i) {
    const auto at = Locate<kGatherOperands>(args.nest, args.nest.rank,
                                            args.narrow, i * step);
    const int64_t index = static_cast<const typename C::Index*>(
        args.indices)[at.of[kGatherIndices]];
    if (!args.axis.Has(index)) return Report(args.fault, index, args.axis.size);
    const Element* in = static_cast<const Element*>(args.input) +
                        at.of[kGatherInput] + args.axis.OffsetOf(index);
    Element* out = static_cast<Element*>(args.output) + at.of[kGatherOutput];
    if (args.packed) {
      StorePack(out, LoadPack<kLanes>(in));
    } else {
      *out = *in;
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_GATHER_H_
