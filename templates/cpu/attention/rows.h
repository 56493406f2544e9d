// Some rows of a unit: where they are, and which keys they see.

#ifndef SHAPEJIT_TEMPLATES_CPU_ATTENTION_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_ATTENTION_ROWS_H_

#include "templates/common/attention_args.h"
#include "templates/cpu/attention/floats.h"

namespace sj::kernel::attention {

// The keys of a block that are left for some row.
struct Block {
  KeyRange keys;
  // Bit i says that the mask adds something to key keys.begin + i in some row.
  uint64_t biased;
};

// BiasOf, for elements of a mask that have been widened.
template <typename Mask>
SJ_INLINE Floats BiasesOf(Floats elements) {
  if constexpr (kSame<Mask, Bool>) {
    return elements == 0 ? Splat(Lowest<float>()) : Floats{};
  } else {
    return elements;
  }
}

template <typename C, int kMostRows>
class Rows {
  using Query = typename C::Query;
  using Mask = typename C::Mask;

 public:
  struct Row {
    const Query* query;
    Query* output;
    const Mask* mask;
    KeyRange keys;
  };

  // `rows` is not empty. The room that it leaves repeats its last row, up to a
  // multiple of `granule`.
  SJ_OUTLINE void Set(const AttentionArgs& args, int64_t unit, Interval rows,
                      int granule) {
    const int64_t group = Max<int64_t>(C::Group::Of(args.group), 1);
    const int64_t sequence = unit / args.key_heads;
    const int64_t first_head = unit % args.key_heads * group;
    int64_t token = rows.begin / group;
    int64_t member = rows.begin % group;
    KeyRange keys = args.KeysSeenBy(sequence, token);
    count_ = rows.size();
    mask_count_ = 0;
    mask_step_ = args.mask.step;
    for (int i = 0; i < count_; ++i, ++member) {
      if (member == group) {
        member = 0;
        keys = args.KeysSeenBy(sequence, ++token);
      }
      const int64_t head = first_head + member;
      const Mask* const mask = args.mask.Row<const Mask>(sequence, head, token);
      rows_[i] = {args.query.Row<const Query>(sequence, head, token),
                  args.output.Row<Query>(sequence, head, token), mask, keys};
      if (mask != nullptr && (i == 0 || mask != rows_[i - 1].mask)) {
        masks_[mask_count_++] = mask;
      }
    }
    for (int i = count_; i % granule != 0; ++i) rows_[i] = rows_[i - 1];
    hidden_ = Lowest<float>();
  }

  // Exported models hide keys with the lowest finite bias. That leaves a key no
  // weight beside one with an ordinary bias, so if each row has such a key,
  // Survey may skip the others. `hint` is any key, and speeds up the next call.
  SJ_OUTLINE void TrustLowestBias(int64_t& hint) {
    if constexpr (!kSame<Mask, Bool>) {
      if (mask_count_ == 0) return;
      for (int i = 0; i < count_; ++i) {
        if (!FindOrdinaryBias(rows_[i], hint)) return;
      }
      hidden_ = kLowestBias;
    }
  }

  SJ_INLINE int size() const { return count_; }
  SJ_INLINE const Row& operator[](int64_t i) const { return rows_[i]; }

  // Apart from the mask: no row sees a key outside the first, and each sees all
  // those of the second.
  SJ_INLINE KeyRange seen_by_any() const {
    return {rows_[0].keys.begin, rows_[count_ - 1].keys.end};
  }
  SJ_INLINE KeyRange seen_by_all() const {
    return {rows_[count_ - 1].keys.begin, rows_[0].keys.end};
  }

  // Takes from the ends of at most 64 keys those that no row sees.
  SJ_INLINE Block Survey(KeyRange keys) const {
    keys = keys.Within(seen_by_any());
    return mask_count_ == 0 || keys.empty() ? Block{keys, 0} : SurveyMask(keys);
  }

 private:
  static constexpr float kLowestBias = kSame<Mask, Half> ? -0x1.ffcp15F
                                       : kSame<Mask, BFloat16>
                                           ? -0x1.fep127F
                                           : -0x1.fffffep127F;

  SJ_INLINE bool FindOrdinaryBias(const Row& row, int64_t& key) const {
    for (int64_t left = row.keys.size(); left > 0; --left, ++key) {
      if (key < row.keys.begin || key >= row.keys.end) key = row.keys.begin;
      if (BiasOf(row.mask[key * mask_step_]) > kLowestBias / 2) return true;
    }
    return row.keys.empty();
  }

  SJ_OUTLINE Block SurveyMask(KeyRange keys) const {
    uint64_t shown = 0;
    uint64_t biased = 0;
    for (int64_t first = keys.begin; first < keys.end; first += kLanes) {
      Ints all_hidden = ~Ints{};
      Ints any_biased = {};
      const auto look = [&](Floats elements) {
        const Floats biases = BiasesOf<Mask>(elements);
        all_hidden &= biases <= hidden_;
        any_biased |= biases != 0;
      };
      if (mask_step_ == 1 && first + kLanes <= keys.end) {
        for (int i = 0; i < mask_count_; ++i) look(Load(masks_[i] + first));
      } else {
        for (int i = 0; i < mask_count_; ++i) {
          look(LoadPart(masks_[i], mask_step_, keys.end, first));
        }
      }
      shown |= BitsOf(~all_hidden) << (first - keys.begin);
      biased |= BitsOf(any_biased) << (first - keys.begin);
    }
    shown &= ~uint64_t{0} >> (64 - keys.size());
    if (shown == 0) return {};
    const int before = __builtin_ctzl(shown);
    const int after = __builtin_clzl(shown);
    return {{keys.begin + before, keys.begin + 64 - after},
            (biased & ~uint64_t{0} >> after) >> before};
  }

  Row rows_[kMostRows];
  // The rows of the mask, without neighbours that are the same.
  const Mask* masks_[kMostRows];
  int count_;
  int mask_count_;
  int64_t mask_step_;
  float hidden_;  // A bias up to this hides a key.
};

}  // namespace sj::kernel::attention

#endif  // SHAPEJIT_TEMPLATES_CPU_ATTENTION_ROWS_H_
