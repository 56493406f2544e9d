// The elementwise kernel; common/map_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_MAP_H_
#define SHAPEJIT_TEMPLATES_GPU_MAP_H_

#include "templates/common/map_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename T, int kLanes>
SJ_INLINE Pack<T, kLanes> ReadInput(const Source& source, int64_t offset,
                                    int64_t stride) {
  if (kLanes > 1 && stride != 0) {
    return LoadPack<kLanes>(static_cast<const T*>(source.data) + offset);
  }
  const T element = source.Read<T>(offset);
  Pack<T, kLanes> pack;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) pack[lane] = element;
  return pack;
}

template <typename C, int kLanes, typename... Packs>
SJ_INLINE Pack<typename C::Output, kLanes> ApplyToPacks(
    const Packs&... inputs) {
  Pack<typename C::Output, kLanes> result;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    result[lane] =
        ToOutput<C>(C::Function::Apply(ToOperand<C>(inputs[lane])...));
  }
  return result;
}

// Computes kLanes neighbours in loop 0.
template <typename C, int kLanes, int... kInput>
SJ_INLINE void MapAt(const MapArgs& args, int64_t position,
                     Indices<kInput...>) {
  const auto rank = static_cast<int>(C::Rank::Of(args.nest.rank));
  const auto at =
      Locate<C::Inputs::kSize + 1>(args.nest, rank, args.narrow, position);
  StorePack(
      static_cast<typename C::Output*>(args.output) + at.of[0],
      ApplyToPacks<C, kLanes>(ReadInput<At<typename C::Inputs, kInput>, kLanes>(
          args.inputs[kInput], at.of[kInput + 1],
          At<typename C::Strides, kInput + 1>::Of(
              args.nest.strides[0][kInput + 1]))...));
}

template <typename Output, typename... Inputs>
SJ_INLINE constexpr int MapLanes(List<Inputs...>) {
  return kPackBytes / WidestOf<Output, Inputs...>();
}

template <typename C>
SJ_INLINE void Map(const MapArgs& args) {
  if (args.skip != nullptr && *args.skip != 0) return;
  using Inputs = IndicesBelow<C::Inputs::kSize>;
  constexpr int kLanes = MapLanes<typename C::Output>(typename C::Inputs());
  const int64_t count = C::Rank::Of(args.nest.rank) == 1
                            ? C::Width::Of(args.nest.count)
                            : args.nest.count;
  const int64_t packs = args.packed ? count / kLanes : 0;
  ForEachInGrid(
      packs, [&](int64_t i) { MapAt<C, kLanes>(args, i * kLanes, Inputs()); });
  ForEachInGrid(count - packs * kLanes, [&](int64_t i) {
    MapAt<C, 1>(args, packs * kLanes + i, Inputs());
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_MAP_H_
