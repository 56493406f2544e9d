// Each task writes an equal stretch of the output. common/gather_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_GATHER_H_
#define SHAPEJIT_TEMPLATES_CPU_GATHER_H_

#include "templates/common/gather_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"
#include "templates/cpu/writer.h"

namespace sj::kernel {

template <typename C>
void Gather(const GatherArgs& shared_args, Task task) {
  using Element = typename C::Element;
  using Index = typename C::Index;
  // No store can change a copy, so its members stay in registers.
  const GatherArgs args = shared_args;
  const Nest& nest = shared_args.nest;
  const int64_t out_step = nest.strides[0][kGatherOutput];
  const int64_t in_step = nest.strides[0][kGatherInput];
  const int64_t index_step = nest.strides[0][kGatherIndices];
  // Below a cache line, calling the C library costs more than it saves.
  const bool copies_rows = out_step == 1 && in_step == 1 && index_step == 0 &&
                           nest.sizes[0] * sizeof(Element) >= kLineBytes;

  Writer<Element> writer(args.stream);
  const auto gather_row = [&](const auto& row, Interval columns) {
    auto* out = static_cast<Element*>(args.output) + row[kGatherOutput];
    const auto* in =
        static_cast<const Element*>(args.input) + row[kGatherInput];
    const auto* indices =
        static_cast<const Index*>(args.indices) + row[kGatherIndices];
    if (copies_rows && NamesSlice(args, *indices)) {
      in += SliceOffset(args, *indices) + columns.begin;
      return writer.Write(out + columns.begin, columns.size(),
                          [&](Element* to, int64_t first, int64_t count) {
                            __builtin_memcpy(to, in + first,
                                             count * sizeof(Element));
                          });
    }
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      const int64_t index = indices[i * index_step];
      if (!NamesSlice(args, index)) return Report(args.fault, index, args.size);
      out[i * out_step] = in[i * in_step + SliceOffset(args, index)];
    }
  };
  ForEachRow<kGatherOperands>(nest, nest.rank, nest.sizes[0],
                              task.Share(nest.count, kLineBytes), gather_row);
  writer.Finish();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_GATHER_H_
