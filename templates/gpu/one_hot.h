// One-hot encoding in one pass: each thread works out a pack of the output.
// common/one_hot_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ONE_HOT_H_
#define SHAPEJIT_TEMPLATES_GPU_ONE_HOT_H_

#include "templates/common/numeric.h"
#include "templates/common/one_hot_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void OneHot(const OneHotArgs& args) {
  using Output = typename C::Output;
  const auto* indices = static_cast<const typename C::Index*>(args.indices);
  auto* output = static_cast<Output*>(args.output);
  const auto on = Convert<Output>(args.on.Read<typename C::On>(0));
  const auto off = Convert<Output>(args.off.Read<typename C::Off>(0));
  const int64_t classes = Max<int64_t>(C::Classes::Of(args.classes), 1);
  const int64_t inner = Max<int64_t>(C::Inner::Of(args.inner), 1);
  const int64_t count = args.outer * classes * inner;
  const bool narrow = count <= kInt32Max;

  ForEachPack<kPackBytes / sizeof(Output)>(
      output, count, [&](auto lanes, int64_t first) {
        constexpr int kLanes = decltype(lanes)::kSize;
        const Division line =
            inner == 1 ? Division{first, 0} : Divide(narrow, first, inner);
        const Division plane = Divide(narrow, line.quotient, classes);
        const auto* row = indices + plane.quotient * inner;
        int64_t own_class = plane.remainder;
        int64_t column = line.remainder;
        int64_t hot = 0;
        Pack<Output, kLanes> pack;
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          if (lane == 0 || inner != 1 || own_class == 0) {
            hot = ClassOf<C>(row[column], classes);
          }
          pack[lane] = hot == own_class ? on : off;
          if (++column < inner) continue;
          column = 0;
          if (++own_class < classes) continue;
          own_class = 0;
          row += inner;
        }
        StorePack(output + first, pack);
      });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ONE_HOT_H_
