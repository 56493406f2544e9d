// common/map_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_CHECK_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_CHECK_H_

#include "templates/common/map_args.h"
#include "templates/cpu/input_blocks.h"

namespace sj::kernel {

template <typename C>
void MapCheck(const MapArgs& args, Task task) {
  using T = At<typename C::Inputs, 0>;
  const auto is_bad = [](T x) { return C::Function::Apply(Widen(x)); };
  ForEachInputBlock<C>(args, task, [&](int64_t count, const T* in) {
    Unsigned<sizeof(T)> found = 0;
#pragma clang loop interleave_count(2)
    for (int64_t i = 0; i < count; ++i) found |= is_bad(in[i]) ? 1 : 0;
    for (int64_t i = 0; found != 0 && i < count; ++i) {
      if (!is_bad(in[i])) continue;
      return Report(args.fault, BitCast<int64_t>(Convert<double>(in[i])), 0);
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_CHECK_H_
