// common/index_check_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_INDEX_CHECK_H_
#define SHAPEJIT_TEMPLATES_GPU_INDEX_CHECK_H_

#include "templates/common/index_check_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void CheckIndices(const IndexCheckArgs& args) {
  using Index = typename C::Index;
  const auto* indices = static_cast<const Index*>(args.indices);
  const int64_t size = args.axis_size;
  const Nest& nest = args.nest;
  int64_t bad = 0;
  bool found = false;
  const auto check = [&](int64_t index) {
    if (index >= -size && index < size) return;
    bad = index;
    found = true;
  };
  if (nest.rank == 1 && nest.strides[0][0] == 1) {
    ForEachPack<kPackBytes / sizeof(Index)>(
        indices, nest.count, [&](auto lanes, int64_t first) {
          constexpr int kLanes = decltype(lanes)::kSize;
          const auto pack = LoadPack<kLanes>(indices + first);
#pragma unroll
          for (int lane = 0; lane < kLanes; ++lane) check(pack[lane]);
        });
  } else {
    ForEachInGrid(nest.count, [&](int64_t i) {
      check(indices[Locate<1>(nest, nest.rank, args.narrow, i).of[0]]);
    });
  }
  if (!found) return;
  AtomicMax(args.failed, 1U);
  Report(args.fault, bad, size);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_INDEX_CHECK_H_
