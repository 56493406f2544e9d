// common/ranking.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_RANKING_H_
#define SHAPEJIT_TEMPLATES_GPU_RANKING_H_

#include "templates/common/ranking.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void RankLines(const LineArgs& args) {
  const Nest& nest = args.starts;
  ForEachInGrid(nest.count, [&](int64_t line) {
    Ranking<C>::Run(
        args, Locate<kLineTensors>(nest, nest.rank, /*narrow=*/false, line).of);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_RANKING_H_
