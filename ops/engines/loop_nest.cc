#include "ops/engines/loop_nest.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "templates/common/map_args.h"

namespace sj {

static_assert(kernel::kMaxRank == kMaxRank);

DimArray BroadcastStrides(const TensorView& view, int rank) {
  const DimArray own = view.Strides();
  DimArray strides = {};
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes[d] != 1) strides[rank - view.rank + d] = own[d];
  }
  return strides;
}

template <typename AnyNest>
void BuildNest(absl::Span<const int64_t> shape,
               absl::Span<const DimArray> strides, LoopOrder order,
               AnyNest& nest) {
  // The dims that matter, innermost first.
  std::array<size_t, kMaxRank> dims;
  size_t rank = 0;
  for (size_t d = shape.size(); d-- > 0;) {
    if (shape[d] == 1) continue;
    size_t place = rank++;
    while (order == LoopOrder::kFirstOperand && place > 0 &&
           std::abs(strides[0][dims[place - 1]]) > std::abs(strides[0][d])) {
      dims[place] = dims[place - 1];
      --place;
    }
    dims[place] = d;
  }

  const auto operands = static_cast<int>(strides.size());
  const auto continues = [&](int loop, size_t d) {
    for (int i = 0; i < operands; ++i) {
      if (strides[i][d] != nest.stride(loop, i) * nest.sizes[loop])
        return false;
    }
    return true;
  };
  nest.count = nest.sizes[0] = 1;
  for (int i = 0; i < operands; ++i) nest.stride(0, i) = 0;
  int loop = -1;
  for (const size_t d : absl::MakeSpan(dims).first(rank)) {
    nest.count *= shape[d];
    if (loop >= 0 && continues(loop, d)) {
      nest.sizes[loop] *= shape[d];
      continue;
    }
    nest.sizes[++loop] = shape[d];
    for (int i = 0; i < operands; ++i) {
      nest.stride(loop, i) = strides[i][d];
    }
  }
  nest.rank = std::max(loop + 1, 1);
}

template <typename AnyNest>
bool IsPackable(const AnyNest& nest, int operand, const TensorView& view,
                int lanes) {
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  bool packable = nest.stride(0, operand) == 1 &&
                  address % (lanes * SizeOf(view.dtype)) == 0;
  for (int loop = 1; loop < nest.rank; ++loop) {
    packable = packable && nest.sizes[0] % lanes == 0 &&
               nest.stride(loop, operand) % lanes == 0;
  }
  return packable;
}

template <typename AnyNest>
bool IsNarrow(const AnyNest& nest, int operands) {
  for (int i = 0; i < operands; ++i) {
    int64_t reach = 0;
    for (int loop = 0; loop < nest.rank; ++loop) {
      reach += std::abs(nest.stride(loop, i)) * (nest.sizes[loop] - 1);
    }
    if (reach > kernel::kInt32Max) return false;
  }
  return nest.count <= kernel::kInt32Max;
}

template void BuildNest(absl::Span<const int64_t>, absl::Span<const DimArray>,
                        LoopOrder, kernel::Nest&);
template void BuildNest(absl::Span<const int64_t>, absl::Span<const DimArray>,
                        LoopOrder, kernel::MapNest&);
template bool IsPackable(const kernel::Nest&, int, const TensorView&, int);
template bool IsPackable(const kernel::MapNest&, int, const TensorView&, int);
template bool IsNarrow(const kernel::Nest&, int);
template bool IsNarrow(const kernel::MapNest&, int);

}  // namespace sj
