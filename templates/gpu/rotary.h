// common/rotary_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_ROTARY_H_
#define SHAPEJIT_TEMPLATES_GPU_ROTARY_H_

#include "templates/common/rotary_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// A thread takes a pair, or an element that is not rotated.
template <typename C>
SJ_INLINE void Rotary(const RotaryArgs& args) {
  const int64_t pairs = C::Pairs::Of(args.pairs);
  const int64_t items =
      Max<int64_t>(C::HeadSize::Of(args.head_size) - pairs, 1);
  const int64_t count = args.sequences * args.heads * args.tokens * items;
  const bool narrow = count <= kInt32Max;
  ForEachInGrid(count, [&](int64_t i) {
    const auto [line, item] = Divide(narrow, i, items);
    const auto [plane, token] = Divide(narrow, line, args.tokens);
    const auto [sequence, head] = Divide(narrow, plane, args.heads);
    const int64_t position = args.PositionOf(sequence, token);
    if (!args.IsInTables(position)) {
      return Report(args.fault, position, args.table_rows);
    }
    const auto row =
        RotaryRow<C>::template At<false>(args, sequence, head, token, position);
    if (item < pairs) {
      row.Rotate(item, pairs);
    } else {
      row.Keep(pairs + item);
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ROTARY_H_
