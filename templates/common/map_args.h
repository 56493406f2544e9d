// The elementwise kernel's arguments.
//
// Config: Function (see functors.h and fused.h); the types Inputs, Operand,
// Result and Output; the facts Rank, Width and Strides, about the nest and its
// loop 0.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_

#include "templates/common/fused.h"
#include "templates/common/nest.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The most that a tile has of its widest operand, if that goes through a
// buffer.
constexpr int64_t kMapTileBytes = 8192;
// A row of this size is worth a call by itself.
constexpr int64_t kLongRowBytes = 512;

// How a CPU cuts a nest into matrices. Those at the far edges are smaller.
struct MapTiling {
  int32_t row_loop;  // 0 if the nest has only that loop.
  int64_t rows;
  int64_t columns;  // Steps of loop 0.
  int64_t count;    // Of tiles.
};

struct MapArgs {
  void* output;
  Source inputs[kMaxOperands - 1];
  Nest nest;  // Operand 0 is the output, and the inputs follow.

  // For CPUs.
  MapTiling tiling;
  bool prefetch;  // What a cache may hold comes soon enough without.
  bool stream;    // Whether to write past the caches.

  // For GPUs.
  bool narrow;  // Whether 32 bits hold every position and offset.
  // Whether loop 0 can be taken in aligned packs, as wide as kPackBytes of the
  // widest operand. Each stride there is then 1, or for an input 0.
  bool packed;
  const uint32_t* skip;  // If this points to anything but 0, do nothing.
};

template <typename... Types>
SJ_INLINE constexpr int WidestOf() {
  int widest = 1;
  ((widest = Max(widest, static_cast<int>(sizeof(Types)))), ...);
  return widest;
}

// An input element as the function takes it.
template <typename C, typename T>
SJ_INLINE auto ToOperand(T element) {
  if constexpr (kIsFused<typename C::Function>) {
    return element;
  } else {
    return Widen(Convert<typename C::Operand>(element));
  }
}

// The function's value as the output holds it.
template <typename C, typename T>
SJ_INLINE typename C::Output ToOutput(T value) {
  return Convert<typename C::Output>(Convert<typename C::Result>(value));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_
