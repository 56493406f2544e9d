// Running sums along lines; common/line_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_COMMON_CUMSUM_H_
#define SHAPEJIT_TEMPLATES_COMMON_CUMSUM_H_

#include "templates/common/line_args.h"
#include "templates/common/numeric.h"
#include "templates/common/reductions.h"

namespace sj::kernel {

template <typename C>
struct RunningSum {
  using Input = typename C::Input;
  using Output = Choose<kIsFloat<Input>, Input, int64_t>;
  using Total = Choose<kIsFloat<Input>, double, int64_t>;

  SJ_INLINE Output Next(Input term) {
    total = Combine<Sum>(total, term);
    return Convert<Output>(total);
  }

  SJ_INLINE void Scan(const LineArgs& args, int64_t from, int64_t to) {
    const auto input = args.LineOf<const Input>(0, from);
    const auto output = args.LineOf<Output>(1, to);
    for (int64_t i = 0; i < args.length; ++i) output[i] = Next(input[i]);
  }

  Total total = 0;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_CUMSUM_H_
