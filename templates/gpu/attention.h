// A block computes a row of the output. It goes through the keys in batches:
// each thread scores one key, and then sums its own columns of the values.
// common/attention_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ATTENTION_H_
#define SHAPEJIT_TEMPLATES_GPU_ATTENTION_H_

#include "templates/common/attention_args.h"
#include "templates/common/exp.h"
#include "templates/common/multiply_add.h"
#include "templates/common/sigmoid.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
class AttentionRow {
  using Query = typename C::Query;
  using Value = typename C::Value;
  static constexpr int kColumnsPerThread = 4;

 public:
  // A wider row takes several passes over the keys.
  static constexpr int kColumns = kColumnsPerThread * kAttentionThreads;

  SJ_INLINE AttentionRow(const AttentionArgs& args, int64_t sequence,
                         int64_t head, int64_t token)
      : args_(args),
        sequence_(sequence),
        head_(head),
        key_head_(head / args.group),
        token_(token) {}

  // Writes up to kColumns columns. The whole block calls this.
  SJ_INLINE void Write(int64_t first_column) const {
    struct Batch {
      float scores[kAttentionThreads];
      float weights[kAttentionThreads];
    };
    Batch& batch = Shared<Batch>();
    const int64_t thread = ThreadIndex();
    const int64_t own_column = first_column + thread;
    const KeyRange keys = args_.KeysSeenBy(sequence_, token_);
    float peak = kLowestFiniteScore;
    float total = 0;
    float sums[kColumnsPerThread] = {};
    for (int64_t first = keys.begin; first < keys.end;
         first += kAttentionThreads) {
      const int64_t count = Min<int64_t>(keys.end - first, kAttentionThreads);
      const float score = thread < count ? Score(first + thread) : 0;
      batch.scores[thread] = score;
      Barrier();
      const float old_peak = peak;
      for (int i = 0; i < count; ++i) peak = Max(peak, batch.scores[i]);
      if (thread < count) {
        batch.weights[thread] = ExpOfNonPositive(score - peak);
      }
      Barrier();
      if (own_column >= value_size()) continue;
      const float fade = ExpOfNonPositive(old_peak - peak);
      total = MultiplyAdd(total, fade, Sum(batch.weights, count));
#pragma unroll
      for (int i = 0; i < kColumnsPerThread; ++i) {
        const int64_t column = own_column + i * kAttentionThreads;
        if (column >= value_size()) break;
        sums[i] = MultiplyAdd(sums[i], fade,
                              Weigh(batch.weights, first, count, column));
      }
    }
    Query* const output = args_.output.Row<Query>(sequence_, head_, token_);
#pragma unroll
    for (int i = 0; i < kColumnsPerThread; ++i) {
      const int64_t column = own_column + i * kAttentionThreads;
      if (column >= value_size()) break;
      output[column * args_.output.step] =
          Convert<Query>(total == 0 ? 0 : sums[i] / total);
    }
  }

 private:
  SJ_INLINE int64_t value_size() const {
    return C::ValueSize::Of(args_.value_size);
  }

  SJ_INLINE float Score(int64_t key) const {
    float bias = 0;
    if (args_.mask.data != nullptr) {
      bias = BiasOf(args_.mask.Row<const typename C::Mask>(
          sequence_, head_, token_)[key * args_.mask.step]);
      if (bias == Lowest<float>()) return bias;
    }
    const auto* left = args_.query.Row<const Query>(sequence_, head_, token_);
    const auto* right =
        args_.key.Row<const typename C::Key>(sequence_, key_head_, key);
    float score = 0;
    for (int64_t i = 0; i < C::KeySize::Of(args_.key_size); ++i) {
      score = MultiplyAdd(Widen(left[i * args_.query.step]) * args_.scale,
                          Widen(right[i * args_.key.step]), score);
    }
    if (args_.softcap != 0) score = args_.softcap * Tanh(score / args_.softcap);
    return score + bias;
  }

  static SJ_INLINE float Sum(const float* weights, int64_t count) {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += weights[i];
    return sum;
  }

  SJ_INLINE float Weigh(const float* weights, int64_t first, int64_t count,
                        int64_t column) const {
    const Value* const values =
        args_.value.Row<const Value>(sequence_, key_head_, first) +
        column * args_.value.step;
    float sum = 0;
    for (int i = 0; i < count; ++i) {
      sum = MultiplyAdd(weights[i], Widen(values[i * args_.value.pitch]), sum);
    }
    return sum;
  }

  const AttentionArgs& args_;
  int64_t sequence_;
  int64_t head_;
  int64_t key_head_;
  int64_t token_;
};

template <typename C>
SJ_INLINE void Attention(const AttentionArgs& args) {
  const int64_t heads = args.key_heads * args.group;
  for (int64_t row = BlockIndex(); row < args.sequences * heads * args.queries;
       row += BlockCount()) {
    const int64_t plane = row / args.queries;
    const int64_t length = args.lengths.At(plane / heads);
    if (length < 0 || length > args.keys) {
      return Report(args.fault, length, args.keys);
    }
    const AttentionRow<C> own(args, plane / heads, plane % heads,
                              row % args.queries);
    for (int64_t column = 0; column < args.value_size;
         column += AttentionRow<C>::kColumns) {
      own.Write(column);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ATTENTION_H_
