// How a convolution multiplies, by the types of its factors.
//
// Both factors are taken as words. Floats are one to a word. Bytes are four to
// a word if the weights are i8 with no zero points, and the processor
// multiplies bytes. Otherwise they are widened to their distances from the zero
// points, two to a word.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_METHOD_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_METHOD_H_

#include "templates/cpu/convolution/job.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/isa/opaque.h"
#include "templates/cpu/lanes.h"

namespace sj::kernel::convolution {

template <typename C>
struct Method {
  using Input = typename C::Input;
  using Filter = typename C::Filter;
  using Word = MatmulTotal<C>;

  static constexpr bool kOfFloats = kIsFloat<Word>;
  static constexpr bool kOfBytes = !kOfFloats &&
                                   (kFastDotBytes || kSumsInShorts) &&
                                   kSame<Filter, int8_t> && !C::kHasFilterZeros;
  // The elements of a patch.
  using Factor = Choose<kOfFloats, Word, Choose<kOfBytes, uint8_t, int16_t>>;
  static constexpr int kWordPositions = sizeof(Word) / sizeof(Factor);
  // Whether a tile reads the panels as they are.
  static constexpr bool kReadsPanels = kOfBytes || kSame<Filter, Word>;

  static constexpr int kLanes = kVectorLanes<Word>;
  using Vector = Lanes<Word>;

  static SJ_INLINE int32_t InputZero(const ConvolutionZeros& zeros) {
    if constexpr (kOfFloats) {
      return 0;
    } else {
      return zeros.OfInput<Input>();
    }
  }

  static SJ_INLINE Factor ToFactor(Input element, int32_t zero) {
    if constexpr (kOfFloats) {
      return Convert<Factor>(element);
    } else if constexpr (kOfBytes) {
      return element + (kSame<Input, int8_t> ? 128 : 0);
    } else {
      return element - zero;
    }
  }

  static SJ_INLINE Factor Padding(int32_t zero) {
    return kOfBytes ? ToFactor(static_cast<Input>(zero), zero) : 0;
  }

  static SJ_INLINE Vector Step(Word input, Vector filters, Vector sums) {
    // Subtracting +0 only broadcasts.
    const Vector inputs = input - Vector{};
    if constexpr (kOfFloats) {
      return MultiplyAdd(inputs, filters, sums);
    } else if constexpr (kOfBytes) {
      return DotBytes::Step(inputs, filters, sums);
    } else {
      return Opaque(DotShorts::Step(inputs, filters, sums));
    }
  }
};

// Where a column starts in its panel.
template <typename C>
SJ_INLINE const char* FiltersOf(const PatchJob& job, int64_t column) {
  constexpr int kColumnBytes =
      Method<C>::kOfFloats ? sizeof(typename C::Filter) : kFilterQuad;
  return static_cast<const char*>(job.panels) +
         column / kFilterColumns * job.panel_bytes +
         column % kFilterColumns * kColumnBytes;
}

template <typename C>
SJ_INLINE auto* SumsOf(const PatchJob& job, int64_t column) {
  return static_cast<MatmulTotal<C>*>(job.sums) + column -
         job.columns.begin / kFilterColumns * kFilterColumns;
}

// Of a job that has a run. Its runs go one way or the other.
SJ_INLINE int64_t LowestPosition(const PatchJob& job) {
  return Min(job.runs[0].filter, job.runs[job.run_count - 1].filter);
}

// What is read next, once the columns before `side` are done.
template <typename C>
SJ_INLINE uint64_t FiltersAfter(const PatchJob& job, int64_t side) {
  if (side >= job.columns.end || job.run_count == 0) return job.next;
  return reinterpret_cast<uint64_t>(job.panels) +
         side / kFilterColumns * job.panel_bytes +
         LowestPosition(job) * kFilterColumns * sizeof(typename C::Filter);
}

// Byte kIndex of each word, as a T.
template <typename T, int kIndex, int kCount>
SJ_INLINE Lanes<uint32_t, kCount> ByteOf(Lanes<uint32_t, kCount> words) {
  using Extended = Choose<kSame<T, int8_t>, int32_t, uint32_t>;
  return AsLanesOf<uint32_t>(AsLanesOf<Extended>(words << (24 - 8 * kIndex)) >>
                             24);
}

// The zero points of some columns from `first` on. Those from `end` on are 0.
template <typename C, int kCount>
SJ_INLINE Lanes<uint32_t, kCount> FilterZeros(const ConvolutionZeros& zeros,
                                              int64_t first, int64_t end) {
  Lanes<uint32_t, kCount> lanes = {};
  if constexpr (C::kHasFilterZeros) {
    for (int j = 0; j < Min<int64_t>(kCount, end - first); ++j) {
      lanes[j] = zeros.OfColumn<typename C::Filter>(first + j);
    }
  }
  return lanes;
}

}  // namespace sj::kernel::convolution

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_METHOD_H_
