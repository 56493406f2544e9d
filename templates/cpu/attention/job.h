// How attention is cut up on a CPU, which the host and the kernels agree on.
//
// A unit is one head of the keys of one sequence. Its rows are the queries that
// read it: for each token, those of all the heads of its group.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_JOB_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_JOB_H_

#include "templates/common/attention_args.h"

namespace sj::kernel::attention {

// Floats in a cache line, and in the widest vector.
constexpr int64_t kLineFloats = 16;

// Room for a row of floats in scratch memory. It is an odd number of lines, so
// that a column is spread over all the sets of a cache.
SJ_INLINE constexpr int64_t PitchFor(int64_t width) {
  return (CeilDiv(width, kLineFloats) | 1) * kLineFloats;
}

// For units of many rows. Tasks claim bands of rows, one at a time.
struct ManyRowsJob {
  static constexpr int64_t kBandRows = 192;
  static constexpr int64_t kBlockKeys = 64;
  // A product may go up to so many rows past the end of its factors.
  static constexpr int64_t kSpareRows = 8;
  // Of a task's scratch: a band's queries or sums, then a block's keys or
  // values, for each float of their pitch.
  static constexpr int64_t kScratchRows = kBandRows + kBlockKeys + kSpareRows;

  AttentionArgs args;
  float* scratch;
  int64_t scratch_per_task;
  int64_t* claimed;  // Starts at 0.
};

// Keys and values that are still to be copied to the start of those that a job
// attends to, so that they are read only once. All four tensors are contiguous,
// and the last query sees all the keys but for the mask.
struct UncopiedPast {
  Heads key;
  Heads value;
  // How many are to be copied. A block's worth after them are in both places.
  int64_t tokens;
};

// For units of few rows. Their keys are cut into chunks, for each of which a
// row gets a partial result. Those are then merged.
struct FewRowsJob {
  // More rows than this are cut into slabs, each of which reads the keys.
  static constexpr int64_t kSlabRows = 32;
  static constexpr int64_t kBlockKeys = 32;
  static constexpr int64_t kScratchRows = kSlabRows + kBlockKeys;
  static constexpr int64_t kMostChunks = 32;
  static constexpr int64_t kKeysPerChunk = 128;

  // It depends on nothing else, and so neither do the bits of a result. An even
  // number suits most numbers of threads, whatever the number of heads.
  static SJ_INLINE int64_t ChunksFor(int64_t keys) {
    if (keys <= kBlockKeys) return 1;
    return Min(2 * CeilDiv(keys, 2 * kKeysPerChunk), kMostChunks);
  }

  // A partial result: the sums of the weighted values, and in the last line the
  // largest score and the total of the weights.
  static SJ_INLINE constexpr int64_t PartialFloats(int64_t value_size) {
    return (CeilDiv(value_size, kLineFloats) + 1) * kLineFloats;
  }

  AttentionArgs args;
  float* scratch;
  int64_t scratch_per_task;
  float* partials;  // [units, rows, chunks, PartialFloats]
  int64_t chunks;   // Those of the sequence that has most.
  UncopiedPast past;
};

}  // namespace sj::kernel::attention

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_JOB_H_
