#include "ops/engines/rows/row_layout.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "absl/types/span.h"

namespace sj {
namespace {

// How far a step along dim `d` goes. One that stays put can be outermost.
int64_t StepAlong(const RowSpace& space, int d) {
  const bool moves = space.sizes[d] > 1 && space.strides[d] != 0;
  return moves ? std::abs(space.strides[d]) : kUnbounded;
}

int64_t LeastStepAlong(const RowSpace& space, DimSet dims) {
  int64_t step = kUnbounded;
  for (int d = 0; d < space.rank; ++d) {
    if (dims[d]) step = std::min(step, StepAlong(space, d));
  }
  return step;
}

// A stable sort that does not allocate.
template <typename Key>
void SortDims(absl::Span<int> dims, Key key) {
  for (size_t i = 1; i < dims.size(); ++i) {
    for (size_t j = i; j > 0 && key(dims[j]) < key(dims[j - 1]); --j) {
      std::swap(dims[j], dims[j - 1]);
    }
  }
}

void SortOutermostFirst(const RowSpace& space, absl::Span<int> dims) {
  SortDims(dims, [&](int d) { return -StepAlong(space, d); });
}

// Even rows of no length get a tile, which writes their results.
kernel::Tiling CountRowTiles(kernel::Extent whole, kernel::Extent tile,
                             int64_t step = 1) {
  return {.whole = whole,
          .tile = tile,
          .tiles = {kernel::CeilDiv(whole.outer, tile.outer),
                    std::max<int64_t>(
                        kernel::CeilDiv(whole.length, tile.length), 1),
                    kernel::CeilDiv(whole.inner, tile.inner)},
          .step = step};
}

// A block's threads, as [outer, those that share a row, inner].
kernel::Extent ArrangeThreads(kernel::Extent whole, int run) {
  constexpr int64_t kCoalesced = 32;
  const int64_t least_for_a_thread = std::max(2 * run, 4);
  const auto power_of_2 = [](int64_t wanted, int64_t most) -> int64_t {
    return std::bit_ceil(static_cast<uint64_t>(std::min(wanted, most)));
  };
  const int64_t inner = power_of_2(whole.inner, kCoalesced);
  const int64_t team =
      power_of_2(kernel::CeilDiv(whole.length, least_for_a_thread),
                 kernel::kBlockThreads / inner);
  return {kernel::kBlockThreads / (team * inner), team, inner};
}

// So many terms of a GPU's thread are added one after another.
constexpr int64_t kTermsOfAThread = 16;

// The width of a CPU's tiles: about equal, in whole cache lines of floats, and
// narrower than `most` if that is needed to give each thread a tile.
int64_t ColumnsOfTiles(const DeviceInfo& device, kernel::Extent whole,
                       int64_t length, int64_t most) {
  constexpr int64_t kLine = 16;
  constexpr int64_t kLeastForThreads = 4 * kLine;
  if (whole.inner <= std::min(most, kLeastForThreads)) return whole.inner;
  const int64_t others =
      whole.outer * std::max<int64_t>(kernel::CeilDiv(whole.length, length), 1);
  int64_t tiles = kernel::CeilDiv(whole.inner, most);
  if (tiles * others < 4 * int64_t{device.concurrency}) {
    const int64_t multiple =
        kernel::CeilDiv<int64_t>(device.concurrency, others);
    tiles =
        std::max(tiles, std::min(kernel::CeilDiv(tiles, multiple) * multiple,
                                 whole.inner / kLeastForThreads));
  }
  return std::min(whole.inner,
                  kernel::CeilDiv(whole.inner, tiles * kLine) * kLine);
}

}  // namespace

bool VariesAlong(const RowSpace& space, DimSet dims) {
  return LeastStepAlong(space, dims) != kUnbounded;
}

RowLayout::RowLayout(const RowSpace& space, DimSet row) : rank_(space.rank) {
  std::iota(dims_.begin(), dims_.end(), 0);
  for (int d = 0; d < rank_; ++d) {
    if (row[d]) whole_.length *= space.sizes[d];
  }
}

void RowLayout::Group(const RowSpace& space, DimSet row, DimSet inner) {
  SortDims(absl::MakeSpan(dims_).first(rank_), [&](int d) {
    return row[d] ? 1 : inner[d] ? 2 : 0;
  });
  for (int d = 0; d < rank_; ++d) {
    if (row[d]) continue;
    (inner[d] ? whole_.inner : whole_.outer) *= space.sizes[d];
    if (!inner[d]) ++first_in_row_;
  }
  first_inner_ = first_in_row_ + static_cast<int>(row.count());
}

RowLayout RowLayout::InLogicalOrder(const RowSpace& space, DimSet row,
                                    int first_inner) {
  RowLayout layout(space, row);
  layout.Group(space, row, DimSet().set() << first_inner);
  return layout;
}

RowLayout RowLayout::InMemoryOrder(const RowSpace& space, DimSet row,
                                   RowOrder order) {
  const int64_t row_step = LeastStepAlong(space, row);
  DimSet inner;
  for (int d = 0; d < space.rank; ++d)
    inner[d] = StepAlong(space, d) < row_step;

  RowLayout layout(space, row);
  layout.Group(space, row, inner);
  const auto sort = [&](int first, int end) {
    SortOutermostFirst(
        space, absl::MakeSpan(layout.dims_).subspan(first, end - first));
  };
  sort(0, layout.first_in_row_);
  if (order == RowOrder::kFree) sort(layout.first_in_row_, layout.first_inner_);
  sort(layout.first_inner_, layout.rank_);
  return layout;
}

RowLayout& RowLayout::FillVectors(int64_t short_row) {
  // Memory is then gone through once for each position that was inner.
  constexpr int64_t kMostPasses = 4;
  if (whole_.length >= short_row || whole_.inner > kMostPasses ||
      whole_.inner >= whole_.outer) {
    return *this;
  }
  const auto dims = absl::MakeSpan(dims_).first(rank_);
  const int in_row = first_inner_ - first_in_row_;
  const int inner = rank_ - first_inner_;
  std::ranges::rotate(dims, dims.begin() + first_in_row_);
  std::ranges::rotate(dims.first(in_row + inner), dims.begin() + in_row);
  first_in_row_ = inner;
  first_inner_ = inner + in_row;
  std::swap(whole_.outer, whole_.inner);
  return *this;
}

void RowLayout::BuildWalk(const DimArray& sizes, const DimArray& strides,
                          kernel::Walk& walk) const {
  int loop = -1;
  walk.sizes[0] = 1;
  walk.strides[0] = 0;
  for (int i = rank_ - 1; i >= 0; --i) {
    const int d = dims_[i];
    if (sizes[d] == 1) continue;
    if (loop >= 0 && strides[d] == walk.strides[loop] * walk.sizes[loop]) {
      walk.sizes[loop] *= sizes[d];
    } else {
      walk.sizes[++loop] = sizes[d];
      walk.strides[loop] = strides[d];
    }
  }
  walk.rank = std::max(loop + 1, 1);
}

RowSpace RowLayout::Reduced(RowSpace space, int64_t segments) const {
  int64_t stride = 1;
  for (int i = rank_ - 1; i >= 0; --i) {
    const int d = dims_[i];
    if (i >= first_in_row_ && i < first_inner_) {
      space.sizes[d] = i == first_in_row_ ? segments : 1;
    }
    space.strides[d] = stride;
    stride *= space.sizes[d];
  }
  return space;
}

bool AreNeighbours(DimSet dims) {
  const auto bits = static_cast<uint32_t>(dims.to_ulong());
  return bits == 0 || std::has_single_bit((bits >> std::countr_zero(bits)) + 1);
}

DimSet DimsToReduceFirst(const RowSpace& space, DimSet dims, RowOrder order) {
  if (dims.count() <= 1) return dims;
  int64_t length = 1;
  for (int d = 0; d < space.rank; ++d) length *= dims[d] ? space.sizes[d] : 1;
  if (length == 0 || (length <= kMostReducedAtOnce && AreNeighbours(dims))) {
    return dims;
  }
  std::array<int, kMaxRank> outermost_first;
  std::iota(outermost_first.begin(), outermost_first.end(), 0);
  const auto in_turn = absl::MakeSpan(outermost_first).first(space.rank);
  if (order == RowOrder::kFree) SortOutermostFirst(space, in_turn);

  // Neighbours in memory count as one dim if the order is free. Otherwise only
  // the height and width of small images do, which are neighbours both when
  // contiguous and when channels-last.
  constexpr int kWidthDim = 3;
  constexpr int64_t kLongEnough = 128;
  const auto joins_last = [&](int d) {
    return order == RowOrder::kFree ||
           (d >= kWidthDim && space.sizes[d] < kLongEnough);
  };
  DimSet run;
  DimSet longest;
  int64_t run_length = 1;
  int64_t longest_length = 0;
  for (const int d : in_turn) {
    if (!dims[d] || !joins_last(d)) {
      run.reset();
      run_length = 1;
    }
    if (!dims[d]) continue;
    run.set(d);
    run_length *= space.sizes[d];
    if (run_length < longest_length) continue;
    longest = run;
    longest_length = run_length;
  }
  return longest_length == length ? dims : longest;
}

kernel::Tiling TileForReduction(const DeviceInfo& device, kernel::Extent whole,
                                DType total_dtype, int run) {
  if (device.target.is_gpu()) {
    const auto [outer, team, inner] = ArrangeThreads(whole, run);
    return CountRowTiles(whole, {outer, kTermsOfAThread * team, inner}, team);
  }
  // Enough elements to hide what it costs to start a tile.
  constexpr int64_t kEnough = 16 * kernel::kRowBlock;
  kernel::Extent tile = {
      1, kernel::kReducedLength,
      ColumnsOfTiles(device, whole, kernel::kReducedLength,
                     kernel::ReducedColumns(SizeOf(total_dtype)))};
  if (whole.length <= tile.length && whole.inner == tile.inner) {
    const int64_t rows =
        kEnough / std::max(whole.length, kEnough / kernel::kRowBlock);
    tile.outer = std::max<int64_t>(rows / tile.inner, 1);
  }
  return CountRowTiles(whole, tile);
}

int64_t LeastReducedSegment(const Target& target, bool has_inner) {
  if (!target.is_gpu()) return kernel::kReducedLength;
  // The wider a tile is, the shorter.
  return kTermsOfAThread *
         ArrangeThreads({1, kUnbounded, has_inner ? kUnbounded : 1}, 1).length;
}

kernel::Tiling TileForNormalization(const DeviceInfo& device,
                                    kernel::Extent whole, int64_t held,
                                    int run) {
  if (device.target.is_gpu()) {
    const auto [outer, team, inner] = ArrangeThreads(whole, run);
    return CountRowTiles(whole, {outer, held, inner}, team);
  }
  if (whole.length < kernel::kShortRow) {
    return CountRowTiles(
        whole,
        {1, held, ColumnsOfTiles(device, whole, held, kernel::kHeldRows)});
  }
  if (whole.inner == 1) {
    const int64_t rows = std::clamp<int64_t>(
        kernel::kHeldTogether / whole.length, 1, kernel::kHeldRows);
    // A row that is alone takes one pass fewer, which is worth more than a
    // pair.
    return CountRowTiles(whole, {rows > 2 ? rows : 1, held, 1});
  }
  // Narrower tiles are worth it if they are then computed only once.
  constexpr int64_t kLeastColumns = 32;
  const int64_t fitting = held / whole.length / kLeastColumns * kLeastColumns;
  const int64_t most = fitting > 0 ? std::min(fitting, kernel::kHeldColumns)
                                   : kernel::kHeldColumns;
  return CountRowTiles(whole,
                       {1, held, ColumnsOfTiles(device, whole, held, most)});
}

}  // namespace sj
