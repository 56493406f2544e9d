// The arguments of the kernels that reduce or normalise along rows.
//
// They see their input as [outer, length, inner], where `length` stands for all
// the dims of a row, and count positions through that in row-major order. The
// order in which they add depends on `length` and `inner` alone, and so is the
// same for every layout, thread count and fusion.
//
// Config: Method (see row_methods.h); Prologue and Epilogue (see fused.h); the
// types Total, in which the method computes, Value, to which its result is
// rounded, and Parameters, those of its weight and bias.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

// The loops that take one tensor through the positions; loop 0 is the
// innermost. Unlike in a Nest, each tensor merges all the dims that it can.
struct Walk {
  int32_t rank;  // At least 1. Loop 1 is set even so, to a size of 1.
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxRank];
};

struct RowInput {
  Source source;
  Walk walk;
};

constexpr int kMaxRowParameters = 2;

// The most elements that a CPU task computes in one step.
constexpr int64_t kRowBlock = 1024;
// The most that a task or block holds to normalise it: of one row, and of rows.
constexpr int64_t kHeldRowBytes = int64_t{32} << 10;
constexpr int64_t kHeldRows = 256;

struct Extent {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Cuts the input into tiles, each the work of one task or block.
struct Tiling {
  Extent whole;
  Extent tile;
  Extent tiles;
  // How much of a tile's length is taken at once.
  int64_t step;

  SJ_INLINE int64_t count() const {
    return tiles.outer * tiles.length * tiles.inner;
  }
  // Whether a row spans tiles, whose partial results must be merged.
  SJ_INLINE bool splits_rows() const { return tiles.length > 1; }
};

struct RowTile {
  Extent first;
  Extent size;
  int64_t segment;  // Which of the tiles along its rows it is.
};

SJ_INLINE RowTile TileAt(const Tiling& tiling, int64_t number) {
  const auto next = [&number](int64_t count) -> int64_t {
    if (count == 1) return 0;
    const int64_t coordinate = number % count;
    number /= count;
    return coordinate;
  };
  const int64_t column = next(tiling.tiles.inner);
  const int64_t segment = next(tiling.tiles.length);
  const Extent& whole = tiling.whole;
  const Extent& tile = tiling.tile;
  const Extent first = {number * tile.outer, segment * tile.length,
                        column * tile.inner};
  return {first,
          {Min(tile.outer, whole.outer - first.outer),
           Min(tile.length, whole.length - first.length),
           Min(tile.inner, whole.inner - first.inner)},
          segment};
}

// What a normalisation knows of a row, or of a segment of one.
template <typename T>
struct Statistics {
  T center;  // Is taken from each element.
  T offset;  // From the center to the mean.
  T spread;  // A sum of exponentials, a variance or a mean square.
};
constexpr int kStatisticsWidth = 3;
static_assert(sizeof(Statistics<float>) == kStatisticsWidth * sizeof(float));

struct RowArgs {
  RowInput prologue[kMaxOperands - 1];
  // The parameters, and then the epilogue's tensors.
  RowInput finish[kMaxRowParameters + kMaxOperands - 2];
  void* output;
  Walk output_walk;
  Tiling tiling;
  int64_t row_length;
  double epsilon;

  // Rows that span tiles take several launches. All but the first get what the
  // one before found, and all but the last store what they find in place of an
  // output: [outer, tiles.length, inner] of Totals or of Statistics.
  const void* earlier;
  void* partials;

  // For GPUs: whether 32 bits hold every position.
  bool narrow;
};
static_assert(sizeof(RowArgs) <= 4096, "the limit of GPU arguments");

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_
