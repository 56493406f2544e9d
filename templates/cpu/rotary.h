// common/rotary_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ROTARY_H_
#define SHAPEJIT_TEMPLATES_CPU_ROTARY_H_

#include "templates/common/rotary_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Rotates all the heads of one token, which share a row of the tables.
template <typename C, bool kDense>
SJ_INLINE void RotateToken(const RotaryArgs& args, int64_t sequence,
                           int64_t token) {
  const int64_t head_size = C::HeadSize::Of(args.head_size);
  const int64_t pairs = C::Pairs::Of(args.pairs);
  const int64_t position = args.PositionOf(sequence, token);
  for (int64_t head = 0; head < args.heads; ++head) {
    const auto row = RotaryRow<C>::template At<kDense>(args, sequence, head,
                                                       token, position);
    if constexpr (kDense) {
      // In place too, no pair reads what another writes.
#pragma clang loop vectorize(assume_safety) interleave_count(1)
      for (int64_t i = 0; i < pairs; ++i) row.Rotate(i, pairs);
#pragma clang loop vectorize(assume_safety) interleave_count(1)
      for (int64_t i = 2 * pairs; i < head_size; ++i) row.Keep(i);
    } else {
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < pairs; ++i) row.Rotate(i, pairs);
#pragma clang loop vectorize(disable)
      for (int64_t i = 2 * pairs; i < head_size; ++i) row.Keep(i);
    }
  }
}

template <typename C>
void Rotary(const RotaryArgs& given, Task task) {
  const RotaryArgs args = given;  // Which no store can change.
  const bool dense = args.input.step == 1 && args.output.step == 1 &&
                     args.cos.step == 1 && args.sin.step == 1;
  const Interval share = task.Share(args.sequences * args.tokens);
  for (int64_t i = share.begin; i < share.end; ++i) {
    if (dense) {
      RotateToken<C, true>(args, i / args.tokens, i % args.tokens);
    } else {
      RotateToken<C, false>(args, i / args.tokens, i % args.tokens);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ROTARY_H_
