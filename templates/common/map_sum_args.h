// The sum of an elementwise function's values, which are never stored.
//
// The Config and the first kernel's arguments are those of map_args.h. The
// function also has MustNotBeNegative, with the same parameters; where that is
// negative, it is reported as a fault.
// A function with a logarithm in it may have Split and kLogWeight, as in
// gaussian_nll.h, which spare a CPU all but one logarithm for each block.
//
// Each block or task sums its share, and a second launch adds those up in a
// fixed order, so every run gives the same bits.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MAP_SUM_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MAP_SUM_ARGS_H_

#include "templates/common/map_args.h"

namespace sj::kernel {

struct MapSumFinishArgs {
  const double* partials;
  int64_t count;
  double divisor;
  void* output;  // One element of type Output.
  const uint32_t* failed;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MAP_SUM_ARGS_H_
