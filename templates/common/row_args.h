// The arguments of the kernels that reduce or normalise along rows.
//
// They see their input as [outer, length, inner], where `length` stands for the
// dims of a row, and count positions through that in row-major order.
// ops/engines/rows/row_layout.h says which of the other dims are inner. Neither
// the layout, nor the number of threads, nor fusion changes the order in which
// they add.
//
// Config: Method (see row_methods.h); Prologue and Epilogue (see fused.h); the
// types Total, in which the method computes, Value, to which its result is
// rounded, and Parameters, those of its weight and bias. A GPU's also has kRun:
// how many neighbours in a row a thread takes at a time.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

// The loops that take one tensor through the positions; loop 0 is the
// innermost. Unlike in a Nest, each tensor merges all the dims that it can.
struct Walk {
  int32_t rank;  // At least 1.
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxRank];
};

struct RowInput {
  Source source;
  Walk walk;
};

constexpr int kMaxRowParameters = 2;

// The most of one row that a task or block holds to normalise it.
constexpr int64_t kHeldRowBytes = int64_t{32} << 10;

// The limits of a CPU's tiles. A prologue or an epilogue computes kRowBlock
// elements in one step.
constexpr int64_t kRowBlock = 1024;
// Vectors run only across rows below this length, never along them.
constexpr int64_t kShortRow = 8;
// The same for a reduction of floats. To add in the same order as along rows,
// vectors across them need a total for each lane, which few terms do not repay.
constexpr int64_t kShortFloatReduction = 32;
// A reduction's tile has at most kRowBlock rows. Side by side they fill up to a
// page, since a processor is slow to start fetching each piece of memory.
constexpr int64_t kReducedLength = 2048;
SJ_INLINE constexpr int64_t ReducedColumns(int64_t total_bytes) {
  return total_bytes > 4 ? kRowBlock / 2 : kRowBlock;
}
// A normalisation's tile has either one outer or one inner position.
constexpr int64_t kHeldRows = 256;
constexpr int64_t kHeldColumns = 128;    // Unless its rows are short.
constexpr int64_t kHeldTogether = 1536;  // Elements, of several outer rows.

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
  // How many of a GPU's threads share a row.
  int64_t step;

  SJ_INLINE int64_t count() const {
    return tiles.outer * tiles.length * tiles.inner;
  }
  // Whether a row spans tiles, whose partial results must be merged.
  SJ_INLINE bool splits_rows() const { return tiles.length > 1; }
  SJ_INLINE int64_t PositionOf(Extent place) const {
    return (place.outer * whole.length + place.length) * whole.inner +
           place.inner;
  }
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

// What a normalisation knows of a row, or of a segment of one. For several
// rows, T is a vector or an array.
template <typename T>
struct Statistics {
  T scale;    // A power of 2 by which the elements have been multiplied.
  T epsilon;  // Times the square of that.
  T center;   // Is taken from each element.
  T offset;   // From the center to the mean.
  T spread;   // A sum of exponentials, a variance or a mean square.
  T factor;   // What brings the spread to 1.
};
constexpr int kStatisticsWidth = 6;
static_assert(sizeof(Statistics<float>) == kStatisticsWidth * sizeof(float));

struct RowArgs {
  SJ_INLINE int64_t spare_bytes() const { return inputs.spare_bytes(); }
  SJ_INLINE const RowInput* prologue() const { return inputs.begin(); }
  // The parameters, and then the epilogue's tensors.
  template <typename C>
  SJ_INLINE const RowInput* finish() const {
    return inputs.begin() + C::Prologue::Inputs::kSize;
  }

  void* output;
  Walk output_walk;
  Tiling tiling;
  double epsilon;
  double divisor;  // Of this launch's sums, for a mean.

  // Some rows take several launches. All but the first get what the one before
  // found, and all but the last store what they find in place of an output:
  // Totals as [outer, tiles.length, inner], or Statistics as [outer, inner,
  // tiles.length].
  RowInput earlier;
  void* partials;

  // For CPUs: whether some tensor's loop 0 does not follow its memory.
  bool transposes;
  // For GPUs: whether 32 bits hold every position.
  bool narrow;
  // For GPUs: whether each whole run is a pack or one element, in all that the
  // prologue reads, and in all that the finish reads and writes.
  bool packs_prologue;
  bool packs_finish;

  Trailing<RowInput, kMaxRowParameters + kMaxRowChainTensors> inputs;
};
static_assert(sizeof(RowArgs) <= 4096, "the limit of GPU arguments");

template <typename C>
inline constexpr int kSpareBytes<RowArgs, C> =
    decltype(RowArgs::inputs)::kSpareBytes<C::Prologue::Inputs::kSize +
                                           C::Parameters::kSize +
                                           C::Epilogue::Inputs::kSize>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROW_ARGS_H_
