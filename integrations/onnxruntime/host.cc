#include "integrations/onnxruntime/host.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

namespace shapejit::ort {
namespace {

// Packing is bound by memory, which a few threads keep busy.
constexpr int kMaxPackingThreads = 4;

// For the time before the first run, in which a plan packs its weights.
void RunOnNewThreads(int threads, int64_t count, void (*task)(void*, int64_t),
                     void* argument) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) task(argument, i);
  };
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, count)) {
      helpers.emplace_back(work);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The threads that there are do all the work.
  }
  work();
}

// ONNX Runtime lends its threads only through the node that is being run. While
// one of these lives, the kernels that its thread launches use them.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(const OrtKernelContext* context)
      : context_(context) {
    Current() = this;
  }
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;
  ~BorrowedThreads() { Current() = nullptr; }

  static void ParallelFor(void* packing_threads, int64_t count,
                          void (*task)(void*, int64_t), void* argument) {
    auto call = [&](size_t i) { task(argument, static_cast<int64_t>(i)); };
    const auto thunk = [](void* function, size_t i) {
      (*static_cast<decltype(call)*>(function))(i);
    };
    BorrowedThreads* const threads = Current();
    if (threads == nullptr) {
      RunOnNewThreads(*static_cast<int*>(packing_threads), count, task,
                      argument);
    } else if (threads->status_.IsOK()) {
      threads->status_ = Ort::Status(Ort::GetApi().KernelContext_ParallelFor(
          threads->context_, thunk, count, 0, &call));
    }
  }

  void ThrowIfFailed() const { Ort::ThrowOnError(status_); }

 private:
  static BorrowedThreads*& Current() {
    thread_local BorrowedThreads* current = nullptr;
    return current;
  }

  const OrtKernelContext* context_;
  Ort::Status status_{nullptr};
};

// Lines below a warning come only if SHAPEJIT_LOG asks, and the session's log
// would hide them by default.
void ForwardLogLine(void* logger, int32_t level, const char* line) {
  if (level != SJ_LOG_WARNING) {
    (void)std::fprintf(stderr, "shapejit: %s\n", line);
    return;
  }
  const Ort::Logger& session = *static_cast<const Ort::Logger*>(logger);
  ORT_CXX_LOG_NOEXCEPT(session, ORT_LOGGING_LEVEL_WARNING,
                       (std::string("shapejit: ") + line).c_str());
}

}  // namespace

Host::Host(int num_threads, Ort::Logger& logger)
    : packing_threads_(
          std::min(num_threads > 0
                       ? num_threads
                       : static_cast<int>(std::thread::hardware_concurrency()),
                   kMaxPackingThreads)),
      device_(Runtime({.num_threads = num_threads,
                       .log = ForwardLogLine,
                       .log_context = &logger,
                       .parallel_for = BorrowedThreads::ParallelFor,
                       .parallel_context = &packing_threads_})) {}

void Host::Run(const OrtKernelContext* context, size_t workspace_bytes,
               const std::function<void(const Tensor& workspace)>& run) {
  Tensor workspace = TakeWorkspace(workspace_bytes);
  BorrowedThreads threads(context);
  run(workspace);
  threads.ThrowIfFailed();
  const std::scoped_lock lock(mutex_);
  idle_workspaces_.push_back(std::move(workspace));
}

Tensor Host::TakeWorkspace(size_t bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_workspaces_.empty()) {
      Tensor idle = std::move(idle_workspaces_.back());
      idle_workspaces_.pop_back();
      // One that is too small is freed before the next is allocated.
      if (idle.bytes() >= bytes) return idle;
    }
  }
  return device_.Allocate(kU8, {static_cast<int64_t>(bytes)});
}

}  // namespace shapejit::ort
