#include "python/core/snapshot.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace sj::python {
namespace {

// Larger ones are mapped, because malloc may keep what is freed.
constexpr size_t kMaxSmallBytes = size_t{16} << 10;

size_t BytesOf(const sj_tensor& tensor) {
  size_t bytes = tensor.dtype.bits / 8;
  for (int d = 0; d < tensor.ndim; ++d) {
    if (__builtin_mul_overflow(bytes, tensor.shape[d], &bytes)) {
      throw std::bad_alloc();
    }
  }
  return bytes;
}

std::byte* AllocateSnapshot(size_t bytes) {
  if (bytes <= kMaxSmallBytes) return new std::byte[bytes];
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  madvise(data, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(data);
}

// Calls visit(offset, run, bytes) for each dense run of a tensor's elements, in
// row-major order, for as long as that returns true.
template <typename Visit>
bool ForEachRun(const sj_tensor& tensor, size_t total, Visit visit) {
  const int64_t element = tensor.dtype.bits / 8;
  int64_t run = element;
  int outer = tensor.ndim;
  while (outer > 0 &&
         (tensor.strides == nullptr || tensor.shape[outer - 1] == 1 ||
          tensor.strides[outer - 1] * element == run)) {
    run *= tensor.shape[--outer];
  }
  const auto* const first = static_cast<const std::byte*>(tensor.data);
  std::vector<int64_t> index(outer);
  auto position = static_cast<int64_t>(tensor.byte_offset);
  for (size_t offset = 0; offset < total; offset += run) {
    if (!visit(offset, first + position, run)) return false;
    for (int d = outer - 1; d >= 0; --d) {
      position += tensor.strides[d] * element;
      if (++index[d] < tensor.shape[d]) break;
      position -= tensor.strides[d] * element * index[d];
      index[d] = 0;
    }
  }
  return true;
}

}  // namespace

Snapshot::Snapshot(const sj_tensor& like)
    : dtype_(like.dtype),
      shape_(like.shape, like.shape + like.ndim),
      data_(AllocateSnapshot(BytesOf(like)), Free{BytesOf(like)}) {}

sj_tensor Snapshot::tensor() const {
  return {.data = data(),
          .device = {SJ_HOST, 0},
          .ndim = static_cast<int32_t>(shape_.size()),
          .dtype = dtype_,
          .shape = shape_.data()};
}

void Snapshot::CopyFrom(const sj_tensor& source) {
  ForEachRun(source, bytes(), [&](size_t offset, const void* run, size_t size) {
    std::memcpy(data() + offset, run, size);
    return true;
  });
}

bool Snapshot::Equals(const sj_tensor& source) const {
  return BytesOf(source) == bytes() &&
         ForEachRun(source, bytes(),
                    [&](size_t offset, const void* run, size_t size) {
                      return std::memcmp(data() + offset, run, size) == 0;
                    });
}

void Snapshot::Release() {
  if (bytes() > kMaxSmallBytes) data_.reset();
}

void Snapshot::Free::operator()(std::byte* data) const {
  if (bytes <= kMaxSmallBytes) {
    delete[] data;
  } else {
    munmap(data, bytes);
  }
}

}  // namespace sj::python
