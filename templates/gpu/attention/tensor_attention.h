// Attention on tensor cores, for queries, keys and values of one narrow dtype.
//
// A block takes kTensorQueries queries of a head through the keys, a tile at a
// time, while the next tile is on its way to registers. Each warp has a
// fragment's worth of the queries, and two of its threads weigh the keys for
// each. The weights are rounded to the dtype. common/attention_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ATTENTION_TENSOR_ATTENTION_H_
#define SHAPEJIT_TEMPLATES_GPU_ATTENTION_TENSOR_ATTENTION_H_

// Allows every register.
#define SJ_RESIDENT_BLOCKS 1

#include "templates/gpu/attention/scores.h"
#include "templates/gpu/tensor_cores.h"

namespace sj::kernel {

// The whole block of threads makes each call.
template <typename C>
class QueryBlock {
 public:
  SJ_INLINE QueryBlock(const AttentionArgs& args, const AttentionHead<C>& head,
                       int64_t first_token)
      : args_(args), head_(head), first_token_(first_token) {}

  SJ_INLINE void Attend() {
    const int64_t last = Min(first_token_ + kTensorQueries, args_.queries) - 1;
    const KeyRange keys = {head_.KeysSeenBy(first_token_).begin,
                           head_.KeysSeenBy(last).end};
    const KeyRange seen =
        token() <= last ? head_.KeysSeenBy(token()) : KeyRange{0, 0};
    LoadQueries();
    Run<T> key_runs[kRuns];
    Run<T> value_runs[kRuns];
    // Each turn fetches one tile, and uses the one before.
#pragma unroll 1
    for (int64_t next = keys.begin; next < keys.end + kKeys; next += kKeys) {
      Barrier();
#pragma unroll
      for (int i = 0; i < kRuns; ++i) {
        const int line = line_of_run() + i * kLinesAtOnce;
        if (next > keys.begin) {
          StorePack(&tiles().keys[line][start_of_run()], key_runs[i].As());
          StorePack(&tiles().values[line][start_of_run()], value_runs[i].As());
        }
        key_runs[i] =
            head_.Key(next + line, start_of_run(), next + line < keys.end);
        value_runs[i] =
            head_.Value(next + line, start_of_run(), next + line < keys.end);
      }
      if (next == keys.begin) continue;
      Barrier();
      Score();
      Barrier();
      Weigh(next - kKeys, seen);
      Barrier();
      AddValues();
    }
  }

  SJ_INLINE void Write() const {
#pragma unroll
    for (int f = 0; f < kFragments; f += 2) {
      if (f * kFragmentSide >= head_.value_size()) break;
      Barrier();
      sums_[f].Store(&tiles().scores[warp_row()][0], kScorePitch);
      sums_[f + 1].Store(&tiles().scores[warp_row()][kFragmentSide],
                         kScorePitch);
      Barrier();
      if (token() >= args_.queries) continue;
#pragma unroll 1
      for (int j = own_key(); j < own_key() + kFragmentSide; j += kRunLength) {
        const auto sums = LoadPack<kRunLength>(&tiles().scores[own_row()][j]);
        Pack<T, kRunLength> results;
#pragma unroll
        for (int i = 0; i < kRunLength; ++i)
          results[i] = AverageOf<C>(sums[i], total_);
        const int column = f * kFragmentSide + j;
        WriteRun(head_.Output(token(), column), args_.output.step,
                 head_.value_size() - column, results);
      }
    }
  }

 private:
  using T = typename C::Query;

  static constexpr int kKeys = 2 * kFragmentSide;  // In a tile.
  static constexpr int kFragments = kTensorHeadSize / kFragmentSide;
  static constexpr int kRunsInLine = kTensorHeadSize / kRunLength;
  static constexpr int kLinesAtOnce = kAttentionThreads / kRunsInLine;
  static constexpr int kRuns = kKeys / kLinesAtOnce;
  static_assert(kAttentionThreads == 2 * kTensorQueries);
  // The padding spreads a square over the banks.
  static constexpr int kHeadPitch = kTensorHeadSize + kRunLength;
  static constexpr int kScorePitch = kKeys + 4;
  static constexpr int kWeightPitch = kKeys + kRunLength;

  struct alignas(kFragmentAlignment) Tiles {
    T queries[kTensorQueries][kHeadPitch];
    T keys[kKeys][kHeadPitch];
    T values[kKeys][kHeadPitch];
    // Later, in its first half, what the sums so far are to fade by.
    float scores[kTensorQueries][kScorePitch];
    T weights[kTensorQueries][kWeightPitch];
  };

  static SJ_INLINE Tiles& tiles() { return Shared<Tiles>(); }
  static SJ_INLINE int warp_row() {
    return ThreadIndex() / kWarpSize * kFragmentSide;
  }
  // Where this thread's half of a row of scores is.
  static SJ_INLINE int own_row() { return ThreadIndex() / 2; }
  static SJ_INLINE int own_key() { return ThreadIndex() % 2 * kFragmentSide; }
  SJ_INLINE int64_t token() const { return first_token_ + own_row(); }
  // What it moves to shared memory.
  static SJ_INLINE int line_of_run() { return ThreadIndex() / kRunsInLine; }
  static SJ_INLINE int start_of_run() {
    return ThreadIndex() % kRunsInLine * kRunLength;
  }

  SJ_INLINE void LoadQueries() const {
#pragma unroll 1
    for (int line = line_of_run(); line < kTensorQueries;
         line += kLinesAtOnce) {
      const int64_t query = first_token_ + line;
      StorePack(&tiles().queries[line][start_of_run()],
                head_.Query(query, start_of_run(), query < args_.queries).As());
    }
  }

  SJ_INLINE void Score() const {
    SumFragment products[2];
#pragma unroll
    for (int e = 0; e < kTensorHeadSize; e += kFragmentSide) {
      if (e >= head_.key_size()) break;
      Fragment<T, Factor::kLeftByRows> queries;
      queries.Load(&tiles().queries[warp_row()][e], kHeadPitch);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        Fragment<T, Factor::kRightByColumns> keys;
        keys.Load(&tiles().keys[j * kFragmentSide][e], kHeadPitch);
        products[j].AddProduct(queries, keys);
      }
    }
    products[0].Store(&tiles().scores[warp_row()][0], kScorePitch);
    products[1].Store(&tiles().scores[warp_row()][kFragmentSide], kScorePitch);
  }

  SJ_INLINE void Weigh(int64_t first_key, KeyRange seen) {
    float* const own = &tiles().scores[own_row()][own_key()];
    auto scores = LoadPack<kFragmentSide>(own);
    float peak = peak_;
#pragma unroll
    for (int i = 0; i < kFragmentSide; ++i) {
      const int64_t key = first_key + own_key() + i;
      const bool is_seen = key >= seen.begin && key < seen.end;
      scores[i] =
          head_.Score(scores[i] * args_.scale,
                      is_seen ? head_.Bias(token(), key) : Lowest<float>());
      peak = Max(peak, scores[i]);
    }
    peak = Max(peak, ShuffleXor(peak, 1));
    const float fade = ExpOfNonPositive(peak_ - peak);
    Pack<T, kFragmentSide> weights;
    float total = 0;
#pragma unroll
    for (int i = 0; i < kFragmentSide; ++i) {
      weights[i] = Convert<T>(ExpOfNonPositive(scores[i] - peak));
      total += Widen(weights[i]);
      scores[i] = fade;
    }
    StorePack(&tiles().weights[own_row()][own_key()], weights);
    if (own_key() == 0) StorePack(own, scores);
    total_ = MultiplyAdd(total_, fade, total + ShuffleXor(total, 1));
    peak_ = peak;
  }

  SJ_INLINE void AddValues() {
    SumFragment fades;
    fades.Load(&tiles().scores[warp_row()][0], kScorePitch);
    Fragment<T, Factor::kLeftByRows> weights[2];
    weights[0].Load(&tiles().weights[warp_row()][0], kWeightPitch);
    weights[1].Load(&tiles().weights[warp_row()][kFragmentSide], kWeightPitch);
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      if (f * kFragmentSide >= head_.value_size()) break;
      sums_[f].Scale(fades);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        Fragment<T, Factor::kRightByRows> values;
        values.Load(&tiles().values[j * kFragmentSide][f * kFragmentSide],
                    kHeadPitch);
        sums_[f].AddProduct(weights[j], values);
      }
    }
  }

  const AttentionArgs& args_;
  const AttentionHead<C>& head_;
  int64_t first_token_;
  // Of this thread's row.
  float peak_ = kLowestFiniteScore;
  float total_ = 0;
  SumFragment sums_[kFragments];
};

template <typename C>
SJ_INLINE void AttendOnTensorCores(const AttentionArgs& args) {
  const int64_t planes = args.sequences * args.key_heads * args.group;
  const int64_t blocks = CeilDiv<int64_t>(args.queries, kTensorQueries);
#pragma unroll 1
  for (int64_t index = BlockIndex(); index < planes * blocks;
       index += BlockCount()) {
    const AttentionHead<C> head(args, index % planes);
    if (!head.CheckLength()) return;
    // Later queries see more keys, and so start first.
    QueryBlock<C> block(args, head,
                        (blocks - 1 - index / planes) * kTensorQueries);
    block.Attend();
    block.Write();
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ATTENTION_TENSOR_ATTENTION_H_
