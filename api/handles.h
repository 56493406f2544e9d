// What the C API's opaque types hold, and the boundary that no exception
// crosses.

#ifndef SHAPEJIT_API_HANDLES_H_
#define SHAPEJIT_API_HANDLES_H_

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "graph/program.h"
#include "plan/plan.h"
#include "session/runtime.h"
#include "shapejit/shapejit.h"

// NOLINTBEGIN(readability-identifier-naming): the C API names these.

struct sj_runtime {
  std::shared_ptr<sj::Runtime> runtime;
};

struct sj_device {
  std::shared_ptr<sj::Runtime> runtime;
  sj::Device* device;
};

// Where a handle has an `owner`, that comes first so as to be destroyed last.
struct sj_stream {
  sj_device owner;
  std::unique_ptr<sj::Stream> stream;
};

struct sj_event {
  sj_device owner;
  std::unique_ptr<sj::Event> event;
};

// Tells programs apart, and a program from what it was before it grew.
using sj_program_version = std::array<int64_t, 5>;

struct sj_plan {
  sj_device owner;
  uint64_t serial;  // Which no other plan has.
  sj_program_version source;
  bool relaxed;
  sj::Plan plan;
  // Made when it is first asked for.
  mutable std::once_flag described;
  mutable std::string description;
};

struct sj_profile {
  sj_device owner;
  uint64_t plan_serial;
  sj::Profile profile;
  // Texts that have been handed out, and so must never move.
  mutable std::mutex mutex;
  mutable std::set<std::string> tables;
};

struct sj_program {
  sj_program_version Version() const {
    return {tag, std::ssize(program.inputs()), std::ssize(program.constants()),
            std::ssize(program.nodes()), std::ssize(program.outputs())};
  }

  sj::Program program;
  // The high bits of its values, which tell them from those of other programs.
  sj_value tag;
  // The unknown sizes that have been handed out, and the number of each.
  std::vector<sj::Dim> sizes;
  std::map<sj::Dim, int64_t, sj::FormLess> size_numbers;
  // Texts that have been handed out, and so must never move.
  std::deque<std::string> guards;
  std::map<sj_value, std::string> type_texts;
  std::set<std::string> size_texts;
};

// NOLINTEND(readability-identifier-naming)

namespace sj {

// Never null: if memory is short, it is an error that says so.
sj_error* NewError(absl::StatusCode kind, absl::string_view message) noexcept;

// Puts off pthread_cancel, which would unwind through code that must not throw.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(state_, nullptr); }

 private:
  int state_ = PTHREAD_CANCEL_ENABLE;
};

// The last handle of a runtime waits for its threads and workers.
template <typename Handle>
void Destroy(Handle* handle) noexcept {
  const Uncancellable uncancellable;
  delete handle;
}

// Runs the body of an API function, which returns a Status.
template <typename Body>
sj_error* Guarded(Body body) noexcept {
  const Uncancellable uncancellable;
  try {
    const absl::Status status = body();
    return status.ok() ? nullptr : NewError(status.code(), status.message());
  } catch (const std::bad_alloc&) {
    return NewError(kMemoryError, "out of memory");
  } catch (const std::exception& exception) {
    return NewError(kInternalError, exception.what());
  } catch (...) {
    return NewError(kInternalError, "a callback threw an exception");
  }
}

// A caller's struct in this release's layout; zeros if `given` is null. Fields
// that the caller does not know are zero, and those that it knows and this
// release does not must be.
template <typename Struct>
absl::Status ReadSized(const Struct* given, Struct& known) {
  if (given != nullptr && given->struct_size == sizeof(Struct)) [[likely]] {
    known = *given;
    return absl::OkStatus();
  }
  known = {};
  if (given == nullptr) return absl::OkStatus();
  constexpr size_t kMaxSize = 4096;
  const size_t size = given->struct_size;
  if (size == 0 || size % sizeof(size_t) != 0 || size > kMaxSize) {
    return Error(kValueError, "struct_size is ", size,
                 " but must be sizeof the struct");
  }
  const size_t shared = std::min(size, sizeof(Struct));
  std::memcpy(&known, given, shared);
  const char* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + shared, bytes + size,
                  [](char c) { return c != 0; })) {
    return Error(kValueError,
                 "an option is set that this release does not know");
  }
  return absl::OkStatus();
}

// A program's values and unknown sizes have its tag in their high bits.
inline constexpr int kTagShift = 32;

// These refuse what another program handed out.
absl::StatusOr<ValueId> ToValueId(const sj_program& handle, sj_value value);
absl::StatusOr<Dim> ToDim(const sj_program& handle, sj_size size);
// Adds the guards that users are shown.
void ListGuards(sj_program& handle, absl::Span<const Guard> guards);

// The stream to use on `device`: its default if `stream` is null.
absl::StatusOr<Stream*> StreamOn(const sj_device& device,
                                 const sj_stream* stream);

}  // namespace sj

#define SJ_REQUIRE_POINTER(pointer)                               \
  do {                                                            \
    if ((pointer) == nullptr) [[unlikely]]                        \
      return ::sj::Error(::sj::kValueError, #pointer " is NULL"); \
  } while (false)

#endif  // SHAPEJIT_API_HANDLES_H_
