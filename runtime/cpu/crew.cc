#include "runtime/cpu/crew.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <optional>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "runtime/cpu/bell.h"
#include "runtime/cpu/library_kernel.h"
#include "runtime/cpu/quota.h"
#include "runtime/cpu/spin.h"

namespace sj {
namespace {

// With fewer to go, entering the pool once more gains nothing.
constexpr size_t kLeastCrewSteps = 8;

// Beyond a quota, time spent spinning is taken from the work.
bool MaySpin(int threads) {
  static const std::optional<int> quota = CpuQuota();
  return threads <= quota.value_or(threads);
}

}  // namespace

// Tasks that nobody has taken. It has a cache line to itself.
class alignas(kAlignment) OpenTasks {
 public:
  void Offer(kernel::Interval tasks) {
    range_.store(tasks.end << 32 | tasks.begin, std::memory_order_release);
  }

  bool empty() const { return IsEmpty(range_.load(std::memory_order_relaxed)); }

  std::optional<int64_t> Take() {
    int64_t range = range_.load(std::memory_order_relaxed);
    while (!IsEmpty(range)) {
      if (range_.compare_exchange_weak(range, range + 1,
                                       std::memory_order_acquire)) {
        return range & kBegin;
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr int64_t kBegin = 0xffffffff;

  static bool IsEmpty(int64_t range) { return (range & kBegin) == range >> 32; }

  // The end is in the upper half. A grid has fewer than 2^31 blocks.
  std::atomic<int64_t> range_ = 0;
};

// The time for which a crew is in the pool. Each member has a seat, where it
// finds its own stretch of each launch's tasks. When those are done, it takes
// what is left at the others. The leader's seat is 0.
class Crew::Shift {
 public:
  explicit Shift(absl::FunctionRef<void()> lead) : lead_(lead) {}

  // What each task of the pool does.
  static void Attend(Shift* const& shift, kernel::Task /*task*/) {
    if (std::this_thread::get_id() != shift->leader_) return shift->Help();
    if (shift->state_ != State::kGathering) return;
    shift->state_ = State::kWorking;
    shift->lead_();
    shift->state_ = State::kOver;
    shift->posted_.Ring();
  }

  bool has_lost_helper() const {
    return has_lost_helper_.load(std::memory_order_relaxed);
  }

  void Launch(CpuKernel function, const void* args, int64_t tasks) {
    job_ = {function, args, tasks};
    unfinished_.store(tasks, std::memory_order_relaxed);
    const int seats = Seats();
    for (int seat = seats - 1; seat >= 0; --seat) {
      seats_[seat].Offer(kernel::Task{seat, seats}.Share(tasks));
    }
    posted_.Ring();
    Work(0);
    const auto is_done = [this] {
      return unfinished_.load(std::memory_order_acquire) == 0;
    };
    while (!finished_.Await(is_done)) continue;
  }

 private:
  enum class State : uint8_t { kGathering, kWorking, kOver };
  // Any more helpers share them.
  static constexpr int kMostSeats = 32;

  struct Job {
    CpuKernel function;
    const void* args;
    int64_t tasks;
  };

  int Seats() const {
    return std::min(members_.load(std::memory_order_relaxed), kMostSeats);
  }

  void Help() {
    // The pool may keep the leader's task from it, or start that only after
    // this one.
    if (!SpinUntil([this] { return state_ != State::kGathering; })) {
      has_lost_helper_ = true;
      return;
    }
    const int seat = (members_++ - 1) % (kMostSeats - 1) + 1;
    const auto is_needed = [&] {
      return !seats_[seat].empty() || state_ == State::kOver;
    };
    while (state_ != State::kOver) {
      Work(seat);
      // The leader is in a long step of its own, or in a callback, which might
      // itself be waiting for this thread.
      if (!posted_.Await(is_needed) && unfinished_ == 0) {
        has_lost_helper_ = true;
        return;
      }
    }
  }

  // The job cannot end while a task that has been taken is not counted, so only
  // then may it be read.
  void Work(int own_seat) {
    const int seats = Seats();
    int64_t done = 0;
    for (int i = 0; i < seats; ++i) {
      OpenTasks& open = seats_[(own_seat + i) % seats];
      for (; const std::optional<int64_t> task = open.Take(); ++done) {
        job_.function(job_.args, *task, job_.tasks);
      }
    }
    if (done == 0) return;
    if (unfinished_.fetch_sub(done) == done && own_seat != 0) finished_.Ring();
  }

  std::array<OpenTasks, kMostSeats> seats_;
  Bell posted_;
  Bell finished_;
  alignas(kAlignment) Job job_ = {};
  alignas(kAlignment) std::atomic<int64_t> unfinished_ = 0;
  // These seldom change.
  alignas(kAlignment) const absl::FunctionRef<void()> lead_;
  const std::thread::id leader_ = std::this_thread::get_id();
  std::atomic<int> members_ = 1;
  std::atomic<State> state_ = State::kGathering;
  std::atomic<bool> has_lost_helper_ = false;
};

bool Crew::Suits(const Device& device, size_t steps) {
  const DeviceInfo& info = device.info();
  return steps > kLeastCrewSteps && info.concurrency > 1 &&
         !info.target.is_gpu();
}

absl::Status Crew::Run(size_t steps, Step step) {
  size_t next = 0;
  while (next < steps && !has_divided_) SJ_RETURN_IF_ERROR(step(next++));
  while (steps - next >= kLeastCrewSteps &&
         MaySpin(device().info().concurrency)) {
    const size_t first = next;
    SJ_RETURN_IF_ERROR(WorkShift(next, steps, step));
    if (next == first) break;  // The pool gives this thread no task.
  }
  while (next < steps) SJ_RETURN_IF_ERROR(step(next++));
  return absl::OkStatus();
}

absl::Status Crew::WorkShift(size_t& next, size_t steps, Step step) {
  absl::Status status;
  std::exception_ptr exception;  // A pool's task must not throw.
  const auto lead = [&] {
    try {
      do {
        status = step(next++);
      } while (status.ok() && next < steps && !shift_->has_lost_helper());
    } catch (...) {
      exception = std::current_exception();
    }
  };
  Shift shift(lead);
  shift_ = &shift;
  const absl::Cleanup end = [this] { shift_ = nullptr; };
  SJ_RETURN_IF_ERROR(
      RunOnCpu<Shift::Attend>(stream_, device().info().concurrency, shift_));
  if (exception) std::rethrow_exception(exception);
  return status;
}

absl::Status Crew::Launch(const Kernel& kernel, Geometry geometry,
                          absl::Span<const std::byte> args) {
  const auto function = reinterpret_cast<CpuKernel>(kernel.handle);
  if (geometry.blocks == 1) {
    function(args.data(), 0, 1);
  } else if (geometry.blocks > 1 && shift_ != nullptr) {
    shift_->Launch(function, args.data(), geometry.blocks);
  } else if (geometry.blocks > 1) {
    has_divided_ = true;
    return stream_.Launch(kernel, geometry, args);
  }
  return absl::OkStatus();
}

}  // namespace sj
