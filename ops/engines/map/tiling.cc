#include "ops/engines/map/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace sj {
namespace {

using kernel::CeilDiv;

// Below this many elements, going from tile to tile costs more than the work.
constexpr int64_t kSmallTile = 64;
// A row of this size is worth a loop by itself.
constexpr int64_t kLongRowBytes = 512;

// The loop in which an operand is closer together than in loop 0, or else 0.
int TransposedLoop(const kernel::MapNest& nest) {
  for (int i = 1; i < nest.operands.size(); ++i) {
    int closest = 0;
    for (int loop = 1; loop < nest.rank; ++loop) {
      const int64_t stride = std::abs(nest.stride(loop, i));
      if (stride != 0 && stride < std::abs(nest.stride(closest, i))) {
        closest = loop;
      }
    }
    if (closest != 0) return closest;
  }
  return 0;
}

int ChooseRowLoop(const kernel::MapNest& nest, int preferred) {
  int row_loop = preferred;
  for (int loop = 1; loop < nest.rank; ++loop) {
    if (nest.sizes[0] * nest.sizes[row_loop] >= kSmallTile) break;
    if (nest.sizes[loop] > nest.sizes[row_loop]) row_loop = loop;
  }
  return row_loop;
}

// Whether one row of each operand can be used where it lies.
bool HasPlainRows(const kernel::MapNest& nest) {
  return std::ranges::all_of(nest.operands, [](const kernel::MapOperand& each) {
    return each.strides[0] == 0 || each.strides[0] == 1;
  });
}

// Whether several rows together cost no copy but that of a repeated row.
bool RowsJoinFreely(const kernel::MapNest& nest) {
  for (int i = 0; i < nest.operands.size(); ++i) {
    const int64_t stride = nest.stride(1, i);
    if (stride != 0 && stride != nest.stride(0, i) * nest.sizes[0]) {
      return false;
    }
  }
  return true;
}

// Tiles of whole cache lines and vectors, where there is room for that.
int64_t RoundTileSide(int64_t side) { return side >= 64 ? side & -64 : side; }

int64_t BufferBytes(int operands) {
  int64_t bytes = kernel::kMapBufferBytes;
  while (bytes * operands > kernel::kMapBuffersBytes) bytes /= 2;
  return bytes;
}

}  // namespace

kernel::MapTiling ChooseTiling(const kernel::MapNest& nest,
                               const TiledWork& work) {
  const auto [element_bytes, tasks, is_copy] = work;
  const int64_t buffer_bytes = BufferBytes(nest.operands.size());
  const int64_t room =
      buffer_bytes >> std::countr_zero<uint32_t>(element_bytes);
  const int64_t width = nest.sizes[0];
  if (nest.rank == 1 && width <= room && tasks == 1) {
    return {0, false, 1, width, 1, buffer_bytes};
  }

  const int transposed = TransposedLoop(nest);
  const int row_loop =
      nest.rank == 1 ? 0 : ChooseRowLoop(nest, std::max(transposed, 1));
  const int64_t height = nest.rank == 1 ? 1 : nest.sizes[row_loop];
  int64_t columns = std::min(width, room);
  int64_t rows = std::min(height, RoundTileSide(room / columns));
  const bool plain_rows = width * element_bytes >= kLongRowBytes &&
                          HasPlainRows(nest) &&
                          (is_copy || rows < 4 || !RowsJoinFreely(nest));
  if (plain_rows) {
    // What is not buffered may be as large as the tasks allow.
    const int64_t most =
        tasks == 1 ? nest.count : CeilDiv(nest.count, 4 * tasks * room) * room;
    columns = std::min(width, most);
    rows = std::min(height, most / columns);
  } else if (transposed != 0) {
    // About a square, so that both layouts use whole cache lines.
    const int64_t side = int64_t{1} << std::countr_zero<uint64_t>(room) / 2;
    columns = std::min(width, RoundTileSide(room / std::min(height, side)));
    rows = std::min(height, RoundTileSide(room / columns));
  }
  const int64_t count = nest.count / (width * height) *
                        CeilDiv(width, columns) * CeilDiv(height, rows);
  return {row_loop, plain_rows, rows, columns, count, buffer_bytes};
}

}  // namespace sj
