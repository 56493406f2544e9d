// Asks for a head's keys and values before they are needed.
//
// A step alternates between the two and stops for a softmax, which is too
// uneven for a processor's own prefetcher. Asked for together and in order,
// they come as fast as memory can give them.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_LOOKAHEAD_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_LOOKAHEAD_H_

#include "templates/common/attention_args.h"
#include "templates/cpu/lanes.h"

namespace sj::kernel::attention {

template <typename C>
class Lookahead {
 public:
  // Nothing is asked for from the key `end` on.
  SJ_INLINE void Start(const AttentionArgs& args, const Heads& key,
                       const Heads& value, int64_t sequence, int64_t head,
                       int64_t end) {
    keys_ = {key.Row<const Key>(sequence, head, 0), key.pitch};
    values_ = {value.Row<const Value>(sequence, head, 0), value.pitch};
    key_size_ = args.key_size;
    value_size_ = args.value_size;
    // Rows with gaps are gathered, which is slow in any case.
    end_ = key.step == 1 && value.step == 1 ? end : 0;
    next_ = 0;
  }

  // Asks for what is still missing of a block that is about to be read, and
  // lets Fetch go `distance` keys past it.
  SJ_INLINE void Reach(KeyRange block, int64_t distance) {
    next_ = Max(next_, block.begin);
    limit_ = Min(block.end + distance, end_);
    Fetch(block.end - next_);
  }

  SJ_INLINE void Fetch(int64_t count) {
    for (const int64_t stop = Min(next_ + count, limit_); next_ < stop;
         ++next_) {
      FetchRow(keys_[next_], C::KeySize::Of(key_size_));
      FetchRow(values_[next_], C::ValueSize::Of(value_size_));
    }
  }

 private:
  using Key = typename C::Key;
  using Value = typename C::Value;

  template <typename T>
  static SJ_INLINE void FetchRow(const T* row, int64_t width) {
    // Into the second cache, since the first has no room for two blocks.
    constexpr int kLocality = 2;
#pragma unroll 4
    for (int64_t i = 0; i < width; i += kLineBytes / sizeof(T)) {
      __builtin_prefetch(row + i, /*rw=*/0, kLocality);
    }
  }

  Lines<const Key> keys_;
  Lines<const Value> values_;
  int64_t key_size_;
  int64_t value_size_;
  int64_t next_;
  int64_t limit_;
  int64_t end_;
};

}  // namespace sj::kernel::attention

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_LOOKAHEAD_H_
