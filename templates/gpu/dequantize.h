// Each thread writes one element. common/quantized/dequantize_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_DEQUANTIZE_H_
#define SHAPEJIT_TEMPLATES_GPU_DEQUANTIZE_H_

#include "templates/common/quantized/dequantize_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void Dequantize(const quantized::DequantizeArgs& args) {
  using Output = typename C::Output;
  const int64_t count = args.rows * args.depth;
  ForEachInGrid(count, [&](int64_t i) {
    const Division at = Divide(count <= kInt32Max, i, args.depth);
    const int64_t index = args.IndexFor<typename C::Index>(at.quotient);
    if (!args.Has(index)) return Report(args.fault, index, args.table_rows);
    const int64_t row = args.Wrap(index);
    const quantized::BlockOfWeights<C> block(
        args.weights, row, quantized::BlockAt<C>(at.remainder));
    static_cast<Output*>(args.output)[i] = Convert<Output>(
        block.Weight(quantized::CodeAt<C>(args.weights, row, at.remainder)));
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_DEQUANTIZE_H_
