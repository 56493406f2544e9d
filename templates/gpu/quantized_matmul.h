// Each thread computes one element of the output, and rounds the activations
// for itself. common/quantized/product_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_
#define SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_

#include "templates/common/quantized/product_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {
namespace quantized {

// The sum over the positions from `first` up to `end`, which share their scale
// of the activations and that of the weights. Long ones are summed in f64.
template <typename C, typename Activation>
SJ_INLINE double SumOfBlock(const Tensors& weights, int64_t column,
                            int64_t first, int64_t end, Activation activation) {
  using Total = Choose<(kRoundedTogether<C> > 512), double, float>;
  uint32_t largest = 0;
#pragma unroll 1
  for (int64_t k = first; C::kRounds && k < end; ++k) {
    largest = Max(largest, MagnitudeBits(activation(k)));
  }
  const ActivationRounder rounder(largest);
  const BlockOfWeights<C> block(weights, column, BlockAt<C>(first));
  Total sum = 0;
#pragma unroll 1
  for (int64_t k = first; k < end; ++k) {
    const float number = C::kRounds
                             ? rounder.Shifted(activation(k)) - kIntegerRounder
                             : activation(k);
    sum = MultiplyAdd<Total>(number, CodeAt<C>(weights, column, k) - block.zero,
                             sum);
  }
  return static_cast<double>(sum) * block.scale *
         (C::kRounds ? rounder.scale() : 1);
}

template <typename C, int... kInput>
SJ_INLINE void ComputeElement(const ProductArgs& args, int64_t index,
                              Indices<kInput...> /*inputs*/) {
  const MatmulArgs& product = args.product;
  const Division across = Divide(false, index, product.columns);
  const Division down = Divide(false, across.quotient, product.rows);
  const int64_t row = down.remainder;
  const int64_t column = across.remainder;
  const BatchItem<C> item(product, down.quotient);
  const auto activation = [&](int64_t k) {
    return Widen(
        *item.template Element<kMatmulLeft, const typename C::Product>(row, k));
  };
  double sum = 0;
#pragma unroll 1
  for (int64_t k = 0; k < product.depth; k += kRoundedTogether<C>) {
    sum +=
        SumOfBlock<C>(args.weights, column, k,
                      Min(k + kRoundedTogether<C>, product.depth), activation);
  }
  *item.Output(row, column) =
      Finish<C>(0, 0, sum, *item.template Input<kInput>(row, column)...);
}

}  // namespace quantized

template <typename C>
SJ_INLINE void QuantizedMatmul(const quantized::ProductArgs& args) {
  const MatmulArgs& product = args.product;
  ForEachInGrid(product.batches * product.rows * product.columns,
                [&](int64_t i) {
                  quantized::ComputeElement<C>(args, i, EpilogueInputs<C>());
                });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_QUANTIZED_MATMUL_H_
