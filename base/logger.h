#ifndef SHAPEJIT_BASE_LOGGER_H_
#define SHAPEJIT_BASE_LOGGER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sj {

enum class LogLevel : uint8_t { kOff, kWarning, kInfo, kDebug };

// Hands lines up to a level to a sink, on the thread that writes them. A
// default Logger is silent.
class Logger {
 public:
  using Sink = std::function<void(LogLevel, const std::string&)>;

  Logger() = default;
  Logger(LogLevel level, Sink sink) : level_(level), sink_(std::move(sink)) {}

  bool Takes(LogLevel level) const { return level <= level_; }

  template <typename... Pieces>
  void Write(LogLevel level, const Pieces&... pieces) const {
    if (Takes(level)) sink_(level, absl::StrCat(pieces...));
  }

 private:
  LogLevel level_ = LogLevel::kOff;
  Sink sink_;
};

}  // namespace sj

#endif  // SHAPEJIT_BASE_LOGGER_H_
