// common/arange_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ARANGE_H_
#define SHAPEJIT_TEMPLATES_CPU_ARANGE_H_

#include "templates/common/arange_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
void Arange(const ArangeArgs& args, Task task) {
  const Interval share = task.Share(args.count);
  const ArangeArgs local = args;  // Which no store can change.
  for (int64_t i = share.begin; i < share.end; ++i) StoreTerm<C>(local, i);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ARANGE_H_
