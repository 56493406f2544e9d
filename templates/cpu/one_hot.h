// One-hot encoding: fill with the off value, then set the few cells that are
// on.
// common/one_hot_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ONE_HOT_H_
#define SHAPEJIT_TEMPLATES_CPU_ONE_HOT_H_

#include "templates/common/numeric.h"
#include "templates/common/one_hot_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Sets the cells that are on among `lines`, each of which is one class of one
// outer position. `piece` is where the first of these lines is.
template <typename C, typename Output>
SJ_INLINE void SetOnCells(const OneHotArgs& args, Interval lines, Output on,
                          Output* piece) {
  const int64_t classes = Max<int64_t>(C::Classes::Of(args.classes), 1);
  const int64_t inner = C::Inner::Of(args.inner);
  const int64_t first = lines.begin / classes;
  const auto* index =
      static_cast<const typename C::Index*>(args.indices) + first * inner;
  const auto set = [&](int64_t plane, int64_t i) {
    const int64_t hot = ClassOf<C>(*index++, classes);
    if (Interval{0, classes}.Contains(hot) && lines.Contains(plane + hot)) {
      piece[(plane + hot - lines.begin) * inner + i] = on;
    }
  };
  for (int64_t plane = first * classes; plane < lines.end; plane += classes) {
    set(plane, 0);
    for (int64_t i = 1; i < inner; ++i) set(plane, i);
  }
}

// A piece is still in the first-level cache when its cells are set.
constexpr int64_t kOneHotPieceBytes = 16384;

// For a few classes of long lines. Tasks that shared those would each read all
// the indices, and that is much of the work, so they share the columns.
template <typename C, typename Output>
SJ_OUTLINE void OneHotByColumns(const OneHotArgs& shared_args, Output on,
                                Output off, Task task) {
  constexpr int64_t kColumns = kOneHotPieceBytes / 4 / sizeof(Output);
  const OneHotArgs args = shared_args;  // No store can alias a copy.
  const Interval share = task.Share(args.outer * args.inner, kLineBytes);
  for (int64_t first = share.begin; first < share.end;) {
    const int64_t column = first % args.inner;
    const int64_t count =
        Min(kColumns, Min(args.inner - column, share.end - first));
    Output* const piece = static_cast<Output*>(args.output) +
                          (first - column) * args.classes + column;
    for (int64_t line = 0; line < args.classes; ++line) {
      Fill(piece + line * args.inner, off, count);
    }
    const auto* indices =
        static_cast<const typename C::Index*>(args.indices) + first;
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < count; ++i) {
      const int64_t hot = ClassOf<C>(indices[i], args.classes);
      if (Interval{0, args.classes}.Contains(hot)) {
        piece[hot * args.inner + i] = on;
      }
    }
    first += count;
  }
}

template <typename C>
void OneHot(const OneHotArgs& shared_args, Task task) {
  using Output = typename C::Output;
  const OneHotArgs args = shared_args;  // No store can alias a copy.
  const auto on = Convert<Output>(args.on.Read<typename C::On>(0));
  const auto off = Convert<Output>(args.off.Read<typename C::Off>(0));
  const int64_t classes = Max<int64_t>(C::Classes::Of(args.classes), 1);
  const int64_t inner = Max<int64_t>(C::Inner::Of(args.inner), 1);

  constexpr int64_t kPieceElements = kOneHotPieceBytes / sizeof(Output);
  constexpr int64_t kFewClasses = 128;
  if (inner >= kPieceElements / 4 && classes < kFewClasses) {
    return OneHotByColumns<C>(args, on, off, task);
  }

  // A piece is whole planes, so that each index is read once.
  const int64_t piece_lines =
      Max<int64_t>(kPieceElements / (classes * inner), 1) * classes;
  // Setting a cell fetches its cache line again, so few lines may have one.
  const bool stream =
      args.stream && classes * sizeof(Output) >= 16 * kLineBytes;

  const Interval share = task.Share(args.outer * classes);
  for (int64_t line = share.begin; line < share.end;) {
    // A stream is not held up for those fetches: they all come after it.
    const Interval lines = {
        line, stream ? share.end
                     : Min(line - line % classes + piece_lines, share.end)};
    Output* piece = static_cast<Output*>(args.output) + line * inner;
    if (stream) {
      StreamFill(piece, off, lines.size() * inner);
    } else {
      Fill(piece, off, lines.size() * inner);
    }
    SetOnCells<C>(args, lines, on, piece);
    line = lines.end;
  }
  if (stream) FinishStreaming();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ONE_HOT_H_
