#include "ops/engines/lines.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "ops/core/launch.h"
#include "ops/engines/loop_nest.h"
#include "templates/common/line_args.h"

namespace sj {
namespace {

// `tensors` are the input and then the outputs, which are not empty.
kernel::LineArgs LineArgsOf(const Launch& launch,
                            absl::Span<const Operand> tensors, int dim) {
  const TensorView& input = launch[tensors.front()];
  kernel::LineArgs args = {.length = input.rank > 0 ? input.sizes[dim] : 1,
                           .output_length = 1};
  std::array<DimArray, kernel::kLineTensors> strides = {};
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorView& view = launch[tensors[i]];
    const DimArray own = view.Strides();
    const bool lacks_dim = view.rank < input.rank;
    for (int d = 0; d < view.rank; ++d) {
      strides[i][lacks_dim && d >= dim ? d + 1 : d] = own[d];
    }
    args.data[i] = view.data;
    args.steps[i] = strides[i][dim];
    if (i > 0 && view.rank > 0 && !lacks_dim) {
      args.output_length = view.sizes[dim];
    }
  }
  DimArray sizes = {};
  std::ranges::copy(input.shape(), sizes.begin());
  sizes[dim] = 1;
  BuildNest(absl::MakeConstSpan(sizes).first(input.rank), strides,
            LoopOrder::kFirstOperand, args.starts);
  return args;
}

}  // namespace

Launcher LowerLines(KernelSpec spec, const Operand& input, int dim,
                    Lowering& lowering) {
  spec.SetType("Input", input.type.dtype);
  const KernelSet kernels = lowering.AddKernels(std::move(spec));
  std::vector<Operand> tensors = {input};
  for (const Operand& output : lowering.outputs()) tensors.push_back(output);
  return [kernels, dim, tensors = std::move(tensors)](Launch& launch) {
    if (launch[tensors.back()].count == 0) return absl::OkStatus();
    const kernel::LineArgs args = LineArgsOf(launch, tensors, dim);
    const int64_t lines = args.starts.count;
    const int64_t line_bytes = launch[tensors.front()].Bytes() / lines;
    return launch.Run(kernels[0],
                      launch.device().target.is_gpu()
                          ? launch.GridFor(lines)
                          : Geometry{launch.TasksFor(lines, line_bytes)},
                      args);
  };
}

}  // namespace sj
