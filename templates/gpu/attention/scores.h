// What a GPU's kernels for attention share.

#ifndef SHAPEJIT_TEMPLATES_GPU_ATTENTION_SCORES_H_
#define SHAPEJIT_TEMPLATES_GPU_ATTENTION_SCORES_H_

#include "templates/common/attention_args.h"
#include "templates/common/exp.h"
#include "templates/common/multiply_add.h"
#include "templates/common/sigmoid.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"
#include "templates/gpu/run.h"

namespace sj::kernel {

// One head of one sequence.
template <typename C>
class AttentionHead {
 public:
  SJ_INLINE AttentionHead(const AttentionArgs& args, int64_t plane)
      : args_(args),
        sequence_(plane / (args.key_heads * args.group)),
        head_(plane % (args.key_heads * args.group)),
        key_head_(head_ / args.group) {}

  SJ_INLINE int64_t key_size() const { return C::KeySize::Of(args_.key_size); }
  SJ_INLINE int64_t value_size() const {
    return C::ValueSize::Of(args_.value_size);
  }

  // Reports a length that is out of range.
  SJ_INLINE bool CheckLength() const {
    const int64_t length = args_.lengths.At(sequence_);
    if (length >= 0 && length <= args_.keys) return true;
    Report(args_.fault, length, args_.keys);
    return false;
  }
  SJ_INLINE KeyRange KeysSeenBy(int64_t token) const {
    return args_.KeysSeenBy(sequence_, token);
  }

  // These read from the element `first` on, or give zeros unless it `exists`.
  SJ_INLINE auto Query(int64_t token, int64_t first, bool exists = true) const {
    return Read<typename C::Query>(args_.query, head_, token, first,
                                   exists ? key_size() : 0);
  }
  SJ_INLINE auto Key(int64_t key, int64_t first, bool exists) const {
    return Read<typename C::Key>(args_.key, key_head_, key, first,
                                 exists ? key_size() : 0);
  }
  SJ_INLINE auto Value(int64_t key, int64_t first, bool exists) const {
    return Read<typename C::Value>(args_.value, key_head_, key, first,
                                   exists ? value_size() : 0);
  }

  SJ_INLINE typename C::Query* Output(int64_t token, int64_t element) const {
    return args_.output.Row<typename C::Query>(sequence_, head_, token) +
           element * args_.output.step;
  }

  // It is -inf for a key that the mask hides.
  SJ_INLINE float Bias(int64_t token, int64_t key) const {
    if (args_.mask.data == nullptr) return 0;
    return BiasOf(args_.mask.Row<const typename C::Mask>(
        sequence_, head_, token)[key * args_.mask.step]);
  }

  // `product` has been scaled.
  SJ_INLINE float Score(float product, float bias) const {
    if (args_.softcap != 0)
      product = args_.softcap * Tanh(product / args_.softcap);
    return bias == Lowest<float>() ? bias : product + bias;
  }

 private:
  template <typename T>
  SJ_INLINE Run<T> Read(const Heads& heads, int64_t head, int64_t token,
                        int64_t first, int64_t size) const {
    return Run<T>::Read(
        heads.Row<const T>(sequence_, head, token) + first * heads.step,
        heads.step, size - first);
  }

  const AttentionArgs& args_;
  int64_t sequence_;
  int64_t head_;
  int64_t key_head_;
};

// An element of the output. A row that sees nothing has no total.
template <typename C>
SJ_INLINE typename C::Query AverageOf(float sum, float total) {
  return Convert<typename C::Query>(total == 0 ? 0 : sum / total);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ATTENTION_SCORES_H_
