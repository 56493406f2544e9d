// Elementwise functions too small for a file of their own.
//
// A functor has a static Apply, which takes and returns Wide types. It may also
// have Try(int& missed, ...): a form with no branches, for vector units, that
// sets `missed` for arguments it cannot do exactly.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_

#include "templates/common/base.h"

namespace sj::kernel {

struct Identity {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return x;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FUNCTORS_H_
