// common/largest_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_LARGEST_H_
#define SHAPEJIT_TEMPLATES_CPU_LARGEST_H_

#include "templates/common/largest_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <bool kRefuseNegative, typename T>
SJ_INLINE int64_t LargestIn(const T* elements, Interval share,
                            FaultSink fault) {
  int64_t lowest = 0;
  int64_t largest = -1;
  for (int64_t i = share.begin; i < share.end; ++i) {
    lowest = Min<int64_t>(lowest, elements[i]);
    largest = Max<int64_t>(largest, elements[i]);
  }
  if (kRefuseNegative && lowest < 0) Report(fault, lowest, 0);
  return largest;
}

template <typename C>
void Largest(const LargestArgs& args, Task task) {
  args.largest[task.index] = LargestIn<C::kRefuseNegative>(
      static_cast<const typename C::Element*>(args.elements),
      task.Share(args.count), args.fault);
}

template <typename C>
void LargestOfPartials(const LargestArgs& args, Task /*task*/) {
  *args.largest = LargestIn<false>(static_cast<const int64_t*>(args.elements),
                                   {0, args.count}, args.fault);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_LARGEST_H_
