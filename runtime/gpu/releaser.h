// Neither vendor promises that freeing memory or unloading a module waits for
// the work that uses it, and to wait for a whole device would spoil the host's
// captures. So a stream of our own follows the work that we have queued, and we
// wait for that. An event would not do: in HIP, to wait for one looks at its
// stream, which by then may be gone or being captured.

#ifndef SHAPEJIT_RUNTIME_GPU_RELEASER_H_
#define SHAPEJIT_RUNTIME_GPU_RELEASER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/gpu/driver_access.h"

namespace sj {

// Thread-safe.
class Releaser {
 public:
  // A stream that we queue work on.
  class Source {
   public:
    // Inside the releaser's DriverAccess.
    Source(Releaser& releaser, void* stream);
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    ~Source() { End(); }

    // After this, the driver's stream is not used.
    void End();

    // Call after queuing anything.
    void NoteWork() { ++queued_; }
    uint64_t queued() const { return queued_; }
    // So much of the work needs no more following.
    void Settle(uint64_t queued) { settled_ = queued; }

   private:
    friend class Releaser;

    Releaser& releaser_;
    void* const stream_;
    std::atomic<uint64_t> queued_ = 0;
    std::atomic<uint64_t> settled_ = 0;
  };

  using Release = std::function<void(GpuDriver&)>;

  explicit Releaser(DriverAccess access) : access_(access) {}

  // Waits for all that has been queued, and then calls `release`, if there is
  // one. A stream cannot be waited for during its capture, so then that is left
  // to the next call.
  void AfterQueuedWork(Release release);

  // Waits for all work once no source is left. Later releases come at once.
  void Close();

 private:
  // Makes the follower wait for the source's work, and says whether it could.
  // With the mutex.
  bool Follow(GpuDriver& driver, Source& source);

  const DriverAccess access_;
  // Held through a wait. Both mutexes are taken only where the driver is
  // usable, and so never in a forked child.
  std::mutex releasing_;
  std::vector<Release> due_;

  std::mutex mutex_;
  std::set<Source*> sources_;
  void* follower_ = nullptr;  // Made at its first use.
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_RELEASER_H_
