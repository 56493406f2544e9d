// common/quantized/quantize_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZE_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZE_H_

#include "templates/common/quantized/quantize_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Quantize(const quantized::QuantizeArgs& args, Task task) {
  const Interval share = task.Share(args.rows);
  for (int64_t row = share.begin; row < share.end; ++row) {
    for (int64_t block = 0; block < args.blocks; ++block) {
      quantized::QuantizeBlock<C>(args, row, block);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZE_H_
