// Writes new tokens into a cache of keys or values.
//
// Config: the types Cache (also the output's) and Update.

#ifndef SHAPEJIT_TEMPLATES_COMMON_APPEND_CACHE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_APPEND_CACHE_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/heads.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct AppendCacheArgs {
  // How many tokens of each head are written.
  SJ_INLINE int64_t written() const { return in_place ? updates : capacity; }
  SJ_INLINE int64_t last_position() const { return capacity - updates; }

  Heads cache;
  Heads update;
  Heads output;
  Positions position;
  int64_t sequences;
  int64_t heads;
  int64_t cached;    // The tokens of the cache,
  int64_t updates;   // of the update,
  int64_t capacity;  // and of the output.
  int64_t head_size;
  bool in_place;    // Whether the output is the very elements of the cache.
  FaultSink fault;  // A GPU's kernel checks the positions.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_APPEND_CACHE_ARGS_H_
