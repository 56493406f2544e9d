// Picks slices of a tensor by index.
//
// Config: the types Element and Index.

#ifndef SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_

#include "templates/common/fault.h"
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
    return (index < 0 ? index + size : index) * stride;
  }
};

struct GatherArgs {
  void* output;
  const void* input;
  const void* indices;
  Nest nest;  // Over the output.
  GatherAxis axis;
  FaultSink fault;

  // For GPUs.
  bool narrow;  // Whether 32 bits hold every position and offset of the nest.
  bool packed;  // Whether loop 0 is whole, aligned packs of one slice.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_
