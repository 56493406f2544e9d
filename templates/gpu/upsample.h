// Nearest-neighbour resizing. A thread finds its row once, and writes a pack of
// it. common/upsample_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_UPSAMPLE_H_
#define SHAPEJIT_TEMPLATES_GPU_UPSAMPLE_H_

#include "templates/common/upsample_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// Columns first..first+kLanes-1 of the output's row that is drawn from `row`.
template <int kLanes, typename T>
SJ_INLINE Pack<T, kLanes> SamplePack(const UpsampleLoop& columns, const T* row,
                                     int64_t first) {
  if (columns.repeats == 1 && columns.source_stride == 1 &&
      LaneOf<kLanes>(row) == 0) {
    return LoadPack<kLanes>(row + first);
  }
  Pack<T, kLanes> pack;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    pack[lane] = row[columns.SourceOffset(first + lane)];
  }
  return pack;
}

template <typename C>
SJ_INLINE void Upsample(const UpsampleArgs& args) {
  using T = typename C::Element;
  constexpr int kLanes = kPackBytes / sizeof(T);
  const UpsampleLoop& columns = args.loops[0];
  const bool narrow = args.count <= kInt32Max;
  const int64_t rows = Divide(narrow, args.count, columns.size).quotient;
  const int64_t packs_per_row = CeilDiv<int64_t>(columns.size, kLanes);

  ForEachInGrid(rows * packs_per_row, [&](int64_t i) {
    const auto* in = static_cast<const T*>(args.input);
    auto* out = static_cast<T*>(args.output);
    Division place = Divide(narrow, i, packs_per_row);
    const int64_t first = place.remainder * kLanes;
#pragma unroll 1
    for (int loop = 1; loop < args.rank; ++loop) {
      place = Divide(narrow, place.quotient, args.loops[loop].size);
      in += args.loops[loop].SourceOffset(place.remainder);
      out += place.remainder * args.loops[loop].stride;
    }
    const int64_t end = Min(first + kLanes, columns.size);
    if (end - first == kLanes && columns.stride == 1 &&
        LaneOf<kLanes>(out) == 0) {
      return StorePack(out + first, SamplePack<kLanes>(columns, in, first));
    }
#pragma unroll 1
    for (int64_t column = first; column < end; ++column) {
      out[column * columns.stride] = in[columns.SourceOffset(column)];
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_UPSAMPLE_H_
