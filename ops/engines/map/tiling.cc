#include "ops/engines/map/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace sj {
namespace {

using kernel::CeilDiv;

// Below this many elements, going from tile to tile costs more than the work.
constexpr int64_t kSmallTile = 64;

// The loop in which an input is closer together than in loop 0, or else 0.
int TransposedLoop(const kernel::Nest& nest, int operands) {
  for (int i = 1; i < operands; ++i) {
    int closest = 0;
    for (int loop = 1; loop < nest.rank; ++loop) {
      const int64_t stride = std::abs(nest.strides[loop][i]);
      if (stride != 0 && stride < std::abs(nest.strides[closest][i])) {
        closest = loop;
      }
    }
    if (closest != 0) return closest;
  }
  return 0;
}

int ChooseRowLoop(const kernel::Nest& nest, int preferred) {
  int row_loop = preferred;
  for (int loop = 1; loop < nest.rank; ++loop) {
    if (nest.sizes[0] * nest.sizes[row_loop] >= kSmallTile) break;
    if (nest.sizes[loop] > nest.sizes[row_loop]) row_loop = loop;
  }
  return row_loop;
}

// Whether one row of each operand can be used where it lies.
bool HasPlainRows(const kernel::Nest& nest, int operands) {
  return nest.strides[0][0] == 1 &&
         std::all_of(nest.strides[0], nest.strides[0] + operands,
                     [](int64_t stride) { return stride == 0 || stride == 1; });
}

// Whether several rows together cost no copy but that of a repeated row.
bool RowsJoinFreely(const kernel::Nest& nest, int operands) {
  for (int i = 0; i < operands; ++i) {
    const int64_t stride = nest.strides[1][i];
    if (stride != 0 && stride != nest.strides[0][i] * nest.sizes[0]) {
      return false;
    }
  }
  return true;
}

// Tiles of whole cache lines and vectors, where there is room for that.
int64_t RoundTileSide(int64_t side) { return side >= 64 ? side & -64 : side; }

}  // namespace

kernel::MapTiling ChooseTiling(const kernel::Nest& nest,
                               const TiledWork& work) {
  const auto [operands, element_bytes, tasks, is_copy] = work;
  const int64_t room =
      kernel::kMapTileBytes >> std::countr_zero<uint32_t>(element_bytes);
  const int64_t width = nest.sizes[0];
  if (nest.rank == 1 && width <= room && tasks == 1) return {0, 1, width, 1};

  const int transposed = TransposedLoop(nest, operands);
  const int row_loop =
      nest.rank == 1 ? 0 : ChooseRowLoop(nest, std::max(transposed, 1));
  const int64_t height = nest.rank == 1 ? 1 : nest.sizes[row_loop];
  int64_t columns = std::min(width, room);
  int64_t rows = std::min(height, RoundTileSide(room / columns));
  if (transposed != 0) {
    // About a square, so that both layouts use whole cache lines.
    const int64_t side = int64_t{1} << std::countr_zero<uint64_t>(room) / 2;
    columns = std::min(width, RoundTileSide(room / std::min(height, side)));
    rows = std::min(height, RoundTileSide(room / columns));
  } else if (const int64_t row_bytes = width * element_bytes;
             HasPlainRows(nest, operands) &&
             row_bytes >= kernel::kLongRowBytes) {
    // What is not buffered may be as large as the tasks allow.
    const int64_t most = CeilDiv(nest.count, 4 * tasks * room) * room;
    columns = std::min(width, most);
    if (is_copy) {
      rows = std::min(height, most / columns);
    } else if (rows < 4 || !RowsJoinFreely(nest, operands)) {
      rows = 1;
    }
  }
  return {row_loop, rows, columns,
          nest.count / (width * height) * CeilDiv(width, columns) *
              CeilDiv(height, rows)};
}

}  // namespace sj
