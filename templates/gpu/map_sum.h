// common/map_sum_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_MAP_SUM_H_
#define SHAPEJIT_TEMPLATES_GPU_MAP_SUM_H_

#include "templates/common/map_sum_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/map.h"
#include "templates/gpu/reduce.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void MapSum(const MapArgs& args) {
  using Function = typename C::Function;
  using Value = Wide<typename C::Operand>;
  double sum = 0;
  Value lowest = 0;
  ForEachMapPack<C>(
      args, [&](auto lanes, const auto& /*offsets*/, const auto&... in) {
        Value pack_sum = 0;
#pragma unroll
        for (int lane = 0; lane < decltype(lanes)::kSize; ++lane) {
          lowest = Min(lowest,
                       Function::MustNotBeNegative(ToOperand<C>(in[lane])...));
          pack_sum += Function::Apply(ToOperand<C>(in[lane])...);
        }
        sum += pack_sum;
      });
  if (lowest < 0) {
    AtomicMax(args.failed, 1U);
    Report(args.fault, BitCast<int64_t>(static_cast<double>(lowest)), 0);
  }
  sum = ReduceBlock<Sum>(sum);
  if (ThreadIndex() == 0) args.partials[BlockIndex()] = sum;
}

template <typename C>
SJ_INLINE void MapSumFinish(const MapSumFinishArgs& args) {
  double sum = 0;
  ForEachInGrid(args.count, [&](int64_t i) { sum += args.partials[i]; });
  sum = ReduceBlock<Sum>(sum);
  if (ThreadIndex() == 0 && *args.failed == 0) {
    *static_cast<typename C::Output*>(args.output) =
        ToOutput<C>(sum / args.divisor);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_MAP_SUM_H_
