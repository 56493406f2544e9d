// What one update does to its cell. common/scatter_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_SCATTER_CELLS_H_
#define SHAPEJIT_TEMPLATES_CPU_SCATTER_CELLS_H_

#include "templates/common/scatter_args.h"
#include "templates/cpu/carry.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
using ScatterHits = Choose<C::kCountHits, int64_t, uint8_t>;

template <typename C>
constexpr bool kScatterCarries =
    kSame<typename C::Total, float> && kSame<typename C::Reduce, Sum>;

// Offsets of each operand of a scatter.
struct ScatterStep {
  int64_t cell;
  int64_t index;
  int64_t value;
  int64_t hit;

  template <typename Offsets>
  static SJ_INLINE ScatterStep Of(const Offsets& offsets) {
    using Args = CpuScatterArgs;
    return {offsets[Args::kCells], offsets[Args::kIndices],
            offsets[Args::kValues], offsets[Args::kHits]};
  }
};

// Where each operand is at one position. With kForget, cells that are hit
// become neutral instead of being updated.
template <typename C, bool kForget>
struct ScatterPlace {
  using Config = C;
  using Reduce = typename C::Reduce;
  using Total = typename C::Total;
  static constexpr bool kForgets = kForget;
  static constexpr bool kMayCount =
      !kForget && (C::kCountHits || kScatterCarries<C>);

  Total* cell;
  const typename C::Index* index;
  const typename C::Element* value;
  ScatterHits<C>* hit;

  SJ_INLINE ScatterPlace Moved(ScatterStep step, int64_t count = 1) const {
    return {cell + count * step.cell, index + count * step.index,
            value + count * step.value, hit + count * step.hit};
  }

  // From slice 0 of the axis to another.
  SJ_INLINE ScatterPlace Aimed(ScatterStep axis, int64_t slice) const {
    return Moved({.cell = axis.cell, .hit = axis.hit}, slice);
  }

  // For loops that are vectorised.
  SJ_INLINE void UpdateLane(int64_t i) const {
    if constexpr (kForget) {
      cell[i] = NeutralTotal<C>();
    } else {
      cell[i] = Combine<Reduce>(cell[i], value[i]);
    }
  }

  SJ_INLINE void Update() const {
    if constexpr (!kForget && kIsFloat<Total> &&
                  (kSame<Reduce, Minimum> || kSame<Reduce, Maximum>)) {
      // With NaN out of the way the choice is one instruction, and not a branch
      // that is often mispredicted.
      if (const auto term = Widen(*value); !IsNan(term)) [[likely]] {
        *cell =
            Convert<Total>(kSame<Reduce, Minimum> ? Min(Widen(*cell), term)
                                                  : Max(Widen(*cell), term));
        return;
      }
    }
    UpdateLane(0);
  }

  // Follows an update. Returns whether the cell is due to be carried.
  SJ_INLINE bool Count() const { return CountTerm(*hit) && kScatterCarries<C>; }

  SJ_INLINE void CarryCell(const CarryTable& table) const {
    if constexpr (kScatterCarries<C>) Carry(table, cell);
  }
};

// Wraps a negative index. Reports one that is out of range, and then returns
// false.
SJ_INLINE bool ResolveIndex(int64_t& index, int64_t size,
                            const FaultSink& fault) {
  if (Interval{0, size}.Contains(index)) [[likely]]
    return true;
  if (index < 0 && index >= -size) {
    index += size;
    return true;
  }
  Report(fault, index, size);
  return false;
}

// Loops 0 and 1 of one task's nest.
struct ScatterPlane {
  const CpuScatterArgs& args;
  const CarryTable* carries;  // Null if hits are not counted.
  int64_t width;
  int64_t rows;
  ScatterStep column;
  ScatterStep row;
  ScatterStep axis;
  Interval owned;  // Along the axis.
};

// About what a second-level cache holds.
constexpr int64_t kScatterCachedBytes = 1 << 20;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_SCATTER_CELLS_H_
