// softmax, layer_norm and rms_norm. common/row_args.h has the Config.
//
// A tile is a block of short rows, or one longer row or a segment of it. It is
// computed into a buffer once, and stays in the first cache until it is stored.

#ifndef SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_

#include "templates/cpu/fold.h"
#include "templates/cpu/row_ends.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Asks for the memory that a task will need next: its tile of the output, and
// the next tile of the first input. The addresses are only hints, and are right
// for contiguous tensors.
template <typename C>
class TilePrefetcher {
  using Input = At<typename C::Prologue::Inputs, 0>;
  using Output = typename C::Epilogue::Result;

 public:
  SJ_INLINE TilePrefetcher(const RowArgs& args, int64_t position, int64_t count)
      : input_(Address<Input>(args.prologue[0].source.data, position + count)),
        output_(Address<Output>(args.output, position)) {}

  template <int kCount>
  SJ_INLINE void Fetch(int64_t first) const {
    FetchLines<kCount * sizeof(Input)>(input_ + first * sizeof(Input));
    FetchLines<kCount * sizeof(Output)>(output_ + first * sizeof(Output));
  }

 private:
  template <typename T>
  static SJ_INLINE uint64_t Address(const void* data, int64_t position) {
    return reinterpret_cast<uint64_t>(data) + position * sizeof(T);
  }

  template <int kBytes>
  static SJ_INLINE void FetchLines(uint64_t address) {
#pragma unroll
    for (int i = 0; i < kBytes; i += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + i));
    }
  }

  uint64_t input_;
  uint64_t output_;
};

// The `rows` of common/row_methods.h, end to end in a buffer. A pass goes over
// all of them, so that a short row never waits for its own last result.
template <typename C>
class HeldRows {
  using T = typename C::Total;
  // Several vectors at once hide the latency of a long function.
  static constexpr int kGroup = 4 * kLanesOf<T>;

 public:
  using Element = T;

  struct Memory {
    alignas(kLineBytes) T elements[kHeldRowBytes / sizeof(T) + kGroup];
    Statistics<T> statistics[kHeldRows];
  };

  struct Row {
    const T* elements;
    int64_t size;

    SJ_INLINE T length() const { return static_cast<T>(size); }
    template <typename Reduce, typename Term>
    SJ_INLINE T Fold(Term term) const {
      return FoldRow<Reduce>(elements, size, term);
    }
  };

  // `memory` has the elements: at most kRowBlock, unless they are one row.
  SJ_INLINE HeldRows(Memory& memory, int64_t count, int64_t length,
                     TilePrefetcher<C> prefetcher)
      : count_(count),
        length_(length),
        elements_(memory.elements),
        spare_(memory.elements + (count > 1 ? 3 * kRowBlock / 2 : 0)),
        statistics_(memory.statistics),
        prefetcher_(prefetcher) {
    __builtin_assume(count > 0 && length > 0);
    ClearEnd();
  }

  SJ_INLINE const T* elements() const { return elements_; }

  template <typename Function>
  SJ_INLINE void ForEach(Function f) {
    for (int64_t i = 0; i < count_; ++i) {
      f(Row{elements_ + i * length_, length_}, statistics_[i]);
    }
  }

  // Each row runs on into the next one's place, so several rows move.
  template <typename Make>
  SJ_INLINE void Update(Make make) {
    T* const from = elements_;
    elements_ = spare_;
    spare_ = from;
    for (int64_t i = 0; i < count_; ++i) {
      MapRow<kLanesOf<T>>(from + i * length_, length_, elements_ + i * length_,
                          make(statistics_[i]));
    }
  }

  // This is for long functions, during which memory would be idle.
  template <typename Function>
  SJ_INLINE void Apply(Function f) {
    ClearEnd();
    for (int64_t i = 0; i < count_ * length_; i += kGroup) {
      prefetcher_.template Fetch<kGroup>(i);
      MapRow<kGroup>(elements_ + i, kGroup, elements_ + i, f);
    }
  }

 private:
  // Passes run on past the end, where a stale subnormal would slow them.
  SJ_INLINE void ClearEnd() {
    __builtin_memset(elements_ + count_ * length_, 0, kGroup * sizeof(T));
  }

  int64_t count_;
  int64_t length_;
  T* elements_;
  T* spare_;
  Statistics<T>* statistics_;
  TilePrefetcher<C> prefetcher_;
};

template <typename C>
void NormalizeRows(const RowArgs& args, Task task) {
  using T = typename C::Total;
  RowSource<C> source(args);
  RowSink<C> sink(args);
  typename HeldRows<C>::Memory memory;

  const Interval share = task.Share(args.tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const auto [first, size, segment] = TileAt(args.tiling, number);
    const int64_t position = first.outer * args.row_length + first.length;
    const int64_t count = size.outer * size.length;
    for (int64_t i = 0; i < count; i += kRowBlock) {
      source.Load(position + i, Min(kRowBlock, count - i), memory.elements + i);
    }
    HeldRows<C> rows(memory, size.outer, size.length, {args, position, count});
    C::Method::Measure(rows);
    if (args.partials != nullptr) {
      static_cast<Statistics<T>*>(args.partials)[number] = memory.statistics[0];
      continue;
    }
    if (args.earlier != nullptr) {
      memory.statistics[0] =
          static_cast<const Statistics<T>*>(args.earlier)[number];
    }
    C::Method::Normalize(rows, static_cast<T>(args.epsilon));
    for (int64_t i = 0; i < count; i += kRowBlock) {
      sink.Store(position + i, Min(kRowBlock, count - i), rows.elements() + i);
    }
  }
}

template <typename C>
void MergeSegments(const RowArgs& args, Task task) {
  const Interval rows = task.Share(args.tiling.whole.outer);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    C::Method::Merge(Segments<typename C::Total>(args, row));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
