// Each thread takes one block. common/quantized/quantize_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_QUANTIZE_H_
#define SHAPEJIT_TEMPLATES_GPU_QUANTIZE_H_

#include "templates/common/quantized/quantize_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Quantize(const quantized::QuantizeArgs& args) {
  const int64_t count = args.rows * args.blocks;
  ForEachInGrid(count, [&](int64_t i) {
    const Division at = Divide(count <= kInt32Max, i, args.blocks);
    quantized::QuantizeBlock<C>(args, at.quotient, at.remainder);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_QUANTIZE_H_
