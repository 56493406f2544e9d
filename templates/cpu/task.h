// The frame of a CPU kernel: a launch is a number of tasks that may run in any
// order, on any number of threads.

#ifndef SHAPEJIT_TEMPLATES_CPU_TASK_H_
#define SHAPEJIT_TEMPLATES_CPU_TASK_H_

#include "templates/common/base.h"
#include "templates/common/fault.h"
#include "templates/common/nest.h"
#include "templates/cpu/share.h"

// Exports sj::kernel::name<Config>(const Args&, Task) as sj_<name>.
#define SJ_KERNEL(name)                                                  \
  extern "C" void sj_##name(const void* args, sj::kernel::int64_t index, \
                            sj::kernel::int64_t count) {                 \
    sj::kernel::Enter(sj::kernel::name<sj::kernel::Config>, args,        \
                      {index, count});                                   \
  }

namespace sj::kernel {

template <typename Args>
SJ_INLINE void Enter(void (*kernel)(const Args&, Task), const void* args,
                     Task task) {
  kernel(*static_cast<const Args*>(args), task);
}

SJ_INLINE void Report(FaultSink sink, int64_t value, int64_t limit) {
  uint32_t none = 0;
  if (__atomic_compare_exchange_n(&sink.record->source, &none, sink.source,
                                  false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    sink.record->value = value;
    sink.record->limit = limit;
  }
}

template <typename T>
SJ_INLINE const T* Elements(const Source& source) {
  return static_cast<const T*>(source.data != nullptr ? source.data
                                                      : &source.scalar);
}

// A position in loops `first` and beyond of a nest, with the offsets of the
// first kOperands operands there.
template <int kOperands>
class Cursor {
 public:
  // `position` counts steps of loop `first`.
  SJ_INLINE Cursor(const Nest& nest, int rank, int first, int64_t position)
      : nest_(nest), rank_(rank), first_(first) {
    for (int loop = first; loop < rank; ++loop) {
      coordinates_[loop] = 0;
      if (position == 0) continue;
      coordinates_[loop] = position % nest.sizes[loop];
      position /= nest.sizes[loop];
      Move(loop, coordinates_[loop]);
    }
  }

  SJ_INLINE int64_t operator[](int operand) const { return offsets_[operand]; }

  SJ_INLINE void Advance() {
    for (int loop = first_; loop < rank_; ++loop) {
      if (++coordinates_[loop] < nest_.sizes[loop]) return Move(loop, 1);
      Move(loop, 1 - nest_.sizes[loop]);
      coordinates_[loop] = 0;
    }
  }

 private:
  SJ_INLINE void Move(int loop, int64_t steps) {
#pragma unroll
    for (int i = 0; i < kOperands; ++i) {
      offsets_[i] += steps * nest_.strides[loop][i];
    }
  }

  const Nest& nest_;
  int rank_;
  int first_;
  int64_t coordinates_[kMaxRank];
  int64_t offsets_[kOperands] = {};
};

// Calls visit(row, columns) for each part of a row, that is of loop 0, within
// `elements`. `row` holds the offsets of column 0. The rank and the width of a
// row are passed apart from the nest so that they can be constants.
template <int kOperands, typename Visit>
SJ_INLINE void ForEachRow(const Nest& nest, int rank, int64_t width,
                          Interval elements, Visit visit) {
  if (elements.size() <= 0) return;
  const int64_t first_row = elements.begin < width ? 0 : elements.begin / width;
  Cursor<kOperands> row(nest, rank, 1, first_row);
  int64_t begin = elements.begin - first_row * width;
  for (int64_t left = elements.end - first_row * width;; left -= width) {
    visit(row, Interval{begin, Min(left, width)});
    if (rank == 1 || left <= width) return;
    begin = 0;
    row.Advance();
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_TASK_H_
