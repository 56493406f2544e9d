#ifndef SHAPEJIT_TESTS_SUPPORT_COMPILE_H_
#define SHAPEJIT_TESTS_SUPPORT_COMPILE_H_

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "jit/worker_pool.h"

namespace sj {

// What the worker that `command` starts makes of `request`.
inline absl::StatusOr<CompileReply> CompileOn(
    WorkerPool& workers, std::vector<std::string> command,
    CompileRequest request, std::chrono::milliseconds timeout) {
  absl::StatusOr<CompileReply> reply;
  std::optional<Compilation> only =
      Compilation{std::move(command), std::move(request),
                  [&](absl::StatusOr<CompileReply> given, double /*seconds*/) {
                    reply = std::move(given);
                  }};
  workers.CompileAll([&] { return std::exchange(only, std::nullopt); },
                     timeout);
  return reply;
}

}  // namespace sj

#endif  // SHAPEJIT_TESTS_SUPPORT_COMPILE_H_
