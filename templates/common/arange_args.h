// Fills a tensor of one dim with start, start + step and so on.
//
// Config: the type Output.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ARANGE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ARANGE_ARGS_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

struct ArangeArgs {
  void* output;
  int64_t count;
  int64_t stride;
  int64_t start;
  int64_t step;
};

template <typename C>
SJ_INLINE void StoreTerm(const ArangeArgs& args, int64_t i) {
  // The term fits 64 bits where the product alone may not.
  const uint64_t term =
      static_cast<uint64_t>(args.start) + static_cast<uint64_t>(args.step) * i;
  static_cast<typename C::Output*>(args.output)[i * args.stride] =
      Convert<typename C::Output>(static_cast<int64_t>(term));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ARANGE_ARGS_H_
