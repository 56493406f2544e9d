// Takes a run of one row at a time, from packed weights or from plain ones.
// common/quantized/dequantize_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_DEQUANTIZE_H_
#define SHAPEJIT_TEMPLATES_CPU_DEQUANTIZE_H_

#include "templates/common/quantized/dequantize_args.h"
#include "templates/cpu/quantized/packed_run.h"
#include "templates/cpu/task.h"

namespace sj::kernel {
namespace quantized {

// Fetches the bytes of the `count` codes from position `first` on.
template <typename C>
SJ_INLINE BlockOfWeights<C> FetchRun(const DequantizeArgs& args, int64_t row,
                                     int64_t first, int64_t count,
                                     uint8_t* bytes) {
  constexpr int kLength = PackedRun<C>::kLength;
  constexpr int kInByte = 8 / C::kBits;
  if (args.panels != nullptr) {
    const PackedRun<C> run(static_cast<const uint8_t*>(args.panels) +
                               row / kPanelColumns * args.panel_bytes,
                           first / kLength);
    return run.CopyColumn(row % kPanelColumns, bytes);
  }
  const Matrix& codes = args.weights.codes;
  const uint8_t* const from = &codes.At<uint8_t>(row, first / kInByte);
  if (codes.column == 1 && count == kLength) {
    __builtin_memcpy(bytes, from, kLength / kInByte);
  } else {
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i * kInByte < count; ++i) {
      bytes[i] = from[i * codes.column];
    }
  }
  return {args.weights, row, BlockAt<C>(first)};
}

template <typename C>
SJ_INLINE void DequantizeRow(const DequantizeArgs& args, int64_t row,
                             typename C::Output* to) {
  constexpr int64_t kLength = PackedRun<C>::kLength;
  constexpr int kInByte = 8 / C::kBits;
  uint8_t bytes[kLength / kInByte] = {};
  for (int64_t first = 0; first < args.depth; first += kLength) {
    const int64_t count = Min(kLength, args.depth - first);
    const BlockOfWeights<C> block = FetchRun<C>(args, row, first, count, bytes);
    typename C::Output weights[kLength];
    for (int i = 0; i < kLength / kInByte; ++i) {
#pragma unroll
      for (int k = 0; k < kInByte; ++k) {
        weights[i * kInByte + k] =
            Convert<typename C::Output>(block.Weight(CodeIn<C>(bytes[i], k)));
      }
    }
    if (count == kLength) {
      __builtin_memcpy(to + first, weights, sizeof(weights));
    } else {
#pragma clang loop vectorize(disable)
      for (int64_t k = 0; k < count; ++k) to[first + k] = weights[k];
    }
  }
}

}  // namespace quantized

template <typename C>
SJ_INLINE void Dequantize(const quantized::DequantizeArgs& args, Task task) {
  const Interval share = task.Share(args.rows);
  for (int64_t i = share.begin; i < share.end; ++i) {
    const int64_t index = args.IndexFor<typename C::Index>(i);
    if (!args.Has(index)) return Report(args.fault, index, args.table_rows);
    quantized::DequantizeRow<C>(
        args, args.Wrap(index),
        static_cast<typename C::Output*>(args.output) + i * args.depth);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_DEQUANTIZE_H_
