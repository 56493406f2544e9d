// Each task writes an equal stretch of the output, however unequal the inputs.
// common/chunk_cat_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_CHUNK_CAT_H_
#define SHAPEJIT_TEMPLATES_CPU_CHUNK_CAT_H_

#include "templates/common/chunk_cat_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/task.h"
#include "templates/cpu/writer.h"

namespace sj::kernel {

template <typename Output, typename Input>
SJ_INLINE void ConvertRun(Output* __restrict out, const Input* __restrict in,
                          int64_t count) {
#pragma clang loop interleave_count(2)
  for (int64_t i = 0; i < count; ++i) out[i] = Convert<Output>(in[i]);
}

template <typename C>
void ChunkCat(const ChunkCatArgs& args, Task task) {
  using Input = typename C::Input;
  using Output = typename C::Output;
  const Interval share =
      task.Share(args.outer * args.chunks * args.width, kLineBytes);
  const int64_t first_row = share.begin / args.width;
  int64_t outer = first_row / args.chunks;
  int64_t chunk = first_row % args.chunks;
  int64_t column = share.begin % args.width;
  int input = InputOfColumn(args, column);
  Output* row = static_cast<Output*>(args.output) + first_row * args.row_stride;

  Writer<Output> writer(args.stream);
  for (int64_t left = share.size(); left > 0;) {
    const ChunkRest<Input> rest =
        RestOfChunk<Input>(args.inputs[input], outer, chunk, column);
    const int64_t columns = Min(rest.columns, left);
    const int64_t elements = Min(rest.elements, left);
    writer.Write(row + column, elements,
                 [&](Output* out, int64_t first, int64_t count) {
                   ConvertRun(out, rest.data + first, count);
                 });
    writer.Write(row + column + elements, columns - elements,
                 [](Output* out, int64_t /*first*/, int64_t count) {
                   __builtin_memset(out, 0, count * sizeof(Output));
                 });
    left -= columns;
    column += columns;
    if (++input < args.input_count) continue;
    input = 0;
    column = 0;
    row += args.row_stride;
    if (++chunk < args.chunks) continue;
    chunk = 0;
    ++outer;
  }
  writer.Finish();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CHUNK_CAT_H_
