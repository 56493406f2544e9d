// Histograms.
//
// Config: the types Id, Weight and Output; kWeighted; kSkipOutside, for ids
// that are padding; the facts Count and Bins.

#ifndef SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_

#include "templates/common/carry_args.h"
#include "templates/common/fault.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The shared memory of a GPU block that counts there.
constexpr int kSharedHistogramBytes = 16 << 10;

// All tensors are contiguous.
struct BincountArgs {
  const void* ids;      // [rows, count]
  const void* weights;  // The same shape, if there are any.
  void* output;         // [rows, bins]
  int64_t rows;
  int64_t count;
  int64_t bins;

  // For CPUs: private histograms, each of `capacity` bins. Those are doubles,
  // or with no weights 32-bit counts.
  void* partials;
  int64_t partial_count;
  int64_t capacity;
  int64_t* largest;  // For each partial, the largest id seen, or -1.
  // For long rows that are summed in an output of f32. The memory of the
  // partials then holds the tallies.
  CarryTable carries;

  FaultSink fault;
};

template <typename C, typename Bin>
SJ_INLINE Bin WeightAt(const BincountArgs& args, int64_t i) {
  if constexpr (C::kWeighted) {
    return Convert<Bin>(
        static_cast<const typename C::Weight*>(args.weights)[i]);
  } else {
    return 1;
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_
