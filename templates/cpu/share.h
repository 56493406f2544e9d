// How tasks share out their work. The library's own kernels include this too.

#ifndef SHAPEJIT_TEMPLATES_CPU_SHARE_H_
#define SHAPEJIT_TEMPLATES_CPU_SHARE_H_

#include "templates/common/base.h"

namespace sj::kernel {

struct Interval {
  int64_t begin;
  int64_t end;

  SJ_INLINE int64_t size() const { return end - begin; }
  SJ_INLINE bool Contains(int64_t value) const {
    return static_cast<uint64_t>(value) - begin < static_cast<uint64_t>(size());
  }
};

struct Task {
  int64_t index;
  int64_t count;

  // This task's part of [0, total), cut at multiples of `granule`.
  SJ_INLINE Interval Share(int64_t total, int64_t granule = 1) const {
    if (count == 1) return {0, total};
    const int64_t granules = CeilDiv(total, granule);
    const auto cut = [&](int64_t task) {
      const int64_t before =
          granules / count * task + Min(task, granules % count);
      return before == granules ? total : before * granule;
    };
    return {cut(index), cut(index + 1)};
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SHARE_H_
