// The elementwise kernel; common/map_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_MAP_H_
#define SHAPEJIT_TEMPLATES_GPU_MAP_H_

#include "templates/common/map_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// Reads kLanes neighbours in loop 0.
template <typename C, int kLanes, typename Visit, int... kInput>
SJ_INLINE void VisitPack(const MapArgs& args, int64_t position, Visit visit,
                         Indices<kInput...>) {
  const auto rank = static_cast<int>(C::Rank::Of(args.nest.rank));
  const auto at =
      Locate<kMapOperands<C>>(args.nest, rank, args.narrow, position);
  constexpr int kFirst = kMapOutputs<C>;
  visit(Lanes<kLanes>(), at,
        ReadInput<At<typename C::Inputs, kInput>, kLanes>(
            args.nest.operands[kFirst + kInput].source, at.of[kFirst + kInput],
            At<typename C::Strides, kFirst + kInput>::Of(
                args.nest.stride(0, kFirst + kInput)))...);
}

// Covers the nest with calls visit(Lanes<N>(), the operands' Offsets, a pack of
// each input).
template <typename C, typename Visit>
SJ_INLINE void ForEachMapPack(const MapArgs& args, Visit visit) {
  using Inputs = IndicesBelow<C::Inputs::kSize>;
  constexpr int kLanes = kPackBytes / WidestStored<C>();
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

template <int kIndex, typename T, int kLanes>
struct NumberedPack {
  Pack<T, kLanes> pack;
};

// A pack for each of a List of types.
template <int kLanes, typename Types, typename Numbers>
struct NumberedPacks;
template <int kLanes, typename... Types, int... kIndex>
struct NumberedPacks<kLanes, List<Types...>, Indices<kIndex...>>
    : NumberedPack<kIndex, Types, kLanes>... {};

template <int kIndex, typename T, int kLanes>
SJ_INLINE Pack<T, kLanes>& PackAt(NumberedPack<kIndex, T, kLanes>& packs) {
  return packs.pack;
}

template <int kOutput, typename T, int kLanes, int kOperands>
SJ_INLINE void WriteOutput(const MapArgs& args, const Offsets<kOperands>& at,
                           const Pack<T, kLanes>& pack) {
  void* const data = const_cast<void*>(args.nest.operands[kOutput].source.data);
  StorePack(static_cast<T*>(data) + at.of[kOutput], pack);
}

template <typename C, typename... Kept, int... kKept>
SJ_INLINE void MapPacks(const MapArgs& args, List<Kept...>, Indices<kKept...>) {
  ForEachMapPack<C>(args, [&](auto lanes, const auto& at, const auto&... in) {
    constexpr int kLanes = decltype(lanes)::kSize;
    Pack<typename C::Output, kLanes> result;
    [[maybe_unused]] NumberedPacks<kLanes, List<Kept...>, Indices<kKept...>>
        kept;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      result[lane] = ToOutput<C>(C::Function::Apply(
          ToOperand<C>(in[lane])..., PackAt<kKept>(kept)[lane]...));
    }
    WriteOutput<0>(args, at, result);
    (WriteOutput<1 + kKept>(args, at, PackAt<kKept>(kept)), ...);
  });
}

template <typename C>
SJ_INLINE void Map(const MapArgs& args) {
  if (args.skip != nullptr && *args.skip != 0) return;
  MapPacks<C>(args, typename C::Kept(), IndicesBelow<C::Kept::kSize>());
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_MAP_H_
