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

// Reads kLanes neighbours in loop 0.
template <typename C, int kLanes, typename Visit, int... kInput>
SJ_INLINE void VisitPack(const MapArgs& args, int64_t position, Visit visit,
                         Indices<kInput...>) {
  const auto rank = static_cast<int>(C::Rank::Of(args.nest.rank));
  const auto at =
      Locate<C::Inputs::kSize + 1>(args.nest, rank, args.narrow, position);
  visit(Lanes<kLanes>(), at.of[0],
        ReadInput<At<typename C::Inputs, kInput>, kLanes>(
            args.inputs[kInput], at.of[kInput + 1],
            At<typename C::Strides, kInput + 1>::Of(
                args.nest.strides[0][kInput + 1]))...);
}

template <typename Output, typename... Inputs>
SJ_INLINE constexpr int MapLanes(List<Inputs...>) {
  return kPackBytes / WidestOf<Output, Inputs...>();
}

// Covers the nest with calls visit(Lanes<N>(), the output's offset, a pack of
// each input).
template <typename C, typename Visit>
SJ_INLINE void ForEachMapPack(const MapArgs& args, Visit visit) {
  using Inputs = IndicesBelow<C::Inputs::kSize>;
  constexpr int kLanes = MapLanes<typename C::Output>(typename C::Inputs());
  const int64_t count = C::Rank::Of(args.nest.rank) == 1
                            ? C::Width::Of(args.nest.count)
                            : args.nest.count;
  const int64_t packs = args.packed ? count / kLanes : 0;
  ForEachInGrid(packs, [&](int64_t i) {
    VisitPack<C, kLanes>(args, i * kLanes, visit, Inputs());
  });
  ForEachInGrid(count - packs * kLanes, [&](int64_t i) {
    VisitPack<C, 1>(args, packs * kLanes + i, visit, Inputs());
  });
}

template <typename C>
SJ_INLINE void Map(const MapArgs& args) {
  using Output = typename C::Output;
  if (args.skip != nullptr && *args.skip != 0) return;
  ForEachMapPack<C>(args, [&](auto lanes, int64_t offset, const auto&... in) {
    constexpr int kLanes = decltype(lanes)::kSize;
    Pack<Output, kLanes> result;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      result[lane] = ToOutput<C>(C::Function::Apply(ToOperand<C>(in[lane])...));
    }
    StorePack(static_cast<Output*>(args.output) + offset, result);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_MAP_H_
