// Neither vendor promises that freeing memory or unloading a module waits for
// the work that uses it, and to wait for a whole device would spoil the host's
// captures. So we wait for just our own work, by events.

#ifndef SHAPEJIT_RUNTIME_GPU_RELEASER_H_
#define SHAPEJIT_RUNTIME_GPU_RELEASER_H_

#include <atomic>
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
    void NoteWork() {
      has_unmarked_work_.store(true, std::memory_order_release);
    }

   private:
    friend class Releaser;

    Releaser& releaser_;
    void* const stream_;
    std::atomic<bool> has_unmarked_work_ = false;
  };

  using Release = std::function<void(GpuDriver&)>;

  explicit Releaser(DriverAccess access) : access_(access) {}

  // Waits for all that has been queued, and then calls `release`, if there is
  // one. A stream cannot be waited for during its capture, so then that is left
  // to the next call.
  void AfterQueuedWork(Release release);

 private:
  // Records an event after the source's work, and says whether it could. With
  // the mutex.
  bool Mark(GpuDriver& driver, Source& source);
  void ForgetReachedMarks(GpuDriver& driver);

  const DriverAccess access_;
  // Held through a wait, so that no release overtakes one that took the marks.
  std::mutex releasing_;
  std::vector<Release> due_;

  // Both are taken only inside `access_`, and so never in a forked child.
  std::mutex mutex_;
  std::set<Source*> sources_;
  std::vector<void*> marks_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_RELEASER_H_
