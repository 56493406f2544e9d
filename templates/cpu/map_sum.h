// common/map_sum_args.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_
#define SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_

#include "templates/common/map_sum_args.h"
#include "templates/cpu/map.h"

namespace sj::kernel {

// A block is short enough to sum in the precision of its elements.
template <typename C, typename... Inputs>
SJ_INLINE double SumBlock(FaultSink fault, int64_t count, const Inputs*... in) {
  using Function = typename C::Function;
  Wide<typename C::Operand> sum = 0;
  int negative = 0;
#pragma clang loop vectorize(enable) vectorize_width(kVectorBytes / sizeof(sum))
  for (int64_t i = 0; i < count; ++i) {
    negative |= Function::MustNotBeNegative(ToOperand<C>(in[i])...) < 0 ? 1 : 0;
    const auto value = Function::Apply(ToOperand<C>(in[i])...);
    {
#pragma clang fp reassociate(on)
      sum += value;
    }
  }
  for (int64_t i = 0; negative != 0 && i < count; ++i) {
    const double checked = Function::MustNotBeNegative(ToOperand<C>(in[i])...);
    if (checked < 0) Report(fault, BitCast<int64_t>(checked), 0);
  }
  return sum;
}

template <typename C>
void MapSum(const MapSumArgs& args, Task task) {
  RowReaders<C> readers;
  double sum = 0;
  ForEachMapRow<C>(args, task, [&](const auto& row, Interval columns) {
    readers.StartRow(args, row, columns.size());
    for (int64_t i = columns.begin; i < columns.end; i += kMapBlock) {
      const int64_t count = Min(kMapBlock, columns.end - i);
      readers.Read(i, count, [&](const auto*... in) {
        sum += SumBlock<C>(args.fault, count, in...);
      });
    }
  });
  args.partials[task.index] = sum;
}

template <typename C>
void MapSumFinish(const MapSumFinishArgs& args, Task /*task*/) {
  double sum = 0;
  for (int64_t i = 0; i < args.count; ++i) sum += args.partials[i];
  *static_cast<typename C::Output*>(args.output) =
      ToOutput<C>(sum / args.divisor);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MAP_SUM_H_
