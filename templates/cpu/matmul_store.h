// Turns the finished sums of a matrix product into its output, while they are
// still in the first-level cache.

#ifndef SHAPEJIT_TEMPLATES_CPU_MATMUL_STORE_H_
#define SHAPEJIT_TEMPLATES_CPU_MATMUL_STORE_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename T>
SJ_OUTLINE void CopySpaced(const T* from, int64_t from_step, T* to,
                           int64_t to_step, int64_t count) {
  if (from_step == 0 && to_step == 1) return Fill(to, *from, count);
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
}

// An input of the epilogue, one contiguous row after another.
template <typename T>
class EpilogueReader {
 public:
  SJ_INLINE EpilogueReader(const T* corner, const Matrices& strides)
      : corner_(corner), pitch_(strides.row), step_(strides.column) {}

  // `row` counts up from 0.
  SJ_INLINE const T* Read(int64_t row, int64_t count) {
    if (step_ == 1) return corner_ + row * pitch_;
    if (row == 0 || pitch_ != 0) {
      CopySpaced(corner_ + row * pitch_, step_, buffer_, 1, count);
    }
    return buffer_;
  }

 private:
  const T* corner_;
  int64_t pitch_;
  int64_t step_;
  alignas(kLineBytes) T buffer_[kMatmulMaxBlockColumns];
};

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

// Stores a rectangle of at most kMatmulMaxBlockColumns columns.
template <typename C, typename Total, int... kInput>
SJ_OUTLINE void StoreResults(const MatmulArgs& args, const BatchItem<C>& item,
                             Interval rows, Interval columns, const Total* sums,
                             int64_t pitch, Indices<kInput...> /*inputs*/) {
  using Output = typename C::Output;
  const uint64_t alpha = args.alpha;
  const uint64_t beta = args.beta;
  const int64_t out_pitch = args.tensors[kMatmulOutput].row;
  const int64_t out_step = args.tensors[kMatmulOutput].column;
  const int64_t count = columns.size();
  Output* out = item.Output(rows.begin, columns.begin);
  alignas(kLineBytes) Output results[kMatmulMaxBlockColumns];
  [&](auto&&... readers) __attribute__((always_inline)) {
    for (int64_t i = 0; i < rows.size(); ++i, out += out_pitch) {
      FinishRow<C>(alpha, beta, count, sums + i * pitch,
                   out_step == 1 ? out : results, readers.Read(i, count)...);
      if (out_step != 1) CopySpaced(results, 1, out, out_step, count);
    }
  }(EpilogueReader(item.template Input<kInput>(rows.begin, columns.begin),
                   args.tensors[kMatmulInputs + kInput])...);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MATMUL_STORE_H_
