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

struct GatherArgs {
  void* output;
  const void* input;
  const void* indices;
  Nest nest;  // Over the output.
  // Of the input's dim that the indices count along.
  int64_t size;
  int64_t stride;
  FaultSink fault;

  // For CPUs.
  bool stream;  // Whether to write past the caches.

  // For GPUs.
  bool narrow;  // Whether 32 bits hold every position and offset of the nest.
  bool packed;  // Whether loop 0 is whole, aligned packs of one slice.
};

SJ_INLINE bool NamesSlice(const GatherArgs& args, int64_t index) {
  return -args.size <= index && index < args.size;
}

// From slice 0 to the one that `index` names.
SJ_INLINE int64_t SliceOffset(const GatherArgs& args, int64_t index) {
  return (index < 0 ? index + args.size : index) * args.stride;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_GATHER_ARGS_H_
