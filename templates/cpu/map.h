// The elementwise kernel; common/map_args.h has the Config.
//
// Rows are cut into blocks. An operand that is not contiguous within a block
// goes through a buffer, so one vector loop serves every layout.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_H_

#include "templates/common/functors.h"
#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// The bytes of an element where it is widest.
template <typename C, typename Inputs = typename C::Inputs>
constexpr int kMapWidest = 0;
template <typename C, typename... Inputs>
constexpr int kMapWidest<C, List<Inputs...>> =
    WidestOf<Wide<typename C::Operand>, typename C::Output, Inputs...>();

// Left to itself, the vectoriser takes half vectors of f16.
template <typename C>
constexpr int kMapLanes = kVectorBytes / kMapWidest<C>;

// Short enough that one block's loads overlap the last one's arithmetic.
template <typename C>
constexpr int64_t kMapBlock = 1024 / kMapWidest<C>;

// Hands out one input's part of a row as contiguous blocks.
template <typename T, int64_t kBlock>
class BlockReader {
 public:
  SJ_INLINE void StartRow(const T* row, int64_t stride, int64_t count) {
    row_ = row;
    stride_ = stride;
    if (stride == 0) Fill(buffer_, *row, Min(count, kBlock));
  }

  SJ_INLINE const T* Read(int64_t first, int64_t count, bool prefetch) {
    if (stride_ == 1) {
      if (prefetch) PrefetchAhead(row_ + first, count);
      return row_ + first;
    }
    if (stride_ != 0) {
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < count; ++i) {
        buffer_[i] = row_[(first + i) * stride_];
      }
    }
    return buffer_;
  }

 private:
  alignas(kLineBytes) T buffer_[kBlock];
  const T* row_;
  int64_t stride_;
};

template <typename C, int kInput>
struct InputReader : BlockReader<At<typename C::Inputs, kInput>, kMapBlock<C>> {
};

template <typename C, int kOperand>
SJ_INLINE int64_t InnerStride(const MapArgs& args) {
  return At<typename C::Strides, kOperand>::Of(args.nest.strides[0][kOperand]);
}

// A BlockReader for each input.
template <typename C, typename Inputs = IndicesBelow<C::Inputs::kSize>>
class RowReaders;

template <typename C, int... kInput>
class RowReaders<C, Indices<kInput...>> : InputReader<C, kInput>... {
 public:
  SJ_INLINE void StartRow(const MapArgs& args,
                          const Cursor<C::Inputs::kSize + 1>& row,
                          int64_t count) {
    (Reader<kInput>::StartRow(
         Elements<Input<kInput>>(args.inputs[kInput]) + row[kInput + 1],
         InnerStride<C, kInput + 1>(args), count),
     ...);
  }

  // Calls visit with a pointer to each input's block.
  template <typename Visit>
  SJ_INLINE void Read(int64_t first, int64_t count, bool prefetch,
                      Visit visit) {
    visit(Reader<kInput>::Read(first, count, prefetch)...);
  }

 private:
  template <int kIndex>
  using Input = At<typename C::Inputs, kIndex>;
  template <int kIndex>
  using Reader = InputReader<C, kIndex>;
};

// Calls ForEachRow on this task's share.
template <typename C, typename Visit>
SJ_INLINE void ForEachMapRow(const MapArgs& args, Task task, Visit visit) {
  const auto rank = static_cast<int>(C::Rank::Of(args.nest.rank));
  const int64_t width = C::Width::Of(args.nest.sizes[0]);
  ForEachRow<C::Inputs::kSize + 1>(
      args.nest, rank, width,
      task.Share(rank == 1 ? width : args.nest.count, kMapBlock<C>), visit);
}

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

template <typename T>
SJ_INLINE void WriteBlock(T* out, int64_t stride, const T* block,
                          int64_t count) {
  if (stride == 1) {
    __builtin_memcpy(out, block, count * sizeof(T));
    return;
  }
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) out[i * stride] = block[i];
}

template <typename C>
void Map(const MapArgs& args, Task task) {
  using Output = typename C::Output;
  constexpr int64_t kBlock = kMapBlock<C>;
  constexpr int64_t kStep = 2 * kMapLanes<C>;  // Of MapBlock's vector loop.
  RowReaders<C> readers;
  alignas(kLineBytes) Output results[kBlock];
  const int64_t stride = InnerStride<C, 0>(args);
  // What a cache may hold comes soon enough by itself.
  const bool prefetch = args.nest.count >= (12 << 20) / kMapWidest<C>;
  bool in_place = false;
#pragma unroll
  for (int i = 0; i < C::Inputs::kSize; ++i) {
    in_place |= args.inputs[i].data == args.output;
  }
  ForEachMapRow<C>(args, task, [&](const auto& row, Interval columns) {
    readers.StartRow(args, row, columns.size());
    Output* const out = static_cast<Output*>(args.output) + row[0];
    const bool stream = args.stream && stride == 1 && columns.size() >= kBlock;
    const bool direct = stride == 1 && !stream && !(kHasTry<C> && in_place);
    // A last step that goes over some elements again beats a scalar tail.
    const bool whole_steps = direct && !in_place && columns.size() >= kStep;

    if constexpr (kIsCopy<C>) {
      // The C library's copy need not read the lines that it overwrites.
      if (direct && InnerStride<C, 1>(args) == 1) {
        __builtin_memcpy(
            out + columns.begin,
            Elements<Output>(args.inputs[0]) + row[1] + columns.begin,
            columns.size() * sizeof(Output));
        return;
      }
    }
    int64_t count = stream ? ElementsBeforeLine(out + columns.begin) : 0;
    if (count == 0) count = kBlock;
    for (int64_t i = columns.begin; i < columns.end;
         i += count, count = kBlock) {
      if (whole_steps) i = Min(i, columns.end - kStep);
      count = Min(count, columns.end - i);
      if (whole_steps) count &= -kStep;
      readers.Read(i, count, prefetch, [&](const auto*... in) {
        MapBlock<C>(count, direct ? out + i : results, in...);
      });
      if (stream) {
        Stream(out + i, results, 1, count);
      } else if (!direct) {
        WriteBlock(out + i * stride, stride, results, count);
      }
    }
  });
  if (args.stream) FinishStreaming();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_H_
