#include "runtime/device.h"

#include <algorithm>
#include <utility>

namespace sj {
namespace {

// A stream keeps no more than this between loans.
constexpr size_t kMaxSpareBytes = size_t{256} << 20;

}  // namespace

Module::Module(absl::Span<const std::string> names,
               absl::Span<void* const> handles)
    : names_(names.begin(), names.end()) {
  for (size_t i = 0; i < names_.size(); ++i) {
    kernels_.push_back({handles[i], names_[i].c_str()});
  }
}

void Buffer::Deleter::operator()(std::byte* data) const { device->Free(data); }

absl::StatusOr<Buffer> Device::Allocate(size_t bytes) {
  const auto refuse = [&](absl::StatusCode kind, absl::string_view reason) {
    return Error(kind, "cannot allocate ", bytes, " bytes on ", info_.name,
                 reason.empty() ? "" : ": ", reason);
  };
  if (!callbacks_.allocate) {
    const absl::StatusOr<void*> data = AllocateOwn(bytes);
    if (!data.ok())
      return refuse(data.status().code(), data.status().message());
    if (*data == nullptr) return refuse(kMemoryError, "");
    return Buffer(*this, *data, bytes);
  }
  void* const data =
      callbacks_.allocate(info_.location, std::max<size_t>(bytes, 1));
  if (data == nullptr) return refuse(kMemoryError, "allocate returned NULL");
  Buffer buffer(*this, data, bytes);
  if (reinterpret_cast<uintptr_t>(data) % kAlignment == 0) return buffer;
  return refuse(kValueError,
                "allocate returned memory that is not aligned to SJ_ALIGNMENT");
}

void Device::Free(void* data) noexcept {
  try {
    if (callbacks_.deallocate) {
      callbacks_.deallocate(info_.location, data);
    } else {
      FreeOwn(data);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // Destructors call this, and have nobody to tell.
  }
}

Stream::~Stream() { delete spare_.load(); }

absl::StatusOr<Stream::Loan> Stream::Borrow(size_t bytes) {
  // A graph would go on using the memory after the loan.
  if (IsCapturing()) {
    return Error(
        kValueError,
        "a call that needs scratch memory cannot be captured in a "
        "graph, unless it has allocate_scratch or is a plan with a workspace");
  }
  std::unique_ptr<Buffer> buffer(spare_.exchange(nullptr));
  if (buffer == nullptr || buffer->size() < bytes) {
    buffer = std::make_unique<Buffer>();
    SJ_ASSIGN_OR_RETURN(*buffer, device_.Allocate(bytes));
  }
  return Loan(buffer.release(), Returner{this});
}

void Stream::Returner::operator()(Buffer* buffer) const {
  const bool keep = buffer->size() <= kMaxSpareBytes;
  delete (keep ? stream->spare_.exchange(buffer) : buffer);
}

}  // namespace sj
