// The elementwise kernel; common/map_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_H_

#include "templates/common/functors.h"
#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"
#include "templates/cpu/tiles.h"

namespace sj::kernel {

// Left to itself, the vectoriser takes half vectors of f16.
template <typename C>
constexpr int kMapLanes = kVectorBytes / kMapWidest<C>;

template <typename C>
constexpr bool kIsCopy = kSame<typename C::Function, Identity> &&
                         kSame<typename C::Inputs, List<typename C::Output>>;

template <typename C, typename Inputs = typename C::Inputs>
constexpr bool kHasTry = false;
template <typename C, typename... Inputs>
constexpr bool kHasTry<C, List<Inputs...>> = requires(int missed) {
  C::Function::Try(missed, ToOperand<C>(Inputs())...);
};

// `out` is apart from each input or, if the function has no Try, may be the
// very same elements.
template <typename C, typename... Inputs>
SJ_INLINE void MapBlock(int64_t count, typename C::Output* out,
                        const Inputs*... in) {
  using Function = typename C::Function;
  int missed = 0;
#pragma clang loop vectorize(assume_safety) vectorize_width(kMapLanes<C>) \
    interleave_count(2)
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (kHasTry<C>) {
      out[i] = ToOutput<C>(Function::Try(missed, ToOperand<C>(in[i])...));
    } else {
      out[i] = ToOutput<C>(Function::Apply(ToOperand<C>(in[i])...));
    }
  }
  if (missed == 0) return;
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i)
    out[i] = ToOutput<C>(Function::Apply(ToOperand<C>(in[i])...));
}

template <typename C>
class Mapper {
 public:
  SJ_INLINE explicit Mapper(const MapArgs& args) : args_(args) {
#pragma unroll
    for (int i = 0; i < C::Inputs::kSize; ++i) {
      in_place_ |= args.inputs[i].data == args.output;
    }
  }

  SJ_INLINE void Run(const TileCursor<C>& tile) {
    const Extents size = tile.size();
    const int64_t total = size.rows * size.columns;
    const Strided<Output> to =
        tile.template In<0>(static_cast<Output*>(args_.output));
    const bool dense = IsDense(to, size);
    const bool stream = args_.stream && dense && total >= kBlock;
    readers_.Start(args_, tile);
    Compute(dense ? to.data : results_, total, stream, dense && in_place_);
    if (!dense) {
      CopyMatrix<Output>(to, {results_, size.columns, 1}, size.rows,
                         size.columns);
    }
  }

 private:
  using Output = typename C::Output;
  static constexpr int64_t kBlock = kMapBlock<C>;
  static constexpr int64_t kStep = 2 * kMapLanes<C>;  // Of MapBlock's loop.

  SJ_INLINE void Compute(Output* out, int64_t total, bool stream,
                         bool in_place) {
    const bool prefetch = args_.prefetch;
    const bool direct = !stream && !(kHasTry<C> && in_place);
    // A last step that goes over some elements again beats a scalar tail.
    const bool whole_steps = direct && !in_place && total >= kStep;
    const bool at_once =
        direct && !prefetch && !kHasTry<C> && !readers_.AnyRepeats();
    const int64_t block = at_once ? total : kBlock;
    // After a short first block, no store straddles two cache lines.
    int64_t count = stream ? ElementsBeforeLine(out) : 0;
    if (whole_steps) count = ElementsBeforeLine(out) % kMapLanes<C>;
    if (count == 0) count = block;
    for (int64_t i = 0; i < total; i += count, count = block) {
      if (whole_steps) i = Min(i, total - kStep);
      count = Min(count, total - i);
      const int64_t done = whole_steps ? Max(count & -kStep, kStep) : count;
      count = Min(count, done);
      readers_.Read(i, done, prefetch, [&](const auto*... in) {
        MapBlock<C>(done, direct ? out + i : results_, in...);
      });
      if (stream) {
        Stream(out + i, results_, 1, count);
      } else if (!direct) {
        __builtin_memcpy(out + i, results_, count * sizeof(Output));
      }
    }
  }

  TileReaders<C> readers_;
  alignas(kLineBytes) Output results_[kMapTile<C>];
  const MapArgs& args_;
  bool in_place_ = false;
};

// A tile of long, plain rows may have any size, and another fits a buffer.
template <typename T>
SJ_INLINE void CopyTile(Strided<T> to, Strided<const T> from, Extents size,
                        bool stream) {
  if (to.stride == 1 && (from.stride == 0 || from.stride == 1) &&
      size.columns * sizeof(T) >= kLongRowBytes) {
    if (!stream) return CopyMatrix(to, from, size.rows, size.columns);
    for (int64_t i = 0; i < size.rows; ++i) {
      if (from.stride == 0) {
        StreamFill(to.At(i, 0), *from.At(i, 0), size.columns);
      } else {
        Stream(to.At(i, 0), from.At(i, 0), 1, size.columns);
      }
    }
    return;
  }
  // Rows that are a large power of two apart share a few sets of the cache.
  // Through a buffer, each line is written whole before it can be pushed out.
  const bool dense = IsDense(to, size);
  const bool crosses =
      from.stride != 1 && size.rows > 8 && to.row_stride * sizeof(T) % 512 == 0;
  if (dense ? !stream : !crosses) {
    return CopyMatrix(to, from, size.rows, size.columns);
  }
  alignas(kLineBytes) T buffer[kMapTileBytes / sizeof(T)];
  CopyMatrix<T>({buffer, size.columns, 1}, from, size.rows, size.columns);
  if (dense) return Stream(to.data, buffer, 1, size.rows * size.columns);
  CopyMatrix<T>(to, {buffer, size.columns, 1}, size.rows, size.columns);
}

template <typename C>
void Map(const MapArgs& args, Task task) {
  if constexpr (kIsCopy<C>) {
    using T = typename C::Output;
    ForEachTile<C>(args, task, [&](const TileCursor<C>& tile) {
      CopyTile(tile.template In<0>(static_cast<T*>(args.output)),
               tile.template In<1>(Elements<T>(args.inputs[0])), tile.size(),
               args.stream);
    });
  } else {
    Mapper<C> mapper(args);
    ForEachTile<C>(args, task,
                   [&](const TileCursor<C>& tile) { mapper.Run(tile); });
  }
  if (args.stream) FinishStreaming();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_H_
