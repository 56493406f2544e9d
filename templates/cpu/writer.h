// Writes an output in runs of any length and alignment, and can still stream
// it: runs that follow one another are joined into whole cache lines.

#ifndef SHAPEJIT_TEMPLATES_CPU_WRITER_H_
#define SHAPEJIT_TEMPLATES_CPU_WRITER_H_

#include "templates/common/base.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

// A multiple of any vector's lanes, and of small factors.
constexpr int64_t kWriterBlock = 384;

template <typename T>
class Writer {
 public:
  SJ_INLINE explicit Writer(bool stream) : stream_(stream) {}

  // Has compute(out, first, n) put elements first..first+n-1 of the run at
  // `out`. `first` is a multiple of kWriterBlock.
  template <typename Compute>
  SJ_INLINE void Write(T* run, int64_t count, Compute compute) {
    const int64_t block = stream_ ? kWriterBlock : count;
    for (int64_t first = 0; first < count; first += block) {
      const int64_t n = Min(block, count - first);
      compute(stream_ ? Hold(run + first, n) : run, first, n);
    }
  }

  // The task must call this before it ends.
  SJ_INLINE void Finish() {
    if (!stream_) return;
    Flush(nullptr);
    FinishStreaming();
  }

 private:
  static constexpr int64_t kLine = kLineBytes / sizeof(T);
  // Little enough that the stores overlap the next run's loads.
  static constexpr int64_t kFlushFrom = 4 * kLine;

  SJ_INLINE T* Hold(T* to, int64_t count) {
    if (to != end_ || held_ >= kFlushFrom) Flush(to);
    end_ = to + count;
    held_ += count;
    return buffer_ + held_ - count;
  }

  // Keeps back the part of a line that a run at `next` will add to.
  SJ_OUTLINE void Flush(const T* next) {
    const int64_t kept =
        next == end_ ? (kLine - ElementsBeforeLine(next)) % kLine : 0;
    Stream(end_ - held_, buffer_, 1, held_ - kept);
    if (kept > 0) __builtin_memcpy(buffer_, buffer_ + held_ - kept, kLineBytes);
    held_ = kept;
  }

  alignas(kLineBytes) T buffer_[kFlushFrom + kWriterBlock + kLine];
  T* end_ = nullptr;  // In the output, of the elements that are held.
  int64_t held_ = 0;
  bool stream_;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_WRITER_H_
