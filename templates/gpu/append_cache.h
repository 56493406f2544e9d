// common/append_cache_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_APPEND_CACHE_H_
#define SHAPEJIT_TEMPLATES_GPU_APPEND_CACHE_H_

#include "templates/common/append_cache_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void AppendCache(const AppendCacheArgs& args) {
  using Cache = typename C::Cache;
  using Update = typename C::Update;
  // Each thread checks them all, so that a call that fails writes nothing.
  for (int64_t sequence = 0; sequence < args.sequences; ++sequence) {
    const int64_t position = args.position.At(sequence);
    if (position < 0 || position > args.last_position()) {
      return Report(args.fault, position, args.last_position());
    }
  }
  const int64_t count =
      args.sequences * args.heads * args.written() * args.head_size;
  const bool narrow = count <= kInt32Max;
  ForEachInGrid(count, [&](int64_t i) {
    const auto [line, element] = Divide(narrow, i, args.head_size);
    const auto [plane, offset] = Divide(narrow, line, args.written());
    const auto [sequence, head] = Divide(narrow, plane, args.heads);
    const int64_t position = args.position.At(sequence);
    const int64_t token = offset + (args.in_place ? position : 0);
    Cache result = {};
    if (token >= position && token < position + args.updates) {
      result = Convert<Cache>(args.update.Row<const Update>(
          sequence, head, token - position)[element * args.update.step]);
    } else if (token < args.cached) {
      result = args.cache.Row<const Cache>(sequence, head,
                                           token)[element * args.cache.step];
    }
    args.output.Row<Cache>(sequence, head, token)[element * args.output.step] =
        result;
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_APPEND_CACHE_H_
