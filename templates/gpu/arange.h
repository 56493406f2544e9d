// common/arange_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ARANGE_H_
#define SHAPEJIT_TEMPLATES_GPU_ARANGE_H_

#include "templates/common/arange_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Arange(const ArangeArgs& args) {
  ForEachInGrid(args.count, [&](int64_t i) { StoreTerm<C>(args, i); });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ARANGE_H_
