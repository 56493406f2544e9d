// Finds the best elements of lines. Of equal ones the first is the better, and
// NaN is larger than any number.
//
// Config: that of common/line_args.h; kLargest, for whether large is good;
// kBestOnly, for whether the one output is an index. Otherwise the outputs are
// values and indices, the best first.

#ifndef SHAPEJIT_TEMPLATES_COMMON_RANKING_H_
#define SHAPEJIT_TEMPLATES_COMMON_RANKING_H_

#include "templates/common/line_args.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

template <typename C>
class Ranking {
  using Input = typename C::Input;
  // An integer that is greater for a better element. Integers' maxima
  // vectorise.
  using Merit = Choose<sizeof(Input) == 8, int64_t, int32_t>;

 public:
  // `start` has the offset of a line in each tensor.
  static SJ_INLINE void Run(const LineArgs& args,
                            const int64_t (&start)[kLineTensors]) {
    const Ranking line(args.LineOf<const Input>(0, start[0]), args.length);
    if constexpr (C::kBestOnly) {
      args.LineOf<int64_t>(1, start[1])[0] = line.FindBest();
    } else {
      const auto values = args.LineOf<Input>(1, start[1]);
      const auto indices = args.LineOf<int64_t>(2, start[2]);
      line.Select(indices, args.output_length);
      for (int64_t i = 0; i < args.output_length; ++i) {
        values[i] = line.input_[indices[i]];
      }
    }
  }

 private:
  // Most runs of this many hold nothing of note, which one vector loop shows.
  static constexpr int64_t kRun = 64;

  SJ_INLINE Ranking(Line<const Input> input, int64_t length)
      : input_(input), length_(length) {}

  static SJ_INLINE Merit MeritOf(Input element) {
    const auto wide = Widen(element);
    Merit merit = 0;
    if constexpr (kIsFloat<Input>) {
      const Merit magnitude = BitCast<Merit>(wide) & Highest<Merit>();
      merit = IsNan(wide) ? Highest<Merit>()
              : wide < 0  ? -magnitude
                          : magnitude;
    } else {
      merit = wide;  // NOLINT(bugprone-signed-char-misuse): it is a number.
    }
    return C::kLargest ? merit : ~merit;
  }
  SJ_INLINE Merit MeritAt(int64_t i) const { return MeritOf(input_[i]); }

  SJ_INLINE Merit BestOfRun(int64_t first) const {
    Merit best = Lowest<Merit>();
    if (input_.step == 1 && length_ - first >= kRun) {
      for (int64_t i = 0; i < kRun; ++i) {
        best = Max(best, MeritOf(input_.first[first + i]));
      }
      return best;
    }
    for (int64_t i = first; i < Min(first + kRun, length_); ++i) {
      best = Max(best, MeritAt(i));
    }
    return best;
  }

  SJ_INLINE int64_t FindBest() const {
    Merit best = Lowest<Merit>();
    int64_t at = 0;
    for (int64_t first = 0; first < length_; first += kRun) {
      const Merit merit = BestOfRun(first);
      at = merit > best ? first : at;
      best = Max(best, merit);
    }
    while (at + 1 < length_ && MeritAt(at) != best) ++at;
    return at;
  }

  SJ_INLINE bool IsWorse(int64_t i, int64_t j) const {
    return MeritAt(i) != MeritAt(j) ? MeritAt(i) < MeritAt(j) : i > j;
  }

  // Puts `index` in the place of heap[hole]. The worst is at the top.
  SJ_INLINE void SiftDown(Line<int64_t> heap, int64_t size, int64_t hole,
                          int64_t index) const {
    for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && IsWorse(heap[child + 1], heap[child])) ++child;
      if (!IsWorse(heap[child], index)) break;
      heap[hole] = heap[child];
      hole = child;
    }
    heap[hole] = index;
  }

  // Writes the indices of the `count` best, which are a heap until the end.
  SJ_INLINE void Select(Line<int64_t> heap, int64_t count) const {
    for (int64_t i = count - 1; i >= 0; --i) SiftDown(heap, count, i, i);
    Merit worst = MeritAt(heap[0]);
    for (int64_t first = count; first < length_; first += kRun) {
      if (BestOfRun(first) <= worst) continue;
      for (int64_t i = first; i < Min(first + kRun, length_); ++i) {
        if (MeritAt(i) <= worst) continue;
        SiftDown(heap, count, 0, i);
        worst = MeritAt(heap[0]);
      }
    }
    for (int64_t size = count - 1; size > 0; --size) {
      const int64_t last = heap[size];
      heap[size] = heap[0];
      SiftDown(heap, size, 0, last);
    }
  }

  Line<const Input> input_;
  int64_t length_;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_RANKING_H_
