// The two ends of every kernel on rows: the prologue, and all that follows the
// method's Totals. common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_ROW_ENDS_H_
#define SHAPEJIT_TEMPLATES_CPU_ROW_ENDS_H_

#include "templates/common/row_args.h"
#include "templates/common/row_methods.h"
#include "templates/cpu/fold.h"
#include "templates/cpu/walk.h"

namespace sj::kernel {

template <typename Function>
constexpr bool kChainHasTry = requires { &Function::Try; };

// Sets out[i] to element(Function, i). `out` is apart from each input or, if
// the function has no Try, may be the very same elements.
template <typename Function, int kLanes, typename T, typename Element>
SJ_INLINE void ComputeBlock(T* out, int64_t count, Element element) {
  int missed = 0;
  const auto exact = [](auto... x) { return Function::Apply(x...); };
  const auto quick = [&](auto... x) {
    if constexpr (kChainHasTry<Function>) {
      return Function::Try(missed, x...);
    } else {
      return exact(x...);
    }
  };
#pragma clang loop vectorize(assume_safety) vectorize_width(kLanes) \
    interleave_count(2)
  for (int64_t i = 0; i < count; ++i) out[i] = Convert<T>(element(quick, i));
  if (missed == 0) return;
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) out[i] = Convert<T>(element(exact, i));
}

// Cuts a patch, and the Lines that hold it, into pieces of at most kRowBlock
// positions, for visit(piece, its Lines). A piece has whole rows if it can.
template <typename T, typename Visit>
SJ_INLINE void ForEachPiece(const RowArgs& args, const Patch& patch,
                            Lines<T> held, Visit visit) {
  // A square has whole cache lines of a tensor that runs either way.
  constexpr int64_t kSide = 32;
  int64_t columns = patch.columns;
  int64_t rows = patch.rows;
  if (rows * columns > kRowBlock) {
    const int64_t most = args.transposes
                             ? Max(kRowBlock / rows / kSide, int64_t{1}) * kSide
                             : kRowBlock;
    columns = Min(columns, most);
    rows = kRowBlock / columns;
  }
  for (int64_t column = 0; column < patch.columns; column += columns) {
    for (int64_t row = 0; row < patch.rows; row += rows) {
      const Patch piece = {patch.position + row * patch.pitch + column,
                           Min(rows, patch.rows - row),
                           Min(columns, patch.columns - column), patch.pitch};
      visit(piece.Joined(held.pitch), Lines<T>{held[row] + column, held.pitch});
    }
  }
}

template <typename C>
class RowSource {
  using T = typename C::Total;
  using Prologue = typename C::Prologue;
  static constexpr bool kIsInput =
      Prologue::kSteps == 0 && kSame<typename Prologue::Result, T>;

 public:
  SJ_INLINE explicit RowSource(const RowArgs& args) : args_(args) {}

  // The patch in the input, if it is there as one run with a vector to spare.
  SJ_INLINE const T* Find(const Patch& patch) const {
    const Patch run = patch.Joined(patch.columns);
    if (!kIsInput || run.rows > 1) return nullptr;
    const RowInput& input = args_.inputs[0];
    return InPlace(Elements<T>(input.source), input.walk,
                   Patch::Flat(run.position, run.columns + kVectorLanes<T>))
        .data;
  }

  SJ_OUTLINE void Load(const Patch& patch, Lines<T> to) {
    if constexpr (kIsInput) {
      ReadPatch(args_.inputs[0], patch, to);
    } else {
      ForEachPiece(args_, patch, to, [&](const Patch& piece, Lines<T> out) {
        readers_.Read(args_.prologue(), piece, [&](auto... in) {
          for (int64_t row = 0; row < piece.rows; ++row) {
            ComputeBlock<Prologue, kVectorLanes<T>>(
                out[row], piece.columns,
                [=](auto apply, int64_t i) { return apply(in[row][i]...); });
          }
        });
      });
    }
  }

 private:
  const RowArgs& args_;
  WalkReaders<typename Prologue::Inputs> readers_;
};

template <typename C>
class RowSink {
  using T = typename C::Total;
  using Epilogue = typename C::Epilogue;
  using Output = typename Epilogue::Result;

 public:
  SJ_INLINE explicit RowSink(const RowArgs& args) : args_(args) {}

  // The Totals are f of `values`.
  template <typename Function>
  SJ_OUTLINE void Store(const Patch& patch, Lines<const T> values, Function f) {
    auto* const output = static_cast<Output*>(args_.output);
    ForEachPiece(args_, patch, values, [&](const Patch& piece, auto own) {
      Lines<Output> out = {};
      if (!kChainHasTry<Epilogue>)
        out = InPlace(output, args_.output_walk, piece);
      const bool buffered = out.data == nullptr;
      if (buffered) out = {buffer_, piece.columns};
      parameters_.Read(args_.finish<C>(), piece, [&](auto... parameters) {
        Finish(piece, out, own, f, parameters...);
      });
      if (buffered) WritePatch(output, args_.output_walk, piece, out);
    });
  }

 private:
  template <typename Function, typename... Parameters>
  SJ_INLINE void Finish(const Patch& piece, Lines<Output> out,
                        Lines<const T> values, Function f,
                        Parameters... parameters) {
    tensors_.Read(
        args_.finish<C>() + C::Parameters::kSize, piece, [&](auto... in) {
          for (int64_t row = 0; row < piece.rows; ++row) {
            ComputeBlock<Epilogue, kVectorLanes<T>>(
                out[row], piece.columns, [=](auto apply, int64_t i) {
                  return apply(
                      FinishTotal<C>(f(values[row][i]), parameters[row][i]...),
                      in[row][i]...);
                });
          }
        });
  }

  const RowArgs& args_;
  WalkReaders<typename C::Parameters> parameters_;
  WalkReaders<typename Epilogue::Inputs> tensors_;
  alignas(kLineBytes) Output buffer_[kRowBlock];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ROW_ENDS_H_
