// The two ends of every kernel on rows: the prologue, and all that follows the
// method's Totals. Each takes at most kRowBlock positions at a time.
// common/row_args.h has the Config.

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

template <typename C>
class RowSource {
  using T = typename C::Total;
  using Prologue = typename C::Prologue;

 public:
  SJ_INLINE explicit RowSource(const RowArgs& args) : args_(args) {}

  SJ_INLINE void Load(int64_t position, int64_t count, T* to) {
    readers_.Read(args_.prologue, position, count, [&](const auto*... in) {
      ComputeBlock<Prologue, kLanesOf<T>>(
          to, count, [&](auto apply, int64_t i) { return apply(in[i]...); });
    });
  }

  // Returns `buffer` after a Load, unless the elements can be had as they are.
  SJ_INLINE const T* Read(int64_t position, int64_t count, T* buffer) {
    if constexpr (Prologue::kSteps == 0 &&
                  kSame<typename Prologue::Result, T>) {
      return readers_.Read(args_.prologue, position, count,
                           [](const T* in) { return in; });
    } else {
      Load(position, count, buffer);
      return buffer;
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

  SJ_INLINE void Store(int64_t position, int64_t count, const T* totals) {
    auto* const output = static_cast<Output*>(args_.output);
    const bool direct =
        IsContiguous(args_.output_walk) && !kChainHasTry<Epilogue>;
    Output* const out = direct ? output + position : buffer_;
    const auto length = static_cast<T>(args_.row_length);
    const auto compute = [&](const auto*... parameters) {
      tensors_.Read(args_.finish + C::Parameters::kSize, position, count,
                    [&](const auto*... in) {
                      ComputeBlock<Epilogue, kLanesOf<T>>(
                          out, count, [&](auto apply, int64_t i) {
                            return apply(FinishTotal<C>(totals[i], length,
                                                        parameters[i]...),
                                         in[i]...);
                          });
                    });
    };
    parameters_.Read(args_.finish, position, count, compute);
    if (!direct) WriteWalk(output, args_.output_walk, position, buffer_, count);
  }

 private:
  const RowArgs& args_;
  WalkReaders<typename C::Parameters> parameters_;
  WalkReaders<typename Epilogue::Inputs> tensors_;
  alignas(kLineBytes) Output buffer_[kRowBlock];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ROW_ENDS_H_
