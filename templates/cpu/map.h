// The elementwise kernel; common/map_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_H_

#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"
#include "templates/cpu/tiles.h"

namespace sj::kernel {

// An output's elements from one step, which stay in registers.
template <typename T, int kCount>
struct StepResults {
  SJ_INLINE void Store(T* to) const {
    __builtin_memcpy(to, elements, sizeof(elements));
  }

  // Past the caches, if `to` is aligned for that.
  SJ_INLINE void Stream(T* to) const {
    constexpr int kBytes = Min<int>(sizeof(elements), kVectorBytes);
    using Vector = uint32_t __attribute__((vector_size(kBytes)));
    if (reinterpret_cast<uint64_t>(to) % kBytes != 0) return Store(to);
    // These keep the optimiser from merging the stores with plain ones.
    asm volatile("");
#pragma unroll
    for (uint64_t i = 0; i < sizeof(elements) / kBytes; ++i) {
      Vector vector;
      __builtin_memcpy(&vector, elements + i * kBytes / sizeof(T), kBytes);
      __builtin_nontemporal_store(vector, reinterpret_cast<Vector*>(to) + i);
    }
    asm volatile("");
  }

  T elements[kCount];
};

template <typename C, typename Inputs = typename C::Inputs,
          typename Kept = typename C::Kept>
class Mapper;

template <typename C, typename... Inputs, typename... Kept>
class Mapper<C, List<Inputs...>, List<Kept...>> {
  using Function = typename C::Function;
  using Output = typename C::Output;

 public:
  // Left to itself, the vectoriser takes half vectors of f16.
  static constexpr int kLanes = kVectorBytes / kMapWidest<C>;
  static constexpr int kStep = 2 * kLanes;

  static void Visit(const Tile& tile, void* /*context*/) {
    for (int64_t row = 0; row < tile.size.rows; ++row) {
      VisitRow(tile, row, IndicesBelow<sizeof...(Inputs)>(),
               IndicesBelow<sizeof...(Kept)>());
    }
  }

 private:
  static constexpr bool kHasTry = requires(int missed, Kept&... kept) {
    Function::Try(missed, ToOperand<C>(Inputs())..., kept...);
  };

  // False if the function's Try has missed an element.
  static SJ_INLINE bool Compute(Output* out, Kept*... kept,
                                const Inputs*... in) {
    int missed = 0;
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(2)
    for (int i = 0; i < kStep; ++i) {
      if constexpr (kHasTry) {
        out[i] = ToOutput<C>(
            Function::Try(missed, ToOperand<C>(in[i])..., kept[i]...));
      } else {
        out[i] =
            ToOutput<C>(Function::Apply(ToOperand<C>(in[i])..., kept[i]...));
      }
    }
    return missed == 0;
  }

  // Writes kStep elements, or else nothing and returns false.
  static SJ_INLINE bool Step(Traffic traffic, Output* out, Kept*... kept,
                             const Inputs*... in,
                             StepResults<Kept, kStep>... kept_results) {
    StepResults<Output, kStep> results;
    if (!Compute(results.elements, kept_results.elements..., in...))
      return false;
    if (traffic != Traffic::kCached) [[unlikely]] {
      (PrefetchAhead(in, kStep), ...);
      if (traffic == Traffic::kStreamed) {
        results.Stream(out);
        (kept_results.Stream(kept), ...);
        return true;
      }
    }
    results.Store(out);
    (kept_results.Store(kept), ...);
    return true;
  }

  // Takes steps from `i` on, where the inputs stand, until one would start past
  // `stop` or fails. Returns where that one starts.
  static SJ_INLINE int64_t Steps(int64_t i, int64_t stop, Traffic traffic,
                                 Output* out, Kept*... kept,
                                 TileRow<const Inputs>... in) {
    while (i <= stop && Step(traffic, out + i, kept + i..., in.data...,
                             StepResults<Kept, kStep>()...)) {
      i += kStep;
      ((in.data = in.From(kStep)), ...);
    }
    return i;
  }

  static SJ_INLINE void Row(int64_t count, bool in_place, Traffic traffic,
                            Output* out, Kept*... kept,
                            TileRow<const Inputs>... in) {
    const int64_t last = count - kStep;
    // Steps may go over some elements again, unless it works in place. The last
    // one then leaves no tail, and after the first no store straddles two cache
    // lines.
    const bool overlaps = !in_place && last >= 0;
    const int64_t skew =
        overlaps ? reinterpret_cast<uint64_t>(out) / sizeof(Output) % kStep : 0;
    for (int64_t i = 0; i < count;) {
      if (overlaps) i = Min(i, last);
      const int64_t stop = i == 0 && skew != 0 ? Min<int64_t>(last, 0) : last;
      i = Steps(i, stop, traffic, out, kept..., {in.From(i), in.mask}...);
      if (overlaps && i > stop) {
        if (stop < last) i -= skew;
        continue;
      }
#pragma clang loop vectorize(disable)
      for (const int64_t end = Min(i + kStep, count); i < end; ++i) {
        out[i] = ToOutput<C>(
            Function::Apply(ToOperand<C>(*in.From(i))..., kept[i]...));
      }
    }
  }

  template <int... kInput, int... kKept>
  static SJ_INLINE void VisitRow(const Tile& tile, int64_t row,
                                 Indices<kInput...> /*inputs*/,
                                 Indices<kKept...> /*kept*/) {
    const TileOperand* const operands = tile.operands;
    Row(tile.size.columns, tile.in_place, tile.traffic,
        operands[0].Row<Output>(row).data,
        operands[1 + kKept].Row<Kept>(row).data...,
        operands[kMapOutputs<C> + kInput].template Row<const Inputs>(row)...);
  }
};

template <typename C>
void Map(const MapArgs& args, Task task) {
  if constexpr (C::kIsCopy) {
    sj_copy_tiles(args, task,
                  [](void* to, const void* from, int64_t step, int64_t bytes) {
                    for (int64_t i = 0; i < bytes; i += kLineBytes) {
                      StreamLine(static_cast<char*>(to) + i,
                                 static_cast<const char*>(from) + i * step);
                    }
                  });
  } else {
    sj_visit_tiles(
        args, task,
        {Mapper<C>::Visit, nullptr, Mapper<C>::kStep, /*stores=*/true});
  }
  if (args.stream) FinishStreaming();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_H_
