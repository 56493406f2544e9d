// What a plan has proved of its rows. Kernels leave out the code for all other
// rows, which is much of their time to compile. The Config has two Facts:
//
//   Length     Of a whole row.
//   LongInner  Extent::inner, in any launch whose rows are not short.

#ifndef SHAPEJIT_TEMPLATES_CPU_ROW_FACTS_H_
#define SHAPEJIT_TEMPLATES_CPU_ROW_FACTS_H_

#include "templates/common/base.h"

namespace sj::kernel {

template <typename C, typename Length = typename C::Length>
struct RowFacts;

template <typename C, int64_t kLeast, int64_t kMost, int64_t kDivisor>
struct RowFacts<C, Fact<kLeast, kMost, kDivisor>> {
  static constexpr int64_t kLeastLength = kLeast;
  static constexpr int64_t kMostLength = kMost;
  // Whether vectors may have to run across rows that are not short.
  static constexpr bool kHasLongColumns =
      !kSame<typename C::LongInner, Fact<1, 1>>;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ROW_FACTS_H_
