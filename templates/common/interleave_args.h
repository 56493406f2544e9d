// Copies matrices with equally many rows, a few rows of each in turn. Where
// they lie side by side in one output, that is then written in one pass.
//
// It has no Config.

#ifndef SHAPEJIT_TEMPLATES_COMMON_INTERLEAVE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_INTERLEAVE_ARGS_H_

#include "templates/common/base.h"

namespace sj::kernel {

struct InterleaveArgs {
  static constexpr int kMaxPieces = 16;

  // Its rows are contiguous. All sizes are in bytes.
  struct Piece {
    char* to;
    const char* from;
    int64_t from_pitch;
    int64_t width;
  };

  int64_t rows;
  int64_t to_pitch;
  int count;
  Piece pieces[kMaxPieces];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_INTERLEAVE_ARGS_H_
