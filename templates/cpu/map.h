// The elementwise kernel; common/map_args.h has the Config.
//
// Rows are cut into blocks. An operand that is not contiguous within a block
// goes through a buffer, so one vector loop serves every layout.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_H_

#include "templates/common/map_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Short enough that one block's loads overlap the last one's arithmetic.
constexpr int64_t kMapBlock = 256;

// Hands out one input's part of a row as contiguous blocks.
template <typename T>
class BlockReader {
 public:
  SJ_INLINE void StartRow(const T* row, int64_t stride, int64_t count) {
    row_ = row;
    stride_ = stride;
    if (stride == 0) Fill(buffer_, *row, Min(count, kMapBlock));
  }

  SJ_INLINE const T* Read(int64_t first, int64_t count) {
    if (stride_ == 1) return row_ + first;
    if (stride_ != 0) {
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < count; ++i) {
        buffer_[i] = row_[(first + i) * stride_];
      }
    }
    return buffer_;
  }

 private:
  alignas(kLineBytes) T buffer_[kMapBlock];
  const T* row_;
  int64_t stride_;
};

template <int kIndex, typename T>
struct NumberedReader : BlockReader<T> {};

template <typename C, typename Inputs = IndicesBelow<C::Inputs::kSize>>
class RowMapper;

template <typename C, int... kInput>
class RowMapper<C, Indices<kInput...>>
    : NumberedReader<kInput, At<typename C::Inputs, kInput>>... {
 public:
  SJ_INLINE void Run(const MapArgs& args,
                     const Cursor<C::Inputs::kSize + 1>& row,
                     Interval columns) {
    (Reader<kInput>::StartRow(
         Elements<Input<kInput>>(args.inputs[kInput]) + row[kInput + 1],
         Stride<kInput + 1>(args), columns.size()),
     ...);
    const int64_t stride = Stride<0>(args);
    Output* const out = static_cast<Output*>(args.output) + row[0];
    const bool stream =
        args.stream && stride == 1 && columns.size() >= kMapBlock;
    // Try may need the inputs again, and the output may be one of them.
    const bool direct = !kTries && stride == 1 && !stream;

    int64_t count = stream ? ElementsBeforeLine(out + columns.begin) : 0;
    if (count == 0) count = kMapBlock;
    for (int64_t i = columns.begin; i < columns.end;
         i += count, count = kMapBlock) {
      count = Min(count, columns.end - i);
      Compute(count, direct ? out + i : results_,
              Reader<kInput>::Read(i, count)...);
      if (stream) {
        Stream(out + i, results_, 1, count);
      } else if (!direct) {
        Write(out + i * stride, stride, count);
      }
    }
  }

 private:
  template <int kIndex>
  using Input = At<typename C::Inputs, kIndex>;
  template <int kIndex>
  using Reader = NumberedReader<kIndex, Input<kIndex>>;
  using Output = typename C::Output;
  using Function = typename C::Function;

  // Left to itself, the vectoriser takes half vectors of f16.
  static constexpr int kLanes =
      kVectorBytes /
      WidestOf<Wide<typename C::Operand>, Output, Input<kInput>...>();

  static constexpr bool kTries = requires(int missed) {
    Function::Try(missed, ToOperand<C>(Input<kInput>())...);
  };

  template <int kOperand>
  static SJ_INLINE int64_t Stride(const MapArgs& args) {
    return At<typename C::Strides, kOperand>::Of(
        args.nest.strides[0][kOperand]);
  }

  // `out` is apart from each input, or is the very same elements.
  static SJ_INLINE void Compute(int64_t count, Output* out,
                                const Input<kInput>*... in) {
    if constexpr (kTries) {
      int missed = 0;
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(2)
      for (int64_t i = 0; i < count; ++i) {
        out[i] = ToOutput<C>(Function::Try(missed, ToOperand<C>(in[i])...));
      }
      if (missed == 0) return;
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < count; ++i) {
        out[i] = ToOutput<C>(Function::Apply(ToOperand<C>(in[i])...));
      }
    } else {
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(2)
      for (int64_t i = 0; i < count; ++i) {
        out[i] = ToOutput<C>(Function::Apply(ToOperand<C>(in[i])...));
      }
    }
  }

  SJ_INLINE void Write(Output* out, int64_t stride, int64_t count) const {
    if (stride == 1) {
      __builtin_memcpy(out, results_, count * sizeof(Output));
      return;
    }
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < count; ++i) out[i * stride] = results_[i];
  }

  alignas(kLineBytes) Output results_[kMapBlock];
};

template <typename C>
void Map(const MapArgs& args, Task task) {
  const auto rank = static_cast<int>(C::Rank::Of(args.nest.rank));
  const int64_t width = C::Width::Of(args.nest.sizes[0]);
  RowMapper<C> mapper;
  ForEachRow<C::Inputs::kSize + 1>(
      args.nest, rank, width,
      task.Share(rank == 1 ? width : args.nest.count, kMapBlock),
      [&](const auto& row, Interval columns) {
        mapper.Run(args, row, columns);
      });
  if (args.stream) FinishStreaming();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_H_
