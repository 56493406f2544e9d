// Cuts inputs into chunks, and joins the chunks of the same number.
//
// Config: the types Input and Output.

#ifndef SHAPEJIT_TEMPLATES_COMMON_CHUNK_CAT_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_CHUNK_CAT_ARGS_H_

#include "templates/common/base.h"

namespace sj::kernel {

// A contiguous input, seen as [outer, length]. It is not empty.
struct ChunkedInput {
  const void* data;
  int64_t length;
  // Its chunks go to these columns. Where they run past `length`, they are 0.
  int64_t first_column;
  int64_t columns;
};

constexpr int kChunkedInputsPerLaunch = 120;

// One batch of the inputs, whose columns follow one another from 0 on.
struct ChunkCatArgs {
  void* output;  // [outer, chunks, width]
  int64_t outer;
  int64_t chunks;
  int64_t width;
  int64_t row_stride;  // Of the output, which other batches share.
  int32_t input_count;
  bool stream;  // Whether a CPU writes past its caches.
  ChunkedInput inputs[kChunkedInputsPerLaunch];
};
static_assert(sizeof(ChunkCatArgs) <= 4096, "the limit of GPU arguments");

// The input that a column comes from.
SJ_INLINE int InputOfColumn(const ChunkCatArgs& args, int64_t column) {
  int first = 0;
  for (int count = args.input_count; count > 1; count -= count / 2) {
    const int middle = first + count / 2;
    if (args.inputs[middle].first_column <= column) first = middle;
  }
  return first;
}

// What lies ahead in an input, from one cell of the output on.
template <typename T>
struct ChunkRest {
  const T* data;
  int64_t elements;  // At `data`. Padding follows.
  int64_t columns;   // Up to the next input, with the padding.
};

template <typename T>
SJ_INLINE ChunkRest<T> RestOfChunk(const ChunkedInput& input, int64_t outer,
                                   int64_t chunk, int64_t column) {
  const int64_t done = column - input.first_column;
  const int64_t columns = input.columns - done;
  const int64_t position = Min(chunk * input.columns + done, input.length);
  return {static_cast<const T*>(input.data) + outer * input.length + position,
          Min(columns, input.length - position), columns};
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_CHUNK_CAT_ARGS_H_
