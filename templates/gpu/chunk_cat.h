// Each thread finds the input of one aligned pack of the output.
// common/chunk_cat_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_CHUNK_CAT_H_
#define SHAPEJIT_TEMPLATES_GPU_CHUNK_CAT_H_

#include "templates/common/chunk_cat_args.h"
#include "templates/common/numeric.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// `out` is aligned like the pack. `in` need not be.
template <int kLanes, typename Output, typename Input>
SJ_INLINE void ConvertPack(Output* out, const Input* in) {
  Pack<Input, kLanes> inputs;
  if (LaneOf<kLanes>(in) == 0) {
    inputs = LoadPack<kLanes>(in);
  } else {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) inputs[lane] = in[lane];
  }
  Pack<Output, kLanes> outputs;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    outputs[lane] = Convert<Output>(inputs[lane]);
  }
  StorePack(out, outputs);
}

template <typename C>
SJ_INLINE void ChunkCat(const ChunkCatArgs& args) {
  using Input = typename C::Input;
  using Output = typename C::Output;
  constexpr int kLanes = kPackBytes / Max(sizeof(Input), sizeof(Output));
  // Enough for a row that starts in the last lane of a pack.
  const int64_t packs_per_row =
      CeilDiv<int64_t>(args.width + kLanes - 1, kLanes);
  const int64_t packs = args.outer * args.chunks * packs_per_row;
  const bool narrow = packs <= kInt32Max;

  ForEachInGrid(packs, [&](int64_t i) {
    const Division pack = Divide(narrow, i, packs_per_row);
    const Division chunk = Divide(narrow, pack.quotient, args.chunks);
    Output* const row =
        static_cast<Output*>(args.output) + pack.quotient * args.row_stride;
    const int64_t first = pack.remainder * kLanes - LaneOf<kLanes>(row);
    const int64_t end = Min(first + kLanes, args.width);
    int64_t column = Max<int64_t>(first, 0);
    // Only at the ends of a chunk does this take more than one turn.
#pragma unroll 1
    for (int input = InputOfColumn(args, column); column < end; ++input) {
      const ChunkRest<Input> rest = RestOfChunk<Input>(
          args.inputs[input], chunk.quotient, chunk.remainder, column);
      const int64_t columns = Min(rest.columns, end - column);
      if (Min(columns, rest.elements) == kLanes) {
        return ConvertPack<kLanes>(row + column, rest.data);
      }
#pragma unroll 1
      for (int j = 0; j < columns; ++j) {
        row[column++] =
            j < rest.elements ? Convert<Output>(rest.data[j]) : Output{};
      }
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_CHUNK_CAT_H_
