// What NVRTC and hiprtc have in common: one API under two prefixes. It is
// declared here, so that the workers build with no toolkit.

#ifndef SHAPEJIT_JIT_WORKERS_RTC_H_
#define SHAPEJIT_JIT_WORKERS_RTC_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "jit/workers/protocol.h"

namespace sj {

// A library that stays loaded. If it or a function is missing, the process ends
// with a message, which the host puts in its error.
class Library {
 public:
  explicit Library(const std::string& path);

  // Every function of these libraries returns a status, with 0 for success.
  template <typename... Args>
  int Call(const std::string& function, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(Find(function))(args...);
  }

 private:
  void* Find(const std::string& function) const;

  void* handle_;
};

class RtcCompiler {
 public:
  // `prefix` is "nvrtc" or "hiprtc".
  RtcCompiler(Library library, std::string prefix)
      : library_(library), prefix_(std::move(prefix)) {}

  // `output` names the call that fetches the binary, as in "GetCUBIN".
  CompileReply Compile(const CompileRequest& request,
                       const std::string& output) const;

 private:
  std::string Fetch(void* program, const std::string& output) const;

  Library library_;
  std::string prefix_;
};

// What follows `option`, such as "--offload-arch=", in the request.
std::string ValueOf(const CompileRequest& request, const std::string& option);

CompileReply UnknownArchitecture(const std::string& name,
                                 const std::vector<std::string>& known);

// A vendor's worker is started with Toolchain::worker_arguments.
struct RtcArguments {
  // Ends the process if there are too few.
  static RtcArguments Parse(std::span<char*> argv);

  std::string identity;
  std::vector<std::string> libraries;  // Not empty.
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKERS_RTC_H_
