#include "plan/copy_aside.h"

#include <utility>

#include "plan/overlap.h"

namespace sj {
namespace {

// Whether to copy element by element, rather than the whole extent with its
// gaps. A GPU's copies are slow to start, so there the gaps must be wide.
bool ShouldGather(const TensorView& view, const Device& device) {
  constexpr int64_t kGpuBytesPerCopy = 4096;
  const Extent extent = ExtentOf(view);
  const int64_t unit =
      device.info().target.is_gpu() ? kGpuBytesPerCopy : SizeOf(view.dtype);
  return std::cmp_greater((extent.end - extent.begin) / unit, view.count);
}

// Copies the dims from `dim` on to `to`, and moves that past them.
absl::Status Gather(const TensorView& view, int dim, const std::byte* from,
                    std::byte*& to, Stream& stream) {
  const int64_t size = SizeOf(view.dtype);
  if (dim == view.rank || (dim == view.rank - 1 && view.strides[dim] == 1)) {
    const int64_t bytes = size * (dim == view.rank ? 1 : view.sizes[dim]);
    return stream.Copy(std::exchange(to, to + bytes), from, bytes);
  }
  for (int64_t i = 0; i < view.sizes[dim]; ++i) {
    SJ_RETURN_IF_ERROR(
        Gather(view, dim + 1, from + i * view.strides[dim] * size, to, stream));
  }
  return absl::OkStatus();
}

}  // namespace

size_t CopyBytes(const TensorView& view, const Device& device) {
  const Extent extent = ExtentOf(view);
  return ShouldGather(view, device) ? view.Bytes() : extent.end - extent.begin;
}

absl::Status MoveToCopy(TensorView& view, std::byte* memory, Stream& stream) {
  const TensorView original = view;
  if (ShouldGather(view, stream.device())) {
    view.data = memory;
    view.strides = nullptr;
    return Gather(original, 0, original.data, memory, stream);
  }
  const Extent extent = ExtentOf(view);
  const size_t offset = reinterpret_cast<uintptr_t>(view.data) - extent.begin;
  view.data = memory + offset;
  return stream.Copy(memory, original.data - offset, extent.end - extent.begin);
}

}  // namespace sj
