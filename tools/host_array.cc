#include "tools/host_array.h"

#include <utility>

namespace sj {

absl::StatusOr<int64_t> BytesOf(DType dtype, absl::Span<const int64_t> shape) {
  SJ_ASSIGN_OR_RETURN(const int64_t count,
                      CountElements({.sizes = shape.data(),
                                     .rank = static_cast<int32_t>(shape.size()),
                                     .dtype = dtype}));
  return count * SizeOf(dtype);
}

absl::StatusOr<HostArray> HostArray::Allocate(DType dtype,
                                              std::vector<int64_t> shape) {
  HostArray array;
  SJ_ASSIGN_OR_RETURN(array.size_, BytesOf(dtype, shape));
  array.dtype_ = dtype;
  array.shape_ = std::move(shape);
  array.data_.reset(static_cast<char*>(std::malloc(array.size_ + 1)));
  if (array.data_ == nullptr) {
    return Error(kMemoryError, "cannot allocate ", array.size_, " bytes");
  }
  return array;
}

TensorView HostArray::ViewAt(void* data) const {
  return {.data = static_cast<std::byte*>(data),
          .sizes = shape_.data(),
          .count = static_cast<int64_t>(size_ / SizeOf(dtype_)),
          .rank = static_cast<int32_t>(shape_.size()),
          .dtype = dtype_};
}

}  // namespace sj
