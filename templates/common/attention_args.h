// softmax(scale * query @ key^T + mask) @ value, computed in f32.
//
// Config: the types Query (also the output's), Key, Value and Mask; and the
// facts KeySize, ValueSize and Group.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ATTENTION_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ATTENTION_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/heads.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The keys from `begin` up to `end`.
struct KeyRange {
  SJ_INLINE int64_t size() const { return end - begin; }
  SJ_INLINE bool empty() const { return end <= begin; }
  SJ_INLINE KeyRange Within(KeyRange other) const {
    return {Max(begin, other.begin), Min(end, other.end)};
  }

  int64_t begin;
  int64_t end;
};

struct AttentionArgs {
  // What the length, causality and the window leave to a query. The length is
  // one that has been checked. Neither end falls as the token rises.
  SJ_INLINE KeyRange KeysSeenBy(int64_t sequence, int64_t token) const {
    const int64_t length = lengths.At(sequence);
    if (!is_causal) return {0, length};
    const int64_t first =
        has_past ? past.At(sequence) : Max<int64_t>(length - queries, 0);
    // One past the query's position, which may be any number at all.
    const int64_t end =
        Max<int64_t>(Min(first, kInt64Max - queries) + token + 1, 0);
    const int64_t begin = window == 0 ? 0 : Max<int64_t>(end - window, 0);
    return {Min(begin, length), Min(end, length)};
  }

  // From the first key that any query of the sequence sees to the last.
  SJ_INLINE KeyRange KeysSeenIn(int64_t sequence) const {
    return {KeysSeenBy(sequence, 0).begin,
            KeysSeenBy(sequence, queries - 1).end};
  }

  Heads query;
  Heads key;
  Heads value;
  Heads mask;  // Its data is null if there is none.
  Heads output;
  Positions lengths;
  Positions past;
  int64_t sequences;
  int64_t key_heads;
  int64_t group;  // The query's heads for each of the key's.
  int64_t queries;
  int64_t keys;
  int64_t key_size;
  int64_t value_size;
  int64_t window;  // 0 for none. With one, `is_causal` is set.
  float scale;
  float softcap;  // 0 for none.
  bool is_causal;
  bool has_past;
  FaultSink fault;  // A GPU's kernel checks the lengths.
};

// What an element of a mask adds to a score.
template <typename Mask>
SJ_INLINE float BiasOf(Mask element) {
  if constexpr (kSame<Mask, Bool>) {
    return element != Bool{} ? 0 : Lowest<float>();
  } else {
    return Widen(element);
  }
}

// The largest score of a row starts from this. Unlike -inf, it can be
// subtracted from every score.
constexpr float kLowestFiniteScore = -0x1.fffffep127F;

// The threads of a GPU's block.
constexpr int kAttentionThreads = 128;
// On tensor cores, a block's queries and the most elements of a head.
constexpr int kTensorQueries = 64;
constexpr int kTensorHeadSize = 128;

// For a GPU's kernel that takes one row of the output at a time.
struct RowAttentionArgs : AttentionArgs {
  // The keys of a row are cut into so many parts. If there are several, each
  // leaves its peak, its total and its sums in [rows, parts, 2 + value_size].
  int64_t parts;
  float* partials;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ATTENTION_ARGS_H_
