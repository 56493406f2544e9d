// Where a session's partitions report.

#ifndef SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SESSION_LOG_H_
#define SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SESSION_LOG_H_

#include <atomic>
#include <string>

#include "onnxruntime_cxx_api.h"

namespace shapejit::ort {

class SessionLog {
 public:
  explicit SessionLog(const OrtLogger* logger) : logger_(logger) {}

  Ort::Logger& logger() { return logger_; }
  bool Takes(OrtLoggingLevel level) const {
    return logger_.GetLoggingSeverityLevel() <= level;
  }

  // The message follows the word "shapejit".
  void Write(OrtLoggingLevel level, const std::string& message) const {
    ORT_CXX_LOG_NOEXCEPT(logger_, level, ("shapejit " + message).c_str());
  }
  // The first of these is a warning, and the others are only information.
  void WarnOnce(const std::string& message) {
    Write(has_warned_.exchange(true) ? ORT_LOGGING_LEVEL_INFO
                                     : ORT_LOGGING_LEVEL_WARNING,
          message);
  }

 private:
  Ort::Logger logger_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace shapejit::ort

#endif  // SHAPEJIT_INTEGRATIONS_ONNXRUNTIME_SESSION_LOG_H_
