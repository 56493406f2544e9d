// What the kernels on rows share. A block takes one tile at a time, with its
// threads laid out as [tile.outer, step, tile.inner], all powers of 2. Those
// that differ only in the middle are a team, and work on the same row.
// common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ROW_TEAM_H_
#define SHAPEJIT_TEMPLATES_GPU_ROW_TEAM_H_

#include "templates/common/row_args.h"
#include "templates/common/row_methods.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/reduce.h"

namespace sj::kernel {

// This thread's coordinates in a tile.
SJ_INLINE Extent PlaceInTile(const Tiling& tiling) {
  const auto inner = static_cast<uint32_t>(tiling.tile.inner);
  const auto step = static_cast<uint32_t>(tiling.step);
  return {ThreadIndex() / inner / step, ThreadIndex() / inner % step,
          ThreadIndex() % inner};
}

// Every thread of the block calls this, and gets the result of its team.
template <typename Reduce, typename T>
SJ_INLINE T ReduceTeam(const Tiling& tiling, T value) {
  struct Posted {
    T by_thread[kBlockThreads];
  };
  const auto nearest = static_cast<int>(tiling.tile.inner);
#pragma unroll 1
  for (int mask = nearest; mask < nearest * tiling.step; mask *= 2) {
    if (mask < kWarpSize) {
      value = Reduce::Apply(value, ShuffleXor(value, mask));
      continue;
    }
    Posted& posted = Shared<Posted>();
    posted.by_thread[ThreadIndex()] = value;
    Barrier();
    value = Reduce::Apply(value, posted.by_thread[ThreadIndex() ^ mask]);
    Barrier();
  }
  return value;
}

SJ_INLINE int64_t OffsetAt(const Walk& walk, bool narrow, int64_t position) {
  int64_t offset = 0;
#pragma unroll 1
  for (int loop = 0; loop + 1 < walk.rank; ++loop) {
    const Division split = Divide(narrow, position, walk.sizes[loop]);
    offset += split.remainder * walk.strides[loop];
    position = split.quotient;
  }
  return offset + position * walk.strides[walk.rank - 1];
}

// Calls visit with each input's element at a position.
template <typename... Types, int... kIndex, typename Visit>
SJ_INLINE auto ReadAt(List<Types...>, Indices<kIndex...>,
                      const RowInput* inputs, bool narrow, int64_t position,
                      Visit visit) {
  return visit(inputs[kIndex].source.template Read<Types>(
      OffsetAt(inputs[kIndex].walk, narrow, position))...);
}

template <typename Types, typename Visit>
SJ_INLINE auto ReadAt(const RowInput* inputs, bool narrow, int64_t position,
                      Visit visit) {
  return ReadAt(Types(), IndicesBelow<Types::kSize>(), inputs, narrow, position,
                visit);
}

template <typename C>
SJ_INLINE typename C::Total LoadTotal(const RowArgs& args, int64_t position) {
  using Prologue = typename C::Prologue;
  return Convert<typename C::Total>(ReadAt<typename Prologue::Inputs>(
      args.prologue(), args.narrow, position,
      [](auto... x) { return Prologue::Apply(x...); }));
}

template <typename C>
SJ_INLINE void StoreTotal(const RowArgs& args, int64_t position,
                          typename C::Total total) {
  using Epilogue = typename C::Epilogue;
  const auto value = ReadAt<typename C::Parameters>(
      args.finish<C>(), args.narrow, position,
      [&](auto... parameters) { return FinishTotal<C>(total, parameters...); });
  auto* const output = static_cast<typename Epilogue::Result*>(args.output);
  output[OffsetAt(args.output_walk, args.narrow, position)] =
      ReadAt<typename Epilogue::Inputs>(
          args.finish<C>() + C::Parameters::kSize, args.narrow, position,
          [&](auto... x) { return Epilogue::Apply(value, x...); });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ROW_TEAM_H_
