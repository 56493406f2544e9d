// common/index_check_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_INDEX_CHECK_H_
#define SHAPEJIT_TEMPLATES_CPU_INDEX_CHECK_H_

#include "templates/common/index_check_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
void CheckIndices(const IndexCheckArgs& args, Task task) {
  const Nest& nest = args.nest;
  const int64_t size = args.axis_size;
  const auto check_row = [&](const Cursor<1>& row, Interval columns) {
    const auto* indices =
        static_cast<const typename C::Index*>(args.indices) + row[0];
    const int64_t stride = nest.strides[0][0];
    // Negative for an index outside -size..size-1, and needs no comparison.
    const auto margin = [size](int64_t index) {
      return size - 1 - (index < 0 ? ~index : index);
    };
    if (stride == 1) {
      int64_t margins = 0;
#pragma clang loop interleave_count(2)
      for (int64_t i = columns.begin; i < columns.end; ++i) {
        margins |= margin(indices[i]);
      }
      if (margins >= 0) return;
    }
    for (int64_t i = columns.begin; i < columns.end; ++i) {
      const int64_t index = indices[i * stride];
      if (margin(index) < 0) return Report(args.fault, index, size);
    }
  };
  ForEachRow<1>(nest, nest.rank, nest.sizes[0], task.Share(nest.count),
                check_row);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_INDEX_CHECK_H_
