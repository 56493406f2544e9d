// The epilogue of a matrix product, which turns finished sums into its output.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_FINISH_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_FINISH_H_

#include "templates/cpu/memory.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// `out` overlaps only the addend of ScaleAndAdd, as the very same elements.
template <typename C, typename Total, typename... Inputs>
SJ_INLINE void FinishRow(uint64_t alpha, uint64_t beta, int64_t count,
                         const Total* sums, typename C::Output* out,
                         const Inputs*... in) {
  using Product = typename C::Product;
  constexpr int kLanes = kVectorBytes / sizeof(Total);
  // A long chain of steps runs faster beside others, but leaves more elements
  // over for the scalar loop.
  constexpr int kVectors =
      C::kCostlyEpilogue ? Min(kMatmulColumnGranule / kLanes, 4) : 1;
  int missed = 0;
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(kVectors)
  for (int64_t j = 0; j < count; ++j) {
    if constexpr (requires { C::Epilogue::Try(missed, Product(), in[j]...); }) {
      out[j] = C::Epilogue::Try(missed, Convert<Product>(sums[j]), in[j]...);
    } else {
      out[j] = Finish<C>(alpha, beta, sums[j], in[j]...);
    }
  }
  if (missed == 0) return;
#pragma clang loop vectorize(disable)
  for (int64_t j = 0; j < count; ++j) {
    out[j] = Finish<C>(alpha, beta, sums[j], in[j]...);
  }
}

template <typename T>
SJ_INLINE T* FinishJobRow(const FinishJob::Rows& rows, int64_t index) {
  return static_cast<T*>(rows.data) + index * rows.pitch;
}

template <typename C, int... kInput>
SJ_INLINE void FinishRows(const FinishJob& job, Indices<kInput...> /*inputs*/) {
  using Inputs = typename C::Epilogue::Inputs;
  for (int64_t i = 0; i < job.rows; ++i) {
    FinishRow<C>(
        job.alpha, job.beta, job.columns,
        FinishJobRow<MatmulTotal<C>>(job.sums, i),
        FinishJobRow<typename C::Output>(job.results[0], i),
        FinishJobRow<At<Inputs, kInput>>(job.results[1 + kInput], i)...);
  }
}

template <typename C>
SJ_OUTLINE void FinishSums(const FinishJob& job, Task /*task*/) {
  FinishRows<C>(job, EpilogueInputs<C>());
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_FINISH_H_
