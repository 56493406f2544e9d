// Each task writes an equal stretch of the output. common/gather_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_GATHER_H_
#define SHAPEJIT_TEMPLATES_CPU_GATHER_H_

#include "templates/common/gather_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Makes each copy only when it is told of the next one, whose source it starts
// to fetch first. Rows lie anywhere in a table, so no hardware foresees them.
class LateCopier {
 public:
  SJ_INLINE void Copy(void* to, const void* from, int64_t bytes) {
    __builtin_prefetch(from);
    Finish();
    to_ = to;
    from_ = from;
    bytes_ = bytes;
  }

  SJ_INLINE void Finish() {
    if (bytes_ > 0) __builtin_memcpy(to_, from_, bytes_);
  }

 private:
  void* to_ = nullptr;
  const void* from_ = nullptr;
  int64_t bytes_ = 0;
};

template <typename C>
void Gather(const GatherArgs& args, Task task) {
  using Element = typename C::Element;
  using Index = typename C::Index;
  const Nest& nest = args.nest;
  const GatherAxis axis = args.axis;
  const int64_t out_step = nest.strides[0][kGatherOutput];
  const int64_t in_step = nest.strides[0][kGatherInput];
  const int64_t index_step = nest.strides[0][kGatherIndices];
  // For a few elements, calling the C library costs more than it saves.
  const bool copies_rows =
      out_step == 1 && in_step == 1 && index_step == 0 && nest.sizes[0] >= 8;

  LateCopier copier;
  const auto gather_row = [&](const auto& row, Interval columns) {
    auto* out = static_cast<Element*>(args.output) + row[kGatherOutput];
    const auto* in =
        static_cast<const Element*>(args.input) + row[kGatherInput];
    const auto* indices =
        static_cast<const Index*>(args.indices) + row[kGatherIndices];
    if (copies_rows && axis.Has(*indices)) {
      return copier.Copy(out + columns.begin,
                         in + axis.OffsetOf(*indices) + columns.begin,
                         columns.size() * sizeof(Element));
    }
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      const int64_t index = indices[i * index_step];
      if (!axis.Has(index)) return Report(args.fault, index, axis.size);
      out[i * out_step] = in[i * in_step + axis.OffsetOf(index)];
    }
  };
  ForEachRow<kGatherOperands>(nest, nest.rank, nest.sizes[0],
                              task.Share(nest.count, kLineBytes), gather_row);
  copier.Finish();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_GATHER_H_
