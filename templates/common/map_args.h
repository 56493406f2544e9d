// The elementwise kernels' arguments.
//
// Config: Function (see functors.h and fused.h); the types Inputs, Operand,
// Result and Output; and Kept, the types of a chain's further outputs. On a
// CPU, the flag kIsCopy. On a GPU, the facts Rank, Width and Strides, about the
// nest and its loop 0.
//
// MapCheck has a function that is true of a bad element of its one input, and
// reports such an element as the bits of a double.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/fused.h"
#include "templates/common/nest.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// What a CPU's task has for the buffers of all operands, and the most for one.
constexpr int64_t kMapBuffersBytes = kMaxChainTensors * 1024;
constexpr int64_t kMapBufferBytes = 8192;

// How a CPU cuts a nest into matrices. Those at the far edges are smaller.
struct MapTiling {
  int32_t row_loop;  // 0 if the nest has only that loop.
  // Whether each stride in loop 0 is 1, or for an input 0, and rows are long
  // enough to be taken one by one. Otherwise a tile fits a buffer.
  bool plain_rows;
  int64_t rows;
  int64_t columns;  // Steps of loop 0.
  int64_t count;    // Of tiles.
  int64_t buffer_bytes;
};

struct MapOperand {
  Source source;
  int64_t element_bytes;
  int64_t strides[kMaxRank];  // In elements, for each loop.
};

// A Nest for any number of operands: the outputs, and then the inputs. A kernel
// that stores no elements has one output all the same, with no data.
struct MapNest {
  SJ_INLINE int64_t& stride(int loop, int operand) {
    return operands[operand].strides[loop];
  }
  SJ_INLINE int64_t stride(int loop, int operand) const {
    return operands[operand].strides[loop];
  }

  int32_t rank;
  int32_t outputs;
  int64_t count;
  int64_t sizes[kMaxRank];
  Trailing<MapOperand, kMaxChainTensors> operands;
};

struct MapArgs {
  SJ_INLINE int64_t spare_bytes() const { return nest.operands.spare_bytes(); }

  // For CPUs.
  MapTiling tiling;
  bool in_place;  // Whether an output is the very elements of an input.
  bool prefetch;  // What a cache may hold comes soon enough without.
  bool stream;    // Whether to write past the caches.

  // For GPUs.
  bool narrow;  // Whether 32 bits hold every position and offset.
  // Whether loop 0 can be taken in aligned packs, as wide as kPackBytes of the
  // widest operand. Each stride there is then 1, or for an input 0.
  bool packed;
  const uint32_t* skip;  // If this points to anything but 0, Map does nothing.

  // For MapCheck and MapSum.
  FaultSink fault;
  uint32_t* failed;  // On a GPU, set by a fault.
  double* partials;

  MapNest nest;
};
static_assert(sizeof(MapArgs) <= 4096, "the limit of GPU arguments");

template <typename C>
constexpr int kMapOutputs = 1 + C::Kept::kSize;
template <typename C>
constexpr int kMapOperands = kMapOutputs<C> + C::Inputs::kSize;

template <typename C>
inline constexpr int kSpareBytes<MapArgs, C> =
    decltype(MapNest::operands)::kSpareBytes<kMapOperands<C>>;

template <typename... Types>
SJ_INLINE constexpr int WidestOf(List<Types...> /*types*/) {
  int widest = 1;
  ((widest = Max(widest, static_cast<int>(sizeof(Types)))), ...);
  return widest;
}

// The bytes of an element where it is widest in memory.
template <typename C>
SJ_INLINE constexpr int WidestStored() {
  return Max<int>(
      sizeof(typename C::Output),
      Max(WidestOf(typename C::Kept()), WidestOf(typename C::Inputs())));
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
