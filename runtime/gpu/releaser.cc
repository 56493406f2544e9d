#include "runtime/gpu/releaser.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace sj {

Releaser::Source::Source(Releaser& releaser, void* stream)
    : releaser_(releaser), stream_(stream) {
  const std::lock_guard lock(releaser.mutex_);
  releaser.sources_.insert(this);
}

void Releaser::Source::End() {
  if (!releaser_.access_.IsUsable()) return;
  const std::lock_guard lock(releaser_.mutex_);
  if (releaser_.sources_.erase(this) == 0) return;
  const auto follow = [this](GpuDriver& driver) {
    releaser_.Follow(driver, *this);
    return absl::OkStatus();
  };
  releaser_.access_.Perform(follow).IgnoreError();
}

void Releaser::AfterQueuedWork(Release release) {
  const auto wait_and_release = [&](GpuDriver& driver) {
    const std::lock_guard releasing(releasing_);
    if (release) due_.push_back(std::move(release));
    std::unique_lock lock(mutex_);
    for (Source* source : sources_) {
      if (!Follow(driver, *source)) return absl::OkStatus();
    }
    void* const follower = follower_;
    lock.unlock();
    if (follower != nullptr) SJ_RETURN_IF_ERROR(driver.Synchronize(follower));
    for (const Release& each : std::exchange(due_, {})) each(driver);
    return absl::OkStatus();
  };
  // Where the driver cannot be called, the end of the process releases all.
  access_.Perform(wait_and_release).IgnoreError();
}

void Releaser::Close() {
  AfterQueuedWork(nullptr);
  if (follower_ == nullptr) return;
  access_.Release(&GpuDriver::DestroyStream, std::exchange(follower_, nullptr));
}

bool Releaser::Follow(GpuDriver& driver, Source& source) {
  const uint64_t queued = source.queued_;
  if (source.settled_ == queued) return true;
  void* event = nullptr;
  if (driver.IsCapturing(source.stream_) ||
      (follower_ == nullptr && !driver.CreateStream(follower_).ok()) ||
      !driver.CreateEvent(event).ok()) {
    return false;
  }
  const absl::Cleanup destroy = [&] { driver.DestroyEvent(event); };
  // A stream that takes no event is gone or has failed, and must not hold up
  // every release from now on.
  const bool is_recorded = driver.Record(source.stream_, event).ok();
  // Another thread may have begun a capture meanwhile.
  if (is_recorded && (driver.IsCapturing(source.stream_) ||
                      !driver.Wait(follower_, event).ok())) {
    return false;
  }
  source.Settle(queued);
  return true;
}

}  // namespace sj
