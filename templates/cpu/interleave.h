// common/interleave_args.h has the contract.

#ifndef SHAPEJIT_TEMPLATES_CPU_INTERLEAVE_H_
#define SHAPEJIT_TEMPLATES_CPU_INTERLEAVE_H_

#include "templates/common/interleave_args.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Row by row, which writes the output in order.
SJ_INLINE void InterleaveWide(const InterleaveArgs& args, Interval rows) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int i = 0; i < args.count; ++i) {
      const InterleaveArgs::Piece& piece = args.pieces[i];
      char* const to = piece.to + row * args.to_pitch;
      const char* const from = piece.from + row * piece.from_pitch;
      const int64_t last = piece.width - kLineBytes;
      for (int64_t j = 0; j < last; j += kLineBytes) {
        __builtin_memcpy(to + j, from + j, kLineBytes);
      }
      __builtin_memcpy(to + last, from + last, kLineBytes);
    }
  }
}

// In bands of rows, which stay in the cache from one piece to the next.
SJ_INLINE void InterleaveNarrow(const InterleaveArgs& args, Interval rows) {
  constexpr int64_t kBandBytes = 4096;
  const int64_t band = CeilDiv(kBandBytes, args.to_pitch);
  for (int64_t row = rows.begin; row < rows.end; row += band) {
    for (int i = 0; i < args.count; ++i) {
      const auto& [to, from, from_pitch, width] = args.pieces[i];
      CopyMatrix<char>({to + row * args.to_pitch, args.to_pitch, 1},
                       {from + row * from_pitch, from_pitch, 1},
                       Min(band, rows.end - row), width);
    }
  }
}

template <typename C>
void Interleave(const InterleaveArgs& args, Task task) {
  const Interval rows = task.Share(args.rows);
  for (int i = 0; i < args.count; ++i) {
    if (args.pieces[i].width < kLineBytes) return InterleaveNarrow(args, rows);
  }
  InterleaveWide(args, rows);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_INTERLEAVE_H_
