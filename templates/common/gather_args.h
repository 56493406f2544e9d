// Picks slices of a tensor by index.
//
// Config: the types Element and Index.

#ifndef SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/index_check_args.h"
#include "templates/common/nest.h"

namespace sj::kernel {

// The operands of the nest.
constexpr int kGatherOutput = 0;
constexpr int kGatherInput = 1;  // Its slice 0.
constexpr int kGatherIndices = 2;
constexpr int kGatherOperands = 3;

// The input's dim that the indices count along.
struct GatherAxis {
  int64_t size;
  int64_t stride;

  SJ_INLINE bool Has(int64_t index) const {
    return -size <= index && index < size;
  }
  SJ_INLINE int64_t OffsetOf(int64_t index) const {
    return WrapIndex(index, size) * stride;
  }
};

struct GatherArgs {
  void* output;
  const void* input;
  const void* indices;
  Nest nest;  // Over the output.
  GatherAxis axis;
  FaultSink fault;
};

constexpr int64_t kMaxGatherPicks = 2048;

// A loop that has been taken out of the nest, and is cut into tiles.
struct GatherLoop {
  int64_t size;
  int64_t tile;
  int64_t output_step;
  int64_t step;  // In the input, or for picks in the indices.
};

// How a tile is copied.
enum class GatherMethod : uint8_t {
  kElements,  // Runs have one element.
  kContiguousRuns,
  kStridedRuns,
  // For inputs that are contiguous along the repeats, which is worth a
  // transpose.
  kTransposedRuns,
  kTransposedElements,  // A tile has at most kGatherBufferBytes.
};

constexpr int64_t kGatherBufferBytes = 16 << 10;

// The three loops of a tile, innermost first. Any may have one step.
struct CpuGatherArgs : GatherArgs {
  GatherMethod method;
  GatherLoop run;      // Within a slice.
  GatherLoop picks;    // Over at most kMaxGatherPicks indices.
  GatherLoop repeats;  // Within a slice, over the same indices again.
};

struct GpuGatherArgs : GatherArgs {
  // Nothing is written if this points to anything but 0.
  const uint32_t* skip;
  bool narrow;  // Whether 32 bits hold every position and offset of the nest.
  bool packed;  // Whether loop 0 is whole, aligned packs of one slice.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_
