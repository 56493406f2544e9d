#include "tests/ops/harness/placed.h"

#include <algorithm>
#include <cstring>

namespace shapejit::conformance {
namespace {

Shape StridesFor(const Shape& shape, Layout layout) {
  if (layout == Layout::kChannelsLast && shape.size() < 2) {
    return RowMajorStrides(shape);
  }
  Shape room = shape;
  if (layout == Layout::kPadded && !room.empty()) room.back() += 3;
  if (layout == Layout::kTransposed) std::ranges::reverse(room);
  if (layout == Layout::kChannelsLast) {
    std::rotate(room.begin() + 1, room.begin() + 2, room.end());
  }
  Shape strides = RowMajorStrides(room);
  if (layout == Layout::kChannelsLast) {
    std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  }
  if (layout == Layout::kTransposed) std::ranges::reverse(strides);
  for (int64_t& stride : strides) {
    if (layout == Layout::kSpaced) stride *= 2;
    if (layout == Layout::kReversed) stride *= -1;
  }
  return strides;
}

Shape ExpandedStrides(const Array& array) {
  Shape distinct = array.shape();
  for (int d = 0; d < array.rank(); ++d) {
    Shape strides = RowMajorStrides(array.shape());
    strides[d] = 0;
    if (array.Gather(array.shape(), strides).bytes() == array.bytes()) {
      distinct[d] = 1;
    }
  }
  Shape strides = RowMajorStrides(distinct);
  for (int d = 0; d < array.rank(); ++d) {
    if (distinct[d] == 1) strides[d] = 0;
  }
  return strides;
}

}  // namespace

std::string NameOf(Layout layout) {
  constexpr std::array kNames = {"contiguous", "misaligned", "padded",
                                 "spaced",     "reversed",   "transposed",
                                 "expanded",   "far",        "channels-last"};
  return kNames.at(static_cast<size_t>(layout));
}

template <typename Visit>
void Placed::ForEachRun(Visit visit) const {
  const int64_t width = SizeOf(dtype_);
  if (CountOf(shape_) == 0) return;
  if (strides_ == RowMajorStrides(shape_)) {
    return visit(origin_, 0, CountOf(shape_) * width);
  }
  int64_t i = 0;
  for (const int64_t offset : Offsets(shape_, strides_)) {
    visit(origin_ + offset * width, i++ * width, width);
  }
}

Placed::Placed(const Device& device, const Array& array, Layout layout,
               uint8_t poison)
    : device_(device),
      dtype_(array.dtype()),
      shape_(array.shape()),
      poison_(poison),
      strides_(layout == Layout::kExpanded ? ExpandedStrides(array)
                                           : StridesFor(shape_, layout)) {
  Allocate(layout);
  std::vector<uint8_t> image(windows_ * window_bytes_, poison);
  ForEachRun([&](int64_t in_image, int64_t in_array, int64_t bytes) {
    std::memcpy(&image[in_image], &array.bytes()[in_array], bytes);
  });
  Upload(image);
}

Placed::Placed(const Device& device, DType dtype, const Shape& shape,
               Layout layout, uint8_t poison)
    : device_(device),
      dtype_(dtype),
      shape_(shape),
      poison_(poison),
      strides_(StridesFor(shape, layout)) {
  Allocate(layout);
  Upload(std::vector<uint8_t>(windows_ * window_bytes_, poison));
}

void Placed::Allocate(Layout layout) {
  const int64_t width = SizeOf(dtype_);
  const bool far = layout == Layout::kFar && !shape_.empty() && shape_[0] > 1;
  origin_ = kGuardBytes + (layout == Layout::kMisaligned ? width : 0);
  int64_t extent = CountOf(shape_) == 0 ? 0 : width;
  for (size_t d = far ? 1 : 0; d < shape_.size() && extent != 0; ++d) {
    const int64_t reach = (shape_[d] - 1) * strides_[d] * width;
    (reach < 0 ? origin_ : extent) += std::abs(reach);
  }
  window_bytes_ = origin_ + extent + kGuardBytes;
  if (far) {
    windows_ = shape_[0];
    strides_[0] = window_bytes_ / width;
    pitch_ =
        ((int64_t{1} << 32) / (windows_ - 1) / kGuardBytes + 1) * kGuardBytes;
  }
  memory_ = device_.Allocate(kU8, {(windows_ - 1) * pitch_ + window_bytes_});
}

void Placed::Upload(const std::vector<uint8_t>& image) const {
  for (int64_t i = 0; i < windows_; ++i) {
    device_.Copy(static_cast<uint8_t*>(memory_->data()) + i * pitch_,
                 &image[i * window_bytes_], window_bytes_);
  }
  device_.Synchronize();
}

TensorView Placed::view() const {
  Shape strides = strides_;
  if (windows_ > 1) strides[0] = pitch_ / SizeOf(dtype_);
  return {static_cast<uint8_t*>(memory_->data()) + origin_, dtype_, shape_,
          strides, device_.location()};
}

Placed::Contents Placed::Read() const {
  std::vector<uint8_t> image(windows_ * window_bytes_);
  for (int64_t i = 0; i < windows_; ++i) {
    device_.Copy(&image[i * window_bytes_],
                 static_cast<uint8_t*>(memory_->data()) + i * pitch_,
                 window_bytes_);
  }
  device_.Synchronize();
  Array elements(dtype_, shape_);
  ForEachRun([&](int64_t in_image, int64_t in_array, int64_t bytes) {
    std::memcpy(elements.data() + in_array, &image[in_image], bytes);
  });
  ForEachRun([&](int64_t in_image, int64_t /*in_array*/, int64_t bytes) {
    std::memset(&image[in_image], poison_, bytes);
  });
  const bool intact = image[0] == poison_ &&
                      std::equal(image.begin() + 1, image.end(), image.begin());
  return {std::move(elements), intact};
}

}  // namespace shapejit::conformance
