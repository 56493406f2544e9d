// A block takes a part of the keys for one row of the output, so that even one
// token fills a GPU. Each team of its threads takes a key at a time, with a run
// of its elements for each thread. common/attention_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ATTENTION_ROWS_H_
#define SHAPEJIT_TEMPLATES_GPU_ATTENTION_ROWS_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

#include "templates/gpu/attention/scores.h"

namespace sj::kernel {

// Of some keys, for one column: the highest score, the sum of the weights under
// that, and the sum of the values times those.
struct Weighed {
  float peak;
  float total;
  float sum;
};

// Joins part(i) for i below `count`.
template <typename Part>
SJ_INLINE Weighed Join(int count, Part part) {
  Weighed all = {kLowestFiniteScore, 0, 0};
#pragma unroll 4
  for (int i = 0; i < count; ++i) all.peak = Max(all.peak, part(i).peak);
#pragma unroll 2
  for (int i = 0; i < count; ++i) {
    const Weighed own = part(i);
    const float fade = ExpOfNonPositive(own.peak - all.peak);
    all.total = MultiplyAdd(own.total, fade, all.total);
    all.sum = MultiplyAdd(own.sum, fade, all.sum);
  }
  return all;
}

template <typename C>
class AttentionRow {
 public:
  SJ_INLINE AttentionRow(const AttentionArgs& args, int64_t row)
      : head_(args, row / args.queries),
        token_(row % args.queries),
        scale_(args.scale) {
    const int64_t size = Max(head_.key_size(), head_.value_size());
    while (team_ < kLargestTeam && team_ * kRunLength < size) team_ *= 2;
  }

  SJ_INLINE const AttentionHead<C>& head() const { return head_; }
  SJ_INLINE int64_t token() const { return token_; }
  // A wider row takes several passes over the keys.
  SJ_INLINE int columns() const { return team_ * kRunLength; }

  // Calls take(column, Weighed) for this thread's share of the columns() from
  // `first`. The whole block calls this.
  template <typename Take>
  SJ_INLINE void Attend(KeyRange keys, int64_t first, Take take) const {
    Sums* const posted = Shared<Sums[kAttentionThreads]>();
    posted[ThreadIndex()] = SumKeys(keys, first + lane() * kRunLength);
    Barrier();
    const int64_t count = Min<int64_t>(head_.value_size() - first, columns());
    ForEachInBlock(static_cast<uint32_t>(count), [&](int column) {
      take(first + column, Join(kAttentionThreads / team_, [&](int team) {
             const Sums& own = posted[team * team_ + column / kRunLength];
             return Weighed{own.peak, own.total,
                            own.values[column % kRunLength]};
           }));
    });
    Barrier();
  }

 private:
  static constexpr int kLargestTeam = 32;
  // A team asks for so many keys before it uses any.
  static constexpr int kKeysTogether = 2;

  struct Sums {
    float peak;
    float total;
    float values[kRunLength];
  };

  SJ_INLINE int lane() const { return ThreadIndex() & (team_ - 1); }

  SJ_INLINE float Dot(const Run<typename C::Query>& query,
                      const Run<typename C::Key>& key) const {
    const auto x = query.template As<float>();
    const auto y = key.template As<float>();
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kRunLength; ++i)
      sum = MultiplyAdd(x[i] * scale_, y[i], sum);
    return sum;
  }

  SJ_INLINE Sums SumKeys(KeyRange keys, int64_t column) const {
    const int teams = kAttentionThreads / team_;
    const int team = ThreadIndex() / team_;
    const int element = lane() * kRunLength;
    const auto query = head_.Query(token_, element);
    Sums sums = {kLowestFiniteScore, 0, {}};
#pragma unroll 1
    for (int64_t first = keys.begin; first < keys.end;
         first += teams * kKeysTogether) {
      float biases[kKeysTogether];
      Run<typename C::Key> key_runs[kKeysTogether];
      Run<typename C::Value> value_runs[kKeysTogether];
#pragma unroll
      for (int i = 0; i < kKeysTogether; ++i) {
        const int64_t key = first + i * teams + team;
        biases[i] = key < keys.end ? head_.Bias(token_, key) : Lowest<float>();
        key_runs[i] = head_.Key(key, element, biases[i] != Lowest<float>());
        value_runs[i] = head_.Value(key, column, biases[i] != Lowest<float>());
      }
#pragma unroll
      for (int i = 0; i < kKeysTogether; ++i) {
        const bool is_seen = biases[i] != Lowest<float>();
        float product = Dot(query, key_runs[i]);
#pragma unroll 1
        for (int64_t e = element + columns(); e < head_.key_size();
             e += columns()) {
          product += Dot(head_.Query(token_, e),
                         head_.Key(first + i * teams + team, e, is_seen));
        }
        for (int mask = 1; mask < team_; mask *= 2)
          product += ShuffleXor(product, mask);
        if (is_seen) Add(head_.Score(product, biases[i]), value_runs[i], sums);
      }
    }
    return sums;
  }

  static SJ_INLINE void Add(float score, const Run<typename C::Value>& run,
                            Sums& sums) {
    const float peak = Max(sums.peak, score);
    const float fade = ExpOfNonPositive(sums.peak - peak);
    const float weight = ExpOfNonPositive(score - peak);
    const auto values = run.template As<float>();
    sums.peak = peak;
    sums.total = MultiplyAdd(sums.total, fade, weight);
#pragma unroll
    for (int i = 0; i < kRunLength; ++i) {
      sums.values[i] = MultiplyAdd(weight, values[i], sums.values[i] * fade);
    }
  }

  AttentionHead<C> head_;
  int64_t token_;
  float scale_;
  int team_ = 1;  // Its threads.
};

SJ_INLINE int64_t RowsOf(const AttentionArgs& args) {
  return args.sequences * args.key_heads * args.group * args.queries;
}

SJ_INLINE float* PartialsOf(const RowAttentionArgs& args, int64_t row,
                            int64_t part) {
  return args.partials + (row * args.parts + part) * (2 + args.value_size);
}

template <typename C>
SJ_INLINE void AttendByRows(const RowAttentionArgs& args) {
  const int64_t rows = RowsOf(args);
  // The heads of a group are neighbours, and so meet their keys in the cache.
#pragma unroll 1
  for (int64_t index = BlockIndex(); index < rows * args.parts;
       index += BlockCount()) {
    const Division place = Divide(rows * args.parts <= kInt32Max, index, rows);
    const int64_t part = place.quotient;
    const AttentionRow<C> row(args, place.remainder);
    if (!row.head().CheckLength()) return;
    const KeyRange seen = row.head().KeysSeenBy(row.token());
    const int64_t each = CeilDiv(seen.size(), args.parts);
    const KeyRange keys =
        seen.Within({seen.begin + part * each, seen.begin + (part + 1) * each});
#pragma unroll 1
    for (int64_t first = 0; first < row.head().value_size();
         first += row.columns()) {
      row.Attend(keys, first, [&](int64_t column, Weighed own) {
        if (args.parts == 1) {
          *row.head().Output(row.token(), column) =
              AverageOf<C>(own.sum, own.total);
          return;
        }
        float* const partials = PartialsOf(args, place.remainder, part);
        partials[2 + column] = own.sum;
        if (column != 0) return;
        partials[0] = own.peak;
        partials[1] = own.total;
      });
    }
  }
}

template <typename C>
SJ_INLINE void JoinAttentionParts(const RowAttentionArgs& args) {
  ForEachInGrid(RowsOf(args) * args.value_size, [&](int64_t i) {
    const int64_t row = i / args.value_size;
    const int64_t column = i % args.value_size;
    const Weighed all = Join(static_cast<int>(args.parts), [&](int part) {
      const float* const partials = PartialsOf(args, row, part);
      return Weighed{partials[0], partials[1], partials[2 + column]};
    });
    *AttentionHead<C>(args, row / args.queries)
         .Output(row % args.queries, column) = AverageOf<C>(all.sum, all.total);
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ATTENTION_ROWS_H_
