// common/ranking.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_RANKING_H_
#define SHAPEJIT_TEMPLATES_CPU_RANKING_H_

#include "templates/common/ranking.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
void RankLines(const LineArgs& args, Task task) {
  const Interval lines = task.Share(args.starts.count);
  Cursor<kLineTensors> start(args.starts, args.starts.rank, 0, lines.begin);
  for (int64_t i = lines.begin; i < lines.end; ++i, start.Advance()) {
    Ranking<C>::Run(args, {start[0], start[1], start[2]});
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_RANKING_H_
