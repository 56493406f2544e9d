// Keeps a CPU's threads together over a series of launches.
//
// A launch on a pool, ours or a lent one, takes locks and wakes threads, which
// costs as much as a small kernel does. So a series enters the pool once, with
// a task for each thread. The calling thread's task goes on with the series,
// and the others take tasks from its launches through a few atomics.
//
// The pool may start those helpers late, or never. No thread waits for one that
// has not started, and one that waits long goes to sleep.

#ifndef SHAPEJIT_RUNTIME_CPU_CREW_H_
#define SHAPEJIT_RUNTIME_CPU_CREW_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/device.h"

namespace sj {

// Stands in for a CPU's stream. Only the thread that calls Run may use it, but
// for launches of one task.
class Crew final : public Stream {
 public:
  using Step = absl::FunctionRef<absl::Status(size_t index)>;

  // Whether a series of so many steps on this device could gain.
  static bool Suits(const Device& device, size_t steps);

  explicit Crew(Stream& stream)
      : Stream(stream.device(), nullptr), stream_(stream) {}

  // Does the steps in order on this thread, until one fails. The pool is not
  // entered before one of them has launched several tasks.
  absl::Status Run(size_t steps, Step step);

  absl::Status Launch(const Kernel& kernel, Geometry geometry,
                      absl::Span<const std::byte> args) override;

  absl::Status Copy(void* to, const void* from, size_t bytes) override {
    return stream_.Copy(to, from, bytes);
  }
  absl::Status Fill(void* to, uint8_t byte, size_t bytes) override {
    return stream_.Fill(to, byte, bytes);
  }
  absl::Status Record(Event& event) override { return stream_.Record(event); }
  absl::Status Wait(Event& event) override { return stream_.Wait(event); }
  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> timeout) override {
    return stream_.Synchronize(timeout);
  }

 private:
  class Shift;

  // Enters the pool, and does steps from `next` on for as long as that lasts.
  absl::Status WorkShift(size_t& next, size_t steps, Step step);

  Stream& stream_;
  Shift* shift_ = nullptr;
  bool has_divided_ = false;  // Whether a launch has had several tasks.
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_CREW_H_
