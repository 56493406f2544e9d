#include "runtime/gpu/releaser.h"

#include <utility>

namespace sj {

Releaser::Source::Source(Releaser& releaser, void* stream)
    : releaser_(releaser), stream_(stream) {
  const std::lock_guard lock(releaser.mutex_);
  releaser.sources_.insert(this);
}

void Releaser::Source::End() {
  if (!releaser_.access_.IsUsable()) return;
  const std::lock_guard lock(releaser_.mutex_);
  if (releaser_.sources_.erase(this) == 0 || !has_unmarked_work_) return;
  releaser_.access_
      .Perform([this](GpuDriver& driver) {
        if (releaser_.Mark(driver, *this)) releaser_.ForgetReachedMarks(driver);
        return absl::OkStatus();
      })
      .IgnoreError();
}

void Releaser::AfterQueuedWork(Release release) {
  const auto wait_and_release = [&](GpuDriver& driver) {
    const std::lock_guard releasing(releasing_);
    if (release) due_.push_back(std::move(release));
    std::unique_lock lock(mutex_);
    for (Source* source : sources_) {
      if (!Mark(driver, *source)) return absl::OkStatus();
    }
    const std::vector<void*> marks = std::exchange(marks_, {});
    lock.unlock();
    for (void* event : marks) {
      // A context that has failed runs nothing more.
      driver.Await(event).IgnoreError();
      driver.DestroyEvent(event);
    }
    for (const Release& each : std::exchange(due_, {})) each(driver);
    return absl::OkStatus();
  };
  // Where the driver cannot be called, the end of the process releases all.
  access_.Perform(wait_and_release).IgnoreError();
}

bool Releaser::Mark(GpuDriver& driver, Source& source) {
  if (!source.has_unmarked_work_.exchange(false)) return true;
  void* event = nullptr;
  // Another thread may begin a capture between the first two calls.
  if (!driver.IsCapturing(source.stream_) && driver.CreateEvent(event).ok()) {
    if (driver.Record(source.stream_, event).ok() &&
        !driver.IsCapturing(source.stream_)) {
      marks_.push_back(event);
      return true;
    }
    driver.DestroyEvent(event);
  }
  source.NoteWork();
  return false;
}

void Releaser::ForgetReachedMarks(GpuDriver& driver) {
  std::erase_if(marks_, [&driver](void* event) {
    if (!driver.IsReached(event).value_or(true)) return false;
    driver.DestroyEvent(event);
    return true;
  });
}

}  // namespace sj
