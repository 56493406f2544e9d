// What the kernels on rows share. A block takes one tile at a time, with its
// threads laid out as [tile.outer, step, tile.inner], all powers of 2. Those
// that differ only in the middle are a team, and work on the same row. They
// take turns at its runs, whether or not those can be moved as packs.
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

// An input's whole run at a position.
template <typename T, int kRun>
SJ_INLINE Pack<T, kRun> ReadRun(const RowInput& input, bool narrow,
                                int64_t position) {
  return ReadInput<T, kRun>(input.source,
                            OffsetAt(input.walk, narrow, position),
                            input.walk.strides[0]);
}

// Calls visit with each input's whole run at a position.
template <int kRun, typename... Types, int... kIndex, typename Visit>
SJ_INLINE void ReadRuns(List<Types...>, Indices<kIndex...>,
                        const RowInput* inputs, bool narrow, int64_t position,
                        Visit visit) {
  visit(ReadRun<Types, kRun>(inputs[kIndex], narrow, position)...);
}

template <typename Types, int kRun, typename Visit>
SJ_INLINE void ReadRuns(const RowInput* inputs, bool narrow, int64_t position,
                        Visit visit) {
  ReadRuns<kRun>(Types(), IndicesBelow<Types::kSize>(), inputs, narrow,
                 position, visit);
}

// Whether there are registers for a run of each.
template <int kRun, typename... Types>
SJ_INLINE constexpr bool HasRoomFor(List<Types...> /*inputs*/) {
  return kRun > 1 && kRun * (sizeof(Types) + ... + 0) <= 4 * kPackBytes;
}

// Calls take(i, total) for the first `count` of a run, in order.
template <typename C, typename Take>
SJ_INLINE void LoadTotals(const RowArgs& args, int64_t position, int count,
                          Take take) {
  using Prologue = typename C::Prologue;
  using Inputs = typename Prologue::Inputs;
  const auto apply = [](auto... x) {
    return Convert<typename C::Total>(Prologue::Apply(x...));
  };
  if constexpr (HasRoomFor<C::kRun>(Inputs())) {
    if (args.packs_prologue && count == C::kRun) {
      return ReadRuns<Inputs, C::kRun>(args.prologue(), args.narrow, position,
                                       [&](const auto&... runs) {
#pragma unroll
                                         for (int i = 0; i < C::kRun; ++i)
                                           take(i, apply(runs[i]...));
                                       });
    }
  }
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    take(i, ReadAt<Inputs>(args.prologue(), args.narrow, position + i, apply));
  }
}

template <typename C>
SJ_INLINE auto* OutputAt(const RowArgs& args, int64_t position) {
  return static_cast<typename C::Epilogue::Result*>(args.output) +
         OffsetAt(args.output_walk, args.narrow, position);
}

template <typename C>
SJ_INLINE void StoreTotal(const RowArgs& args, int64_t position,
                          typename C::Total total) {
  using Epilogue = typename C::Epilogue;
  const auto value = ReadAt<typename C::Parameters>(
      args.finish<C>(), args.narrow, position,
      [&](auto... parameters) { return FinishTotal<C>(total, parameters...); });
  *OutputAt<C>(args, position) = ReadAt<typename Epilogue::Inputs>(
      args.finish<C>() + C::Parameters::kSize, args.narrow, position,
      [&](auto... x) { return Epilogue::Apply(value, x...); });
}

// Stores total_of(i) for the first `count` of a run.
template <typename C, typename TotalOf>
SJ_INLINE void StoreTotals(const RowArgs& args, int64_t position, int count,
                           TotalOf total_of) {
  using Epilogue = typename C::Epilogue;
  using Inputs = typename Epilogue::Inputs;
  using Parameters = typename C::Parameters;
  constexpr int kRun = C::kRun;
  if constexpr (HasRoomFor<kRun>(Inputs()) && HasRoomFor<kRun>(Parameters())) {
    if (args.packs_finish && count == kRun) {
      Pack<typename C::Value, kRun> values;
      ReadRuns<Parameters, kRun>(
          args.finish<C>(), args.narrow, position, [&](const auto&... runs) {
#pragma unroll
            for (int i = 0; i < kRun; ++i)
              values[i] = FinishTotal<C>(total_of(i), runs[i]...);
          });
      Pack<typename Epilogue::Result, kRun> results;
      ReadRuns<Inputs, kRun>(args.finish<C>() + Parameters::kSize, args.narrow,
                             position, [&](const auto&... runs) {
#pragma unroll
                               for (int i = 0; i < kRun; ++i)
                                 results[i] =
                                     Epilogue::Apply(values[i], runs[i]...);
                             });
      return StorePack(OutputAt<C>(args, position), results);
    }
  }
#pragma unroll 1
  for (int i = 0; i < count; ++i)
    StoreTotal<C>(args, position + i, total_of(i));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ROW_TEAM_H_
