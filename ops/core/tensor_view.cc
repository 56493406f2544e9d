#include "ops/core/tensor_view.h"

#include "absl/strings/str_join.h"

namespace sj {
namespace {

[[gnu::cold, gnu::noinline]] absl::Status BadShape(const TensorView& view,
                                                   absl::string_view problem) {
  return Error(kShapeError, "the shape [", absl::StrJoin(view.shape(), ","),
               "] ", problem);
}

bool IsContiguous(const TensorView& view) {
  int64_t expected = 1;
  for (int d = view.rank - 1; d >= 0; --d) {
    if (view.sizes[d] != 1 && view.strides[d] != expected) return false;
    expected *= view.sizes[d];
  }
  return true;
}

}  // namespace

DimArray TensorView::Strides() const {
  DimArray result;
  int64_t dense = 1;
  for (int d = rank - 1; d >= 0; --d) {
    result[d] = contiguous() ? dense : strides[d];
    dense *= sizes[d];
  }
  return result;
}

TensorType TensorView::Type() const {
  return {dtype, Shape(sizes, sizes + rank)};
}

Range OffsetRange(const TensorView& view) {
  if (view.contiguous()) return {0, view.count - 1};
  Range range = {0, 0};
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes[d] == 1) continue;
    int64_t& end = view.strides[d] < 0 ? range.min : range.max;
    end = CheckedAdd(end, CheckedMul(view.strides[d], view.sizes[d] - 1));
  }
  return range;
}

absl::StatusOr<int64_t> CountElements(const TensorView& view) {
  if (view.rank < 0 || view.rank > kMaxRank) {
    return Error(kShapeError, "the rank (", view.rank, ") must be from 0 to ",
                 kMaxRank);
  }
  if (view.rank > 0 && view.sizes == nullptr) {
    return Error(kValueError, "the shape is null");
  }
  int64_t nominal_bytes = SizeOf(view.dtype);
  int64_t count = 1;
  for (const int64_t size : view.shape()) {
    if (size < 0) return BadShape(view, "has a negative size");
    nominal_bytes = CheckedMul(nominal_bytes, std::max<int64_t>(size, 1));
    if (nominal_bytes == kOverflow) {
      return BadShape(view, "has a size in bytes that overflows 64 bits");
    }
    count *= size;
  }
  return count;
}

absl::Status NormalizeAny(TensorView& view) {
  SJ_ASSIGN_OR_RETURN(view.count, CountElements(view));
  const int element_bytes = SizeOf(view.dtype);
  if (view.count == 0) {
    view.strides = nullptr;
    return absl::OkStatus();
  }
  if (view.data == nullptr) return BadShape(view, "comes with null data");
  if (!view.IsAligned()) {
    return Error(kValueError, "the data is not aligned to its ", element_bytes,
                 "-byte elements");
  }
  if (view.strides == nullptr || IsContiguous(view)) {
    view.strides = nullptr;
    return absl::OkStatus();
  }
  // With room to spare, kernels can step one past the end of any dim.
  const Range offsets = OffsetRange(view);
  const int64_t span = CheckedAdd(offsets.max, CheckedMul(offsets.min, -1));
  if (CheckedMul(span, int64_t{4} * element_bytes) == kOverflow) {
    return BadShape(view, "has strides that overflow 64 bits");
  }
  return absl::OkStatus();
}

}  // namespace sj
