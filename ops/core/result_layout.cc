#include "ops/core/result_layout.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdlib>
#include <utility>

namespace sj {
namespace {

// Orders two dims of a result of this rank by their strides in the inputs.
std::strong_ordering CompareDims(absl::Span<const TensorView> inputs, int rank,
                                 int a, int b) {
  for (const TensorView& input : inputs) {
    const int own_a = a - (rank - input.rank);
    const int own_b = b - (rank - input.rank);
    if (std::min(own_a, own_b) < 0 || input.sizes[own_a] == 1 ||
        input.sizes[own_b] == 1) {
      continue;
    }
    if (input.contiguous()) return b <=> a;
    const int64_t stride_a = std::abs(input.strides[own_a]);
    const int64_t stride_b = std::abs(input.strides[own_b]);
    if (stride_a != 0 && stride_b != 0 && stride_a != stride_b) {
      return stride_a <=> stride_b;
    }
  }
  return std::strong_ordering::equal;
}

DimArray ChannelsLastStrides(absl::Span<const int64_t> shape) {
  DimArray strides = {0, 1};
  strides[0] = shape[1];
  for (size_t d = shape.size() - 1; d >= 2; --d) {
    strides[d] = strides[0];
    strides[0] *= shape[d];
  }
  return strides;
}

bool IsChannelsLast(const TensorView& view) {
  if (view.contiguous() || view.rank < 3) return false;
  const DimArray expected = ChannelsLastStrides(view.shape());
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes[d] != 1 && view.strides[d] != expected[d]) return false;
  }
  return true;
}

}  // namespace

std::optional<DimArray> FollowInputs(absl::Span<const TensorView> inputs,
                                     absl::Span<const int64_t> shape) {
  if (std::ranges::all_of(inputs, &TensorView::contiguous) ||
      std::ranges::count(shape, 0) > 0) {
    return std::nullopt;
  }
  // The inputs may leave pairs open or contradict each other, so this is no
  // strict order. Each dim sinks past those that it is known to be inside of.
  const int rank = static_cast<int>(shape.size());
  std::array<int, kMaxRank> inner_first;
  bool moved = false;
  for (int count = 0; count < rank; ++count) {
    const int dim = rank - 1 - count;
    int place = count;
    inner_first[place] = dim;
    for (int other = count - 1; other >= 0; --other) {
      const auto order = CompareDims(inputs, rank, dim, inner_first[other]);
      if (std::is_gt(order)) break;
      if (std::is_eq(order)) continue;
      std::swap(inner_first[other], inner_first[place]);
      place = other;
      moved = true;
    }
  }
  if (!moved) return std::nullopt;
  DimArray strides;
  int64_t stride = 1;
  for (const int dim : absl::MakeSpan(inner_first).first(rank)) {
    strides[dim] = stride;
    stride *= shape[dim];
  }
  return strides;
}

std::optional<DimArray> KeepChannelsLast(absl::Span<const TensorView> inputs,
                                         absl::Span<const int64_t> shape) {
  if (inputs.empty() || !std::ranges::all_of(inputs, IsChannelsLast)) {
    return std::nullopt;
  }
  return ChannelsLastStrides(shape);
}

}  // namespace sj
