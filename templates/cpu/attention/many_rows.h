// Attention for many queries, as in a prompt.
//
// Each lane of a vector is a row. A tile's queries, scores and sums are held
// transposed, so a softmax never combines lanes, and keys and values are only
// broadcast, so their size is free. The tiles of a band take turns at each
// block of keys, which is widened and made dense once for all of them.
// common/attention_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_MANY_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_MANY_ROWS_H_

#include "templates/cpu/attention/floats.h"
#include "templates/cpu/attention/job.h"
#include "templates/cpu/attention/rows.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/task.h"

namespace sj::kernel::attention {

// Without a fused multiply-add, each product needs a register too.
constexpr int kRowVectors = kFastFma ? 3 : 2;
constexpr int kRowsOfTile = kRowVectors * kLanes;

// One float for each row of a tile.
using Column = Floats[kRowVectors];

// A factor whose elements are broadcast. Element (i, k) is at
// i * pitch + k * step.
struct Scalars {
  const float* data;
  int64_t pitch;
  int64_t step;
};

// For kCount columns, and in each for kVectors vectors from `vector` on, sets
// to[i] to the sum of left(i, k) * right[k], plus to[i] * fade if that is
// given.
template <int kCount, int kVectors>
SJ_INLINE void MultiplyPatch(Scalars left, const Column* right, int64_t depth,
                             int vector, const Floats* fade, Column* to) {
  Floats sums[kCount][kVectors] = {};
#pragma unroll 2
  for (int64_t k = 0; k < depth; ++k) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Floats factor = Splat(left.data[i * left.pitch + k * left.step]);
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] = MultiplyAdd(factor, right[k][vector + v], sums[i][v]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      Floats& sum = to[i][vector + v];
      sum = fade == nullptr ? sums[i][v]
                            : MultiplyAdd(sum, fade[vector + v], sums[i][v]);
    }
  }
}

// The same for at least `count` columns, of which `vectors` vectors are in use.
SJ_INLINE void MultiplyColumns(Scalars left, const Column* right, int64_t depth,
                               int64_t count, int vectors, const Floats* fade,
                               Column* to) {
  const auto from = [&](int64_t i) {
    return Scalars{left.data + i * left.pitch, left.pitch, left.step};
  };
  if (vectors == kRowVectors) {
    constexpr int kCount = kVectorRegisters / 4;
    for (int64_t i = 0; i < count; i += kCount) {
      MultiplyPatch<kCount, kRowVectors>(from(i), right, depth, 0, fade,
                                         to + i);
    }
    return;
  }
  constexpr int kCount = ManyRowsJob::kSpareRows;
  for (int v = 0; v < vectors; ++v) {
    for (int64_t i = 0; i < count; i += kCount) {
      MultiplyPatch<kCount, 1>(from(i), right, depth, v, fade, to + i);
    }
  }
}

template <typename C>
class QueryTile {
 public:
  using TileRows = Rows<C, kRowsOfTile>;

  // `queries` and `sums` have a column for each float of their pitch.
  SJ_OUTLINE void Start(const AttentionArgs& args, int64_t unit, Interval rows,
                        Column* queries, Column* sums, int64_t& hint) {
    args_ = &args;
    queries_ = queries;
    sums_ = sums;
    rows_.Set(args, unit, rows, kRowsOfTile);
    rows_.TrustLowestBias(hint);
    for (int v = 0; v < kRowVectors; ++v) {
      peaks_[v] = Splat(kLowestFiniteScore);
      totals_[v] = Floats{};
    }
    __builtin_memset(sums, 0, PitchFor(value_size()) * sizeof(Column));
    for (int v = 0; v < vectors(); ++v) {
      for (int64_t first = 0; first < key_size(); first += kLanes) {
        Floats square[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          square[i] = LoadPart(rows_[v * kLanes + i].query, args.query.step,
                               key_size(), first);
        }
        Transpose(square);
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          queries[first + i][v] = square[i] * args.scale;
        }
      }
    }
  }

  SJ_INLINE const TileRows& rows() const { return rows_; }

  // `keys` and `values` start at the block's first key.
  SJ_OUTLINE void Attend(const Block& block, const float* keys,
                         const float* values, Column* scores) {
    const int64_t count = block.keys.size();
    MultiplyColumns({keys, PitchFor(key_size()), 1}, queries_, key_size(),
                    count, vectors(), nullptr, scores);
    if (args_->softcap != 0) {
      Cap(reinterpret_cast<float*>(scores), count * kRowsOfTile,
          args_->softcap);
    }
    if (block.biased != 0) AddBiases(block, scores);
    const KeyRange whole = rows_.seen_by_all();
    if (block.keys.begin < whole.begin || block.keys.end > whole.end) {
      HideUnseen(block.keys, scores);
    }
    Column fade;
    Weigh(scores, count, fade);
    MultiplyColumns({values, 1, PitchFor(value_size())}, scores, count,
                    value_size(), vectors(), fade, sums_);
  }

  SJ_OUTLINE void Finish() const {
    for (int v = 0; v < vectors(); ++v) {
      const int count = Min(rows_.size() - v * kLanes, kLanes);
      for (int64_t first = 0; first < value_size(); first += kLanes) {
        Floats square[kLanes];
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          square[i] = Mean(sums_[first + i][v], totals_[v]);
        }
        Transpose(square);
        for (int i = 0; i < count; ++i) {
          StorePart(rows_[v * kLanes + i].output, args_->output.step,
                    value_size(), first, square[i]);
        }
      }
    }
  }

 private:
  SJ_INLINE int vectors() const { return CeilDiv(rows_.size(), kLanes); }
  SJ_INLINE int64_t key_size() const { return C::KeySize::Of(args_->key_size); }
  SJ_INLINE int64_t value_size() const {
    return C::ValueSize::Of(args_->value_size);
  }

  SJ_OUTLINE void AddBiases(const Block& block, Column* scores) const {
    const int64_t count = block.keys.size();
    for (int64_t first = 0; first < count; first += kLanes) {
      if ((block.biased >> first) % (1U << kLanes) == 0) continue;
      for (int v = 0; v < vectors(); ++v) {
        Floats square[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          square[i] = BiasesOf<typename C::Mask>(
              LoadPart(rows_[v * kLanes + i].mask, args_->mask.step,
                       block.keys.end, block.keys.begin + first));
        }
        Transpose(square);
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          scores[first + i][v] = WithBias(scores[first + i][v], square[i]);
        }
      }
    }
  }

  SJ_OUTLINE void HideUnseen(KeyRange keys, Column* scores) const {
    const auto hide = [&](int row, KeyRange unseen) {
#pragma clang loop vectorize(disable)
      for (int64_t key = unseen.begin; key < unseen.end; ++key) {
        reinterpret_cast<float*>(scores[key - keys.begin])[row] =
            Lowest<float>();
      }
    };
    for (int row = 0; row < rows_.size(); ++row) {
      hide(row, keys.Within({0, rows_[row].keys.begin}));
      hide(row, keys.Within({rows_[row].keys.end, keys.end}));
    }
  }

  // Turns scores into weights, relative to the largest score so far. `fade`
  // gets the factor that makes the earlier weights so too.
  SJ_INLINE void Weigh(Column* scores, int64_t count, Column& fade) {
    Column peaks;
    Column totals = {};
#pragma unroll
    for (int v = 0; v < kRowVectors; ++v) peaks[v] = peaks_[v];
    for (int64_t key = 0; key < count; ++key) {
#pragma unroll
      for (int v = 0; v < kRowVectors; ++v) {
        peaks[v] = Larger(peaks[v], scores[key][v]);
      }
    }
    for (int64_t key = 0; key < count; ++key) {
#pragma unroll
      for (int v = 0; v < kRowVectors; ++v) {
        totals[v] += scores[key][v] = Weight(scores[key][v] - peaks[v]);
      }
    }
#pragma unroll
    for (int v = 0; v < kRowVectors; ++v) {
      fade[v] = Weight(peaks_[v] - peaks[v]);
      totals_[v] = MultiplyAdd(totals_[v], fade[v], totals[v]);
      peaks_[v] = peaks[v];
    }
  }

  Column peaks_;
  Column totals_;
  const AttentionArgs* args_;
  Column* queries_;  // Scaled.
  Column* sums_;
  TileRows rows_;
};

// One task's work on one band of rows after another.
template <typename C>
class Band {
  static constexpr int64_t kBlockKeys = ManyRowsJob::kBlockKeys;

 public:
  static constexpr int kMostTiles = ManyRowsJob::kBandRows / kRowsOfTile;

  SJ_INLINE Band(const AttentionArgs& args, float* scratch)
      : args_(args),
        key_pitch_(PitchFor(args.key_size)),
        value_pitch_(PitchFor(args.value_size)),
        key_room_(scratch),
        value_room_(scratch + ManyRowsJob::kScratchRows * key_pitch_) {}

  SJ_INLINE void Attend(int64_t unit, Interval rows) {
    const int count = CeilDiv<int64_t>(rows.size(), kRowsOfTile);
    for (int i = 0; i < count; ++i) {
      const int64_t first = rows.begin + i * kRowsOfTile;
      tiles_[i].Start(args_, unit, {first, Min(first + kRowsOfTile, rows.end)},
                      reinterpret_cast<Column*>(key_room_) + i * key_pitch_,
                      reinterpret_cast<Column*>(value_room_) + i * value_pitch_,
                      hint_);
    }
    // Blocks start at the same keys however the rows are cut into bands, so the
    // number of threads changes no bit.
    const int64_t begin = tiles_[0].rows().seen_by_any().begin;
    const int64_t end = tiles_[count - 1].rows().seen_by_any().end;
    for (int64_t first = begin & -kBlockKeys; first < end;
         first += kBlockKeys) {
      AttendBlock(unit, count, {first, first + kBlockKeys}, {begin, end});
    }
    for (int i = 0; i < count; ++i) tiles_[i].Finish();
  }

 private:
  SJ_INLINE void AttendBlock(int64_t unit, int count, KeyRange whole,
                             KeyRange seen) {
    const Lines<float> keys = {key_room_ + ManyRowsJob::kBandRows * key_pitch_,
                               key_pitch_};
    const Lines<float> values = {
        value_room_ + ManyRowsJob::kBandRows * value_pitch_, value_pitch_};
    const KeyRange staged = whole.Within(seen);
    bool is_staged = false;
    for (int i = 0; i < count; ++i) {
      const Block block = tiles_[i].rows().Survey(whole);
      if (block.keys.empty()) continue;
      if (!is_staged) {
        const int64_t sequence = unit / args_.key_heads;
        const int64_t head = unit % args_.key_heads;
        Stage(
            args_.key.Row<const typename C::Key>(sequence, head, staged.begin),
            args_.key, staged.size(), args_.key_size, keys);
        Stage(args_.value.Row<const typename C::Value>(sequence, head,
                                                       staged.begin),
              args_.value, staged.size(), args_.value_size, values);
        is_staged = true;
      }
      const int64_t skipped = block.keys.begin - staged.begin;
      tiles_[i].Attend(block, keys[skipped], values[skipped], scores_);
    }
  }

  Column scores_[kBlockKeys] = {};
  QueryTile<C> tiles_[kMostTiles];
  const AttentionArgs& args_;
  const int64_t key_pitch_;
  const int64_t value_pitch_;
  float* const key_room_;
  float* const value_room_;
  int64_t hint_ = 0;
};

}  // namespace sj::kernel::attention

namespace sj::kernel {

template <typename C>
void AttendManyRows(const attention::ManyRowsJob& job, Task task) {
  using Band = attention::Band<C>;
  using attention::kRowsOfTile;
  const AttentionArgs& args = job.args;
  const int64_t units = args.sequences * args.key_heads;
  const int64_t rows = args.queries * args.group;
  const auto tiles = CeilDiv<int64_t>(rows, kRowsOfTile);
  // Tall bands share more, but each task needs several to end with the others.
  constexpr int64_t kBandsPerTask = 6;
  const int64_t bands = Min(
      tiles,
      Max(CeilDiv<int64_t>(tiles, Band::kMostTiles),
          task.count == 1 ? 1 : CeilDiv(kBandsPerTask * task.count, units)));
  Band band(args, job.scratch + task.index * job.scratch_per_task);
  while (true) {
    const int64_t item = __atomic_fetch_add(job.claimed, 1, __ATOMIC_RELAXED);
    if (item >= units * bands) return;
    // Causal rows see fewer keys the earlier they are, so those come last.
    const Task cut = {bands - 1 - item % bands, bands};
    band.Attend(item / bands, cut.Share(rows, kRowsOfTile));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_MANY_ROWS_H_
