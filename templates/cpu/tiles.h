// Hands an elementwise kernel its operands as contiguous rows, whatever their
// layout; common/map_args.h has the Config.
//
// The nest is cut into tiles. An operand that is not contiguous within a tile
// goes through a buffer, so one vector loop serves transposes, broadcasts and
// short rows alike. Only that loop differs from kernel to kernel. The rest
// would take most of the time to compile one, so the library holds it, in
// runtime/cpu/tiles.cc.

#ifndef SHAPEJIT_TEMPLATES_CPU_TILES_H_
#define SHAPEJIT_TEMPLATES_CPU_TILES_H_

#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/share.h"

namespace sj::kernel {

// One operand's part of a row.
template <typename T>
struct TileRow {
  // The elements from column `i` on.
  SJ_INLINE T* From(int64_t i) const { return data + (i & mask); }

  T* data;
  int64_t mask;
};

struct TileOperand {
  template <typename T>
  SJ_INLINE TileRow<T> Row(int64_t row) const {
    return {static_cast<T*>(data) + row * pitch, mask};
  }

  void* data;
  int64_t pitch;  // From row to row, in elements.
  // All ones, or 0 for an input that is one element all along a row. Only
  // TileVisitor::reach copies of that are there.
  int64_t mask;
};

enum class Traffic : uint8_t {
  kCached,
  kPrefetched,  // The inputs come from memory.
  kStreamed,    // So they do, and the outputs go past the caches.
};

struct Tile {
  Extents size;
  // Whether an output is the very elements of an input, so that none of them
  // may be computed twice.
  bool in_place;
  Traffic traffic;
  TileOperand operands[kMaxChainTensors];
};

struct TileVisitor {
  void (*visit)(const Tile& tile, void* context);
  void* context;
  // The most elements that it reads from one place. They take at most 1 KiB.
  int32_t reach;
  bool stores;
};

// Writes whole, aligned cache lines past the caches, in the processor's widest
// vectors. With a `step` of 0, `from` is one line, and otherwise `step` is 1.
using StreamLines = void (*)(void* to, const void* from, int64_t step,
                             int64_t bytes);

// Each does this task's share of the nest, but for FinishStreaming.
extern "C" void sj_visit_tiles(const MapArgs& args, Task task,
                               const TileVisitor& visitor);
// From the one input to the one output, whose elements have the same size.
extern "C" void sj_copy_tiles(const MapArgs& args, Task task,
                              StreamLines stream);

// The bytes of an element where it is widest, counting registers.
template <typename C>
constexpr int kMapWidest =
    Max<int>(WidestStored<C>(), sizeof(Wide<typename C::Operand>));

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_TILES_H_
