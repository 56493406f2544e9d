#include "ops/engines/window.h"

#include <algorithm>
#include <numeric>

namespace sj {
namespace {

// Of a stride, a dilation or padding. Products of two then fit 64 bits.
constexpr int64_t kMaxWindowNumber = kernel::kInt32Max;

int SpatialRank(const Call& call) {
  return call.Tensor("input").type.rank() - 2;
}

}  // namespace

std::vector<int64_t> ToChannelsLast(int rank) {
  std::vector<int64_t> dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return dims;
}

std::vector<int64_t> ToChannelsFirst(int rank) {
  std::vector<int64_t> dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return dims;
}

Shape Permuted(const Shape& shape, const std::vector<int64_t>& dims) {
  Shape result;
  for (const int64_t d : dims) result.push_back(shape[d]);
  return result;
}

Param PaddingParam() {
  return {
      .name = "padding",
      .kind = Param::Kind::kInts,
      .fallback = int64_t{0},
      .is_size = true,
      .doc =
          "For both ends of all spatial dims, or of each. With twice as many "
          "numbers as spatial dims, it is that before each and then that after "
          "each."};
}

Param DilationParam() {
  return {.name = "dilation",
          .kind = Param::Kind::kInts,
          .fallback = int64_t{1},
          .doc =
              "The distance between a window's taps, in all spatial dims or in "
              "each."};
}

absl::Status CheckImageRank(const Call& call, const Inference& inference) {
  if (SpatialRank(call) == 1 || SpatialRank(call) == 2) return absl::OkStatus();
  return inference.Refuse(kShapeError, "input has ", SpatialRank(call) + 2,
                          " dims but must have 3 or 4");
}

absl::Status CheckPerDim(const Call& call, const Inference& inference,
                         absl::string_view name, int64_t least) {
  const std::vector<int64_t> numbers = call.Ints(name);
  if (numbers.size() != 1 && std::ssize(numbers) != SpatialRank(call)) {
    return inference.Refuse(kValueError, name, " (", ToString(call[name]),
                            ") must have one number, or one for each of the ",
                            SpatialRank(call), " spatial dims");
  }
  const auto [low, high] = std::ranges::minmax(numbers);
  if (least <= low && high <= kMaxWindowNumber) return absl::OkStatus();
  return inference.Refuse(kValueError, name, " (", ToString(call[name]),
                          ") must be from ", least, " to ", kMaxWindowNumber);
}

std::vector<int64_t> PerDim(const Call& call, absl::string_view name) {
  std::vector<int64_t> numbers = call.Ints(name);
  numbers.resize(SpatialRank(call), numbers.front());
  return numbers;
}

absl::Status CheckWindows(const Call& call, Inference& inference,
                          absl::Span<const Dim> taps) {
  if (call.Has("stride"))
    SJ_RETURN_IF_ERROR(CheckPerDim(call, inference, "stride", 1));
  SJ_RETURN_IF_ERROR(CheckPerDim(call, inference, "dilation", 1));
  const Shape padding = call.Dims("padding");
  if (padding.size() != 1 && padding.size() != taps.size() &&
      padding.size() != 2 * taps.size()) {
    return inference.Refuse(
        kValueError, "padding (", ToString(call["padding"]),
        ") must have one number, or one or two for each of the ", taps.size(),
        " spatial dims");
  }
  for (const Dim& each : padding) {
    for (Condition bound : {Le(0, each), Le(each, kMaxWindowNumber)}) {
      SJ_RETURN_IF_ERROR(inference.Require(std::move(bound), "padding (", each,
                                           ") must be from 0 to ",
                                           kMaxWindowNumber));
    }
  }
  for (const Dim& each : taps) {
    SJ_RETURN_IF_ERROR(inference.Require(Le(1, each), "a window's size (", each,
                                         ") must be positive"));
  }
  return absl::OkStatus();
}

std::vector<Window> WindowsOf(const Call& call, absl::Span<const Dim> taps) {
  const Shape padding = call.Dims("padding");
  std::vector<Window> windows;
  windows.reserve(taps.size());
  for (size_t d = 0; d < taps.size(); ++d) {
    windows.push_back({.taps = taps[d],
                       .stride = call.Has("stride") ? PerDim(call, "stride")[d]
                                                    : taps[d].offset(),
                       .dilation = PerDim(call, "dilation")[d],
                       .before = padding[d % padding.size()],
                       .after = padding[(d + taps.size()) % padding.size()]});
  }
  return windows;
}

absl::Status RequireWindowFits(Inference& inference, int spatial_dim,
                               const Dim& size, const Window& window,
                               int64_t slack) {
  const Dim padded = size + window.before + window.after;
  return inference.Require(Le(window.Span(), padded + slack), "spatial dim ",
                           spatial_dim, " with its padding (", padded,
                           ") must hold a window (", window.Span(), ")");
}

WindowLocator::WindowLocator(const std::vector<Window>& windows,
                             Lowering& lowering) {
  for (const Window& each : windows) {
    axes_.push_back({each.stride, each.dilation, lowering.AddSize(each.taps),
                     lowering.AddSize(each.before),
                     lowering.AddSize(each.after)});
  }
}

kernel::WindowAxes WindowLocator::Locate(const Launch& launch,
                                         const TensorView& input,
                                         const TensorView& output) const {
  const auto locate = [&](size_t d) -> kernel::WindowAxis {
    const Axis& axis = axes_[d];
    return {.size = input.sizes[1 + d],
            .count = output.sizes[1 + d],
            .taps = launch[axis.taps],
            .stride = axis.stride,
            .dilation = axis.dilation,
            .before = launch[axis.before],
            .after = launch[axis.after]};
  };
  return {.down = axes_.size() > 1 ? locate(0) : kernel::WindowAxis(),
          .across = locate(axes_.size() - 1)};
}

}  // namespace sj
