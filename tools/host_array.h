#ifndef SHAPEJIT_TOOLS_HOST_ARRAY_H_
#define SHAPEJIT_TOOLS_HOST_ARRAY_H_

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/tensor_view.h"

namespace sj {

// A tensor in host memory that owns its elements, in C order.
class HostArray {
 public:
  // The elements are uninitialised.
  static absl::StatusOr<HostArray> Allocate(DType dtype,
                                            std::vector<int64_t> shape);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  absl::Span<char> bytes() const { return {data_.get(), size_}; }

  // Describes a copy of the elements at `data`.
  TensorView ViewAt(void* data) const;

 private:
  struct Free {
    void operator()(char* data) const { std::free(data); }
  };

  DType dtype_ = DType::kU8;
  std::vector<int64_t> shape_;
  std::unique_ptr<char, Free> data_;
  size_t size_ = 0;
};

// The size of such an array, or the reason that there can be none.
absl::StatusOr<int64_t> BytesOf(DType dtype, absl::Span<const int64_t> shape);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_HOST_ARRAY_H_
