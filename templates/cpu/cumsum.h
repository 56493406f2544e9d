// common/cumsum.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_CUMSUM_H_
#define SHAPEJIT_TEMPLATES_CPU_CUMSUM_H_

#include "templates/common/cumsum.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// For lines that are neighbours in both tensors, so that memory is read in
// order and the sums are independent.
template <typename C>
SJ_INLINE void ScanAbreast(const LineArgs& args, int64_t from, int64_t to,
                           Interval lines) {
  using Scanner = RunningSum<C>;
  constexpr int64_t kAbreast = 512;
  for (int64_t first = lines.begin; first < lines.end; first += kAbreast) {
    const auto input = args.LineOf<const typename C::Input>(0, from + first);
    const auto output = args.LineOf<typename Scanner::Output>(1, to + first);
    const int64_t count = Min(kAbreast, lines.end - first);
    Scanner sums[kAbreast];
    for (int64_t i = 0; i < args.length; ++i) {
      for (int64_t j = 0; j < count; ++j) {
        (&output[i])[j] = sums[j].Next((&input[i])[j]);
      }
    }
  }
}

template <typename C>
void Cumsum(const LineArgs& args, Task task) {
  constexpr int64_t kFewLines = 8;
  const Nest& nest = args.starts;
  const int64_t from_step = nest.stride(0, 0);
  const int64_t to_step = nest.stride(0, 1);
  ForEachRow<2>(
      nest, nest.rank, nest.sizes[0], task.Share(nest.count),
      [&](const Cursor<2>& row, Interval lines) {
        if (from_step == 1 && to_step == 1 && lines.size() >= kFewLines) {
          return ScanAbreast<C>(args, row[0], row[1], lines);
        }
        for (int64_t j = lines.begin; j < lines.end; ++j) {
          RunningSum<C>().Scan(args, row[0] + j * from_step,
                               row[1] + j * to_step);
        }
      });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CUMSUM_H_
