// The kernels of a convolution that is not depthwise. job.h has their contract.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PATCH_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PATCH_H_

#include "templates/cpu/convolution/pieces.h"
#include "templates/cpu/convolution/stage.h"
#include "templates/cpu/convolution/tiles.h"

namespace sj::kernel {

template <typename C, int kVectors>
SJ_INLINE void ConvolveColumns(const PatchJob& job, int64_t side) {
  if constexpr (convolution::Method<C>::kOfBytes && kSumsInShorts) {
    convolution::ColumnPieces<C, kVectors>(job, side).Run();
  } else {
    convolution::ColumnTiles<C, kVectors>(job, side).Run();
  }
}

template <typename C>
SJ_OUTLINE void ConvolvePatch(const PatchJob& job, Task /*task*/) {
  constexpr int kLanes = convolution::Method<C>::kLanes;
  int64_t side = job.columns.begin / kLanes * kLanes;
  for (; side + kLanes < job.columns.end; side += 2 * kLanes)
    ConvolveColumns<C, 2>(job, side);
  if (side < job.columns.end) ConvolveColumns<C, 1>(job, side);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_PATCH_H_
