// How the kernels on rows go through their tensors: which dims are outer, in a
// row and inner, and how that is cut into tiles.

#ifndef SHAPEJIT_OPS_ENGINES_ROWS_ROW_LAYOUT_H_
#define SHAPEJIT_OPS_ENGINES_ROWS_ROW_LAYOUT_H_

#include <array>
#include <bitset>
#include <cstdint>

#include "base/dtype.h"
#include "ops/core/tensor_view.h"
#include "runtime/device.h"
#include "templates/common/row_args.h"

namespace sj {

using DimSet = std::bitset<kMaxRank>;

// The shape that a launch goes through, and the strides that it should follow.
struct RowSpace {
  int rank;
  DimArray sizes;
  DimArray strides;
};

// False if the tensor is broadcast along all of `dims`.
bool VariesAlong(const RowSpace& space, DimSet dims);

// Whether the order of a row's elements can change the result.
enum class RowOrder : uint8_t { kMatters, kFree };

class RowLayout {
 public:
  // Whatever the strides, since a GPU's order of sums depends on its layout. Of
  // the dims that are not in a row, those from `first_inner` on are inner.
  static RowLayout InLogicalOrder(const RowSpace& space, DimSet row,
                                  int first_inner);
  // For CPUs. The inner dims are those that lie between a row's elements.
  static RowLayout InMemoryOrder(const RowSpace& space, DimSet row,
                                 RowOrder order);

  const kernel::Extent& whole() const { return whole_; }

  // Trades the outer dims for the inner, if rows are below `short_row` and
  // would otherwise leave a CPU's vectors mostly empty.
  RowLayout& FillVectors(int64_t short_row);

  // Takes a tensor through the positions. No size is 0.
  void BuildWalk(const DimArray& sizes, const DimArray& strides,
                 kernel::Walk& walk) const;

  // The dense [outer, segments, inner] that is left of `space` by a reduction.
  RowSpace Reduced(RowSpace space, int64_t segments) const;

 private:
  RowLayout(const RowSpace& space, DimSet row);
  // Puts the dims that are not in `row` or `inner` first, and `inner` last.
  void Group(const RowSpace& space, DimSet row, DimSet inner);

  int rank_;
  std::array<int, kMaxRank> dims_;  // Outermost first.
  int first_in_row_ = 0;
  int first_inner_ = 0;
  kernel::Extent whole_ = {1, 1, 1};
};

// A CPU reduces rows of up to so many elements in one launch, if no other dim
// comes between theirs.
inline constexpr int64_t kMostReducedAtOnce = 256;

// Whether no other dim comes between those of `dims`.
bool AreNeighbours(DimSet dims);

// Those of `dims` that a CPU's first launch reduces. No layout makes one dim
// hard to follow, and the longest leaves the least for the next launch. The
// choice depends on strides only if the order is free.
DimSet DimsToReduceFirst(const RowSpace& space, DimSet dims, RowOrder order);

kernel::Tiling TileForReduction(const DeviceInfo& device, kernel::Extent whole,
                                DType total_dtype, int run);
// The least length of such a tile that splits its rows.
int64_t LeastReducedSegment(const Target& target, bool has_inner);

// `held` elements are kernel::kHeldRowBytes.
kernel::Tiling TileForNormalization(const DeviceInfo& device,
                                    kernel::Extent whole, int64_t held,
                                    int run);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_ROWS_ROW_LAYOUT_H_
