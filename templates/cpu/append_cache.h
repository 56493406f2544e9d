// common/append_cache_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_APPEND_CACHE_H_
#define SHAPEJIT_TEMPLATES_CPU_APPEND_CACHE_H_

#include "templates/common/append_cache_args.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Converts `count` tokens of one head.
template <typename To, typename From>
SJ_OUTLINE void CopyTokens(To* to, const Heads& to_layout, const From* from,
                           const Heads& from_layout, int64_t count,
                           int64_t width) {
  const int64_t to_step = to_layout.step;
  const int64_t from_step = from_layout.step;
  const bool dense = to_step == 1 && from_step == 1;
  if (dense && to_layout.pitch == width && from_layout.pitch == width) {
    width *= count;
    count = 1;
  }
  for (int64_t token = 0; token < count; ++token) {
    To* const row = to + token * to_layout.pitch;
    const From* const source = from + token * from_layout.pitch;
    if (kSame<To, From> && dense) {
      __builtin_memcpy(row, source, width * sizeof(To));
      continue;
    }
    for (int64_t i = 0; i < width; ++i) {
      row[i * to_step] = Convert<To>(source[i * from_step]);
    }
  }
}

// Writes some tokens of one head of the output.
template <typename C>
SJ_INLINE void WriteTokens(const AppendCacheArgs& args, int64_t sequence,
                           int64_t head, Interval tokens) {
  using Cache = typename C::Cache;
  const int64_t position = args.position.At(sequence);
  int64_t token = tokens.begin + (args.in_place ? position : 0);
  const int64_t end = token + tokens.size();
  while (token < end) {
    Cache* const to = args.output.Row<Cache>(sequence, head, token);
    const int64_t stop = token < position ? Min(end, position) : end;
    int64_t count = stop - token;
    if (Interval{position, position + args.updates}.Contains(token)) {
      count = Min(count, position + args.updates - token);
      CopyTokens(to, args.output,
                 args.update.Row<const typename C::Update>(sequence, head,
                                                           token - position),
                 args.update, count, args.head_size);
    } else if (token < args.cached) {
      count = Min(count, args.cached - token);
      CopyTokens(to, args.output,
                 args.cache.Row<const Cache>(sequence, head, token), args.cache,
                 count, args.head_size);
    } else {
      for (int64_t row = 0; row < count; ++row) {
        Cache* const zeros = to + row * args.output.pitch;
        const int64_t step = args.output.step;
        const int64_t width = args.head_size;
        for (int64_t i = 0; i < width; ++i) zeros[i * step] = Cache{};
      }
    }
    token += count;
  }
}

template <typename C>
void AppendCache(const AppendCacheArgs& args, Task task) {
  const int64_t written = args.written();
  const Interval share = task.Share(args.sequences * args.heads * written);
  for (int64_t plane = share.begin / written; plane * written < share.end;
       ++plane) {
    const int64_t first = plane * written;
    WriteTokens<C>(args, plane / args.heads, plane % args.heads,
                   {Max<int64_t>(share.begin - first, 0),
                    Min(share.end - first, written)});
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_APPEND_CACHE_H_
