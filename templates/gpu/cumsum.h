// common/cumsum.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_CUMSUM_H_
#define SHAPEJIT_TEMPLATES_GPU_CUMSUM_H_

#include "templates/common/cumsum.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Cumsum(const LineArgs& args) {
  const Nest& nest = args.starts;
  ForEachInGrid(nest.count, [&](int64_t line) {
    const auto start = Locate<2>(nest, nest.rank, /*narrow=*/false, line);
    RunningSum<C>().Scan(args, start.of[0], start.of[1]);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_CUMSUM_H_
