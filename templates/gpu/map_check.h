// common/map_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_MAP_CHECK_H_
#define SHAPEJIT_TEMPLATES_GPU_MAP_CHECK_H_

#include "templates/common/map_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/map.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void MapCheck(const MapArgs& args) {
  bool found = false;
  At<typename C::Inputs, 0> bad = {};
  ForEachMapPack<C>(
      args, [&](auto lanes, const auto& /*offsets*/, const auto& in) {
#pragma unroll
        for (int lane = 0; lane < decltype(lanes)::kSize; ++lane) {
          if (!C::Function::Apply(Widen(in[lane]))) continue;
          found = true;
          bad = in[lane];
        }
      });
  if (!found) return;
  AtomicMax(args.failed, 1U);
  Report(args.fault, BitCast<int64_t>(Convert<double>(bad)), 0);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_MAP_CHECK_H_
