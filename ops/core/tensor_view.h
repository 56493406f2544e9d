#ifndef SHAPEJIT_OPS_CORE_TENSOR_VIEW_H_
#define SHAPEJIT_OPS_CORE_TENSOR_VIEW_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "shape/tensor_type.h"

namespace sj {

// One number for each dim. Entries past the rank are not set.
using DimArray = std::array<int64_t, kMaxRank>;

// A tensor at run time. It owns nothing, and has no default values so that
// arrays of views cost nothing to create.
struct TensorView {
  std::byte* data;
  const int64_t* sizes;
  const int64_t* strides;  // In elements. Null if, and only if, contiguous.
  int64_t count;
  int32_t rank;
  DType dtype;
  // Whether it is not the caller's yet, so that a run that fails may leave it
  // half written.
  bool fresh;

  absl::Span<const int64_t> shape() const {
    return {sizes, static_cast<size_t>(rank)};
  }
  bool contiguous() const { return strides == nullptr; }
  bool IsAligned() const {
    return (reinterpret_cast<uintptr_t>(data) & (SizeOf(dtype) - 1)) == 0;
  }
  int64_t Bytes() const { return count * SizeOf(dtype); }

  // The strides, whether or not they are stored.
  DimArray Strides() const;
  TensorType Type() const;
};

// The lowest and highest offsets of a tensor that is not empty, in elements.
Range OffsetRange(const TensorView& view);

// Checks the rank and shape alone.
absl::StatusOr<int64_t> CountElements(const TensorView& view);

absl::Status NormalizeAny(TensorView& view);

// Checks a user's tensor, and fills in `count`. Afterwards no size is negative,
// no size or offset in bytes overflows, and the data is aligned. `strides` may
// describe a contiguous tensor before, but not after.
inline absl::Status Normalize(TensorView& view) {
  // Every launch comes through here, so the usual tensor takes a short cut.
  bool usual = view.rank > 0 && view.rank <= kMaxRank &&
               view.sizes != nullptr && view.data != nullptr &&
               view.IsAligned();
  int64_t count = 1;
  for (int d = view.rank - 1; usual && d >= 0; --d) {
    usual = view.sizes[d] > 0 &&
            (view.strides == nullptr || view.strides[d] == count) &&
            !__builtin_mul_overflow(count, view.sizes[d], &count);
  }
  if (!usual || count > kUnbounded / SizeOf(DType::kI64))
    return NormalizeAny(view);
  view.count = count;
  view.strides = nullptr;
  return absl::OkStatus();
}

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_TENSOR_VIEW_H_
