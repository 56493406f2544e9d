// Running parts of a test on other threads and in other processes.

#ifndef SHAPEJIT_TESTS_SUPPORT_CONCURRENCY_H_
#define SHAPEJIT_TESTS_SUPPORT_CONCURRENCY_H_

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <functional>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace sj {

// Only turns a hang into a failure. No test that passes waits this long.
inline constexpr std::chrono::seconds kPatience(120);

inline void ReportExceptions(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& exception) {
    ADD_FAILURE() << exception.what();
  }
}

// Calls body(0) to body(count - 1), each on its own thread, starting together.
inline void OnThreads(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) {
    threads[i] = std::jthread([&, i] {
      start.arrive_and_wait();
      ReportExceptions([&] { body(i); });
    });
  }
}

// Runs `body` in a fork, which exits with 0 if the test has not failed.
inline pid_t StartChild(const std::function<void()>& body) {
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child > 0) return child;
  alarm(kPatience.count());
  ReportExceptions(body);
  (void)std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

// As a shell reports it: 128 plus the signal, if one ended the child.
inline int ExitStatusOf(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

inline void InChild(const std::function<void()>& body) {
  EXPECT_EQ(ExitStatusOf(StartChild(body)), 0);
}

inline bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SUPPORT_CONCURRENCY_H_
