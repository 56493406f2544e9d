// Attention for few queries, as in a step of decoding, whose time is that of
// reading the cache.
//
// Vectors lie along the heads, which are read where they are, once for all the
// rows of a slab. common/attention_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_FEW_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_FEW_ROWS_H_

#include "templates/cpu/attention/floats.h"
#include "templates/cpu/attention/job.h"
#include "templates/cpu/attention/lookahead.h"
#include "templates/cpu/attention/rows.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/task.h"

namespace sj::kernel::attention {

// How many rows share each load. It changes no bit of a result.
template <typename Group>
constexpr int kRowsTogether = 4;
template <int64_t kGroup, int64_t kDivisor>
inline constexpr int kRowsTogether<Fact<kGroup, kGroup, kDivisor>> =
    kGroup <= 0 ? 1 : CeilDiv<int64_t>(kGroup, CeilDiv<int64_t>(kGroup, 4));

// Where a partial result has its largest score, and then its total.
SJ_INLINE int64_t PeakOffset(int64_t value_size) {
  return FewRowsJob::PartialFloats(value_size) - kLineFloats;
}

template <typename C>
class Slab {
  using Key = typename C::Key;
  using Value = typename C::Value;
  static constexpr int64_t kBlockKeys = FewRowsJob::kBlockKeys;
  static constexpr int kBlockVectors = kBlockKeys / kLanes;
  static constexpr int kRows = kRowsTogether<typename C::Group>;
  // Vectors of sums for each row. A row also needs a register for its factor.
  static constexpr int kSpan =
      5 * kRows + (kFastFma ? 1 : 2) <= kVectorRegisters ? 4 : 2;
  using Scores = Floats[kRows][kBlockVectors];

 public:
  SJ_INLINE Slab(const FewRowsJob& job, float* scratch)
      : args_(job.args),
        past_(job.past),
        queries_{scratch, PitchFor(key_size())},
        key_room_(queries_[FewRowsJob::kSlabRows]),
        value_room_(queries_[FewRowsJob::kScratchRows]) {}

  // The chunks that follow lie before the key `end`.
  SJ_INLINE void Start(int64_t unit, Interval rows, int64_t end) {
    sequence_ = unit / args_.key_heads;
    head_ = unit % args_.key_heads;
    copies_ = rows.begin == 0;  // The first slab does, for all.
    if (past_.tokens > 0) {
      ahead_.Start(args_, past_.key, past_.value, sequence_, head_,
                   Min(end, past_.tokens));
    } else {
      ahead_.Start(args_, args_.key, args_.value, sequence_, head_, end);
    }
    rows_.Set(args_, unit, rows, /*granule=*/1);
    rows_.TrustLowestBias(hint_);
    for (int row = 0; row < rows_.size(); ++row) {
      for (int64_t i = 0; i < key_size(); i += kLanes) {
        Store(queries_[row] + i,
              args_.scale *
                  LoadPart(rows_[row].query, args_.query.step, key_size(), i));
      }
    }
  }

  // Writes each row's partial result for a chunk of the keys.
  SJ_INLINE void Attend(KeyRange chunk, Lines<float> partials) {
    for (int row = 0; row < rows_.size(); ++row) {
      peaks_[row] = Splat(kLowestFiniteScore);
      totals_[row] = Floats{};
      __builtin_memset(partials[row], 0,
                       PeakOffset(value_size()) * sizeof(float));
    }
    for (int64_t first = chunk.begin; first < chunk.end; first += kBlockKeys) {
      const Block block =
          rows_.Survey({first, Min(first + kBlockKeys, chunk.end)});
      if (!block.keys.empty()) AttendBlock(block, partials);
      const KeyRange uncopied = {
          first, Min(Min(first + kBlockKeys, chunk.end), past_.tokens)};
      if (copies_ && !uncopied.empty()) CopyPast(uncopied);
    }
    for (int row = 0; row < rows_.size(); ++row) {
      float* const end = partials[row] + PeakOffset(value_size());
      end[0] = peaks_[row][0];
      end[1] =
          Across(totals_[row], [](Floats a, Floats b) { return a + b; })[0];
    }
  }

 private:
  SJ_INLINE int64_t key_size() const { return C::KeySize::Of(args_.key_size); }
  SJ_INLINE int64_t value_size() const {
    return C::ValueSize::Of(args_.value_size);
  }

  // A block's keys or values, in rows of whole vectors.
  template <typename T>
  SJ_INLINE Lines<const T> Find(const Heads& heads, int64_t width,
                                KeyRange keys, float* room) const {
    const T* const first = heads.Row<const T>(sequence_, head_, keys.begin);
    if (heads.step == 1 && width % kLanes == 0) return {first, heads.pitch};
    const Lines<T> copy = {reinterpret_cast<T*>(room), PitchFor(width)};
    Stage(first, heads, keys.size(), width, copy);
    return {copy.data, copy.pitch};
  }

  SJ_OUTLINE void CopyPast(KeyRange keys) const {
    Stream(args_.key.Row<Key>(sequence_, head_, keys.begin),
           past_.key.Row<const Key>(sequence_, head_, keys.begin), 1,
           keys.size() * key_size());
    Stream(args_.value.Row<Value>(sequence_, head_, keys.begin),
           past_.value.Row<const Value>(sequence_, head_, keys.begin), 1,
           keys.size() * value_size());
  }

  // Half of the next block is asked for while the keys are read, and half while
  // the values are.
  SJ_INLINE void AttendBlock(const Block& block, Lines<float> partials) {
    ahead_.Reach(block.keys, kBlockKeys);
    const int64_t count = block.keys.size();
    const bool is_past = block.keys.begin < past_.tokens;
    const auto keys = Find<Key>(is_past ? past_.key : args_.key, key_size(),
                                block.keys, key_room_);
    const auto values = Find<Value>(is_past ? past_.value : args_.value,
                                    value_size(), block.keys, value_room_);
    for (int first = 0; first < rows_.size(); first += kRows) {
      const int rows = Min(rows_.size() - first, kRows);
      Scores scores;
      Floats fades[kRows];
      Score(first, keys, count, scores);
      for (int i = 0; i < rows; ++i) {
        fades[i] = Weigh(first + i, block, scores[i]);
      }
      AddValues(scores, fades, rows, values, count, partials.From(first));
    }
  }

  SJ_OUTLINE void Score(int first_row, Lines<const Key> keys, int64_t count,
                        Scores& scores) {
    const float* queries[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      queries[r] = queries_[Min(first_row + r, rows_.size() - 1)];
    }
    for (int64_t first = 0; first < count; first += kLanes) {
      Floats products[kRows][kLanes];
      for (int j = 0; j < kLanes; j += kSpan) {
        ahead_.Fetch(kSpan / 2);
        const Key* own[kSpan];
#pragma unroll
        for (int i = 0; i < kSpan; ++i) {
          own[i] = keys[Min(first + j + i, count - 1)];
        }
        Floats sums[kRows][kSpan] = {};
        for (int64_t d = 0; d < key_size(); d += kLanes) {
#pragma unroll
          for (int i = 0; i < kSpan; ++i) {
            const Floats key = Load(own[i] + d);
#pragma unroll
            for (int r = 0; r < kRows; ++r) {
              sums[r][i] = MultiplyAdd(Load(queries[r] + d), key, sums[r][i]);
            }
          }
        }
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
#pragma unroll
          for (int i = 0; i < kSpan; ++i) products[r][j + i] = sums[r][i];
        }
      }
      for (int r = 0; r < kRows; ++r) {
        scores[r][first / kLanes] = SumEach(products[r]);
      }
    }
  }

  // Turns a row's scores into weights, relative to its largest score so far.
  // Returns the factor that makes the earlier weights so too.
  SJ_INLINE Floats Weigh(int row, const Block& block, Floats* scores) {
    const KeyRange keys = block.keys;
    const int vectors = CeilDiv<int64_t>(keys.size(), kLanes);
    if (args_.softcap != 0) {
      Cap(reinterpret_cast<float*>(scores), vectors * kLanes, args_.softcap);
    }
    for (int v = 0; block.biased != 0 && v < vectors; ++v) {
      scores[v] = WithBias(scores[v], BiasesOf<typename C::Mask>(LoadPart(
                                          rows_[row].mask, args_.mask.step,
                                          keys.end, keys.begin + v * kLanes)));
    }
    const KeyRange seen = keys.Within(rows_[row].keys);
    if (seen.size() != vectors * kLanes) {
      for (int i = 0; i < vectors * kLanes; ++i) {
        const bool is_seen =
            keys.begin + i >= seen.begin && keys.begin + i < seen.end;
        if (!is_seen) reinterpret_cast<float*>(scores)[i] = Lowest<float>();
      }
    }
    Floats peak = peaks_[row];
    for (int v = 0; v < vectors; ++v) peak = Larger(peak, scores[v]);
    peak = Across(peak, Larger);
    Floats total = {};
    for (int v = 0; v < vectors; ++v) {
      total += scores[v] = Weight(scores[v] - peak);
    }
    const Floats fade = Weight(peaks_[row] - peak);
    totals_[row] = MultiplyAdd(totals_[row], fade, total);
    peaks_[row] = peak;
    return fade;
  }

  SJ_OUTLINE void AddValues(const Scores& weights, const Floats* fades,
                            int rows, Lines<const Value> values, int64_t count,
                            Lines<float> to) {
    const float* factors[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      factors[r] = reinterpret_cast<const float*>(weights[Min(r, rows - 1)]);
    }
    const int64_t last = (value_size() - 1) & -kLanes;
    const int64_t passes = last / (kSpan * kLanes) + 1;
    for (int64_t first = 0; first <= last; first += kSpan * kLanes) {
      ahead_.Fetch(CeilDiv(kBlockKeys / 2, passes));
      Floats sums[kRows][kSpan] = {};
      for (int64_t key = 0; key < count; ++key) {
#pragma unroll
        for (int i = 0; i < kSpan; ++i) {
          const Floats value =
              Load(values[key] + Min(first + i * kLanes, last));
#pragma unroll
          for (int r = 0; r < kRows; ++r) {
            sums[r][i] = MultiplyAdd(Splat(factors[r][key]), value, sums[r][i]);
          }
        }
      }
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
#pragma unroll
        for (int i = 0; i < kSpan; ++i) {
          if (r >= rows || first + i * kLanes > last) break;
          float* const sum = to[r] + first + i * kLanes;
          Store(sum, MultiplyAdd(Load(sum), fades[r], sums[r][i]));
        }
      }
    }
  }

  Floats peaks_[FewRowsJob::kSlabRows];   // The same in each lane.
  Floats totals_[FewRowsJob::kSlabRows];  // To be summed over the lanes.
  const AttentionArgs& args_;
  const UncopiedPast& past_;
  const Lines<float> queries_;  // Scaled.
  float* const key_room_;
  float* const value_room_;
  Rows<C, FewRowsJob::kSlabRows> rows_;
  Lookahead<C> ahead_;
  int64_t sequence_ = 0;
  int64_t head_ = 0;
  int64_t hint_ = 0;
  bool copies_ = false;
};

}  // namespace sj::kernel::attention

namespace sj::kernel {

template <typename C>
void AttendFewRows(const attention::FewRowsJob& job, Task task) {
  using attention::FewRowsJob;
  const AttentionArgs& args = job.args;
  const int64_t rows = args.queries * args.group;
  const int64_t slabs = CeilDiv(rows, FewRowsJob::kSlabRows);
  const int64_t items = args.sequences * args.key_heads * slabs * job.chunks;
  const int64_t size = FewRowsJob::PartialFloats(args.value_size);
  attention::Slab<C> slab(job, job.scratch + task.index * job.scratch_per_task);
  // Unlike Task::Share, this spreads the longer shares over all the threads.
  const int64_t begin = items * task.index / task.count;
  const int64_t end = items * (task.index + 1) / task.count;
  for (int64_t at = begin / job.chunks; at * job.chunks < end; ++at) {
    const int64_t unit = at / slabs;
    const Interval own = Task{at % slabs, slabs}.Share(rows);
    const KeyRange keys = args.KeysSeenIn(unit / args.key_heads);
    const int64_t chunks = FewRowsJob::ChunksFor(keys.size());
    const auto chunk = [&](int64_t i) {
      const Interval share =
          Task{i, chunks}.Share(keys.size(), attention::kLineFloats);
      return KeyRange{keys.begin + share.begin, keys.begin + share.end};
    };
    const int64_t stop = Min(chunks, end - at * job.chunks);
    slab.Start(unit, own, chunk(stop - 1).end);
    for (int64_t i = Max<int64_t>(begin - at * job.chunks, 0); i < stop; ++i) {
      slab.Attend(
          chunk(i),
          {job.partials + ((unit * rows + own.begin) * job.chunks + i) * size,
           job.chunks * size});
    }
  }
  if (job.past.tokens > 0) FinishStreaming();
}

template <typename C>
void MergeChunks(const attention::FewRowsJob& job, Task task) {
  using attention::FewRowsJob;
  using attention::Floats;
  using attention::kLanes;
  const AttentionArgs& args = job.args;
  const int64_t rows = args.queries * args.group;
  const int64_t width = C::ValueSize::Of(args.value_size);
  const int64_t size = FewRowsJob::PartialFloats(width);
  const Interval share = task.Share(args.sequences * args.key_heads * rows);
  for (int64_t at = share.begin; at < share.end; ++at) {
    const int64_t unit = at / rows;
    const int64_t sequence = unit / args.key_heads;
    const int64_t chunks =
        FewRowsJob::ChunksFor(args.KeysSeenIn(sequence).size());
    const Lines<const float> sums = {job.partials + at * job.chunks * size,
                                     size};
    const Lines<const float> ends = {sums.data + attention::PeakOffset(width),
                                     size};
    float peak = kLowestFiniteScore;
    for (int64_t i = 0; i < chunks; ++i) peak = Max(peak, ends[i][0]);
    Floats fades[FewRowsJob::kMostChunks];
    Floats total = {};
    for (int64_t i = 0; i < chunks; ++i) {
      fades[i] = attention::Weight(attention::Splat(ends[i][0] - peak));
      total = MultiplyAdd(attention::Splat(ends[i][1]), fades[i], total);
    }
    auto* const output = args.output.Row<typename C::Query>(
        sequence, unit % args.key_heads * args.group + at % args.group,
        at % rows / args.group);
    for (int64_t first = 0; first < width; first += kLanes) {
      Floats sum = {};
      for (int64_t i = 0; i < chunks; ++i) {
        sum = MultiplyAdd(attention::Load(sums[i] + first), fades[i], sum);
      }
      attention::StorePart(output, args.output.step, width, first,
                           attention::Mean(sum, total));
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_FEW_ROWS_H_
