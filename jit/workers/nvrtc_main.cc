// The worker that holds NVRTC.

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "jit/workers/rtc.h"
#include "jit/workers/serve.h"

namespace sj {
namespace {

class Nvrtc {
 public:
  explicit Nvrtc(const std::filesystem::path& path) : library_(path) {
    library_.Call("nvrtcVersion", &major_, &minor_);
    // NVRTC asks the loader for this by name, which fails if the toolkit is off
    // the loader's path. If it is not here either, NVRTC's log says so.
    const std::string builtins = "libnvrtc-builtins.so." +
                                 std::to_string(major_) + "." +
                                 std::to_string(minor_);
    dlopen((path.parent_path() / builtins).c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  CompileReply Compile(CompileRequest request) const {
    // From 12.9 on, NVRTC would load the driver to use its cache.
    if (std::pair(major_, minor_) >= std::pair(12, 9)) {
      request.options.emplace_back("--no-cache");
    }
    const std::string name = ValueOf(request, "--gpu-architecture=");
    const RtcCompiler compiler(library_, "nvrtc");
    // A virtual architecture has no machine code.
    if (name.starts_with("compute_")) {
      return compiler.Compile(request, "GetPTX");
    }
    CompileReply reply = compiler.Compile(request, "GetCUBIN");
    // Only NVRTC knows which suffixes, as in sm_90a, go with which number.
    const bool refused =
        reply.binary.empty() &&
        reply.log.find("--gpu-architecture") != std::string::npos;
    return refused ? UnknownArchitecture(name, Architectures()) : reply;
  }

 private:
  std::vector<std::string> Architectures() const {
    int count = 0;
    library_.Call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> numbers(count);
    library_.Call("nvrtcGetSupportedArchs", numbers.data());
    std::vector<std::string> names(count);
    std::ranges::transform(numbers, names.begin(), [](int number) {
      return "sm_" + std::to_string(number);
    });
    return names;
  }

  Library library_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace
}  // namespace sj

int main(int argc, char** argv) {
  sj::CloseInheritedFiles();
  const auto arguments = sj::RtcArguments::Parse({argv, argv + argc});
  sj::ResetEnvironment();
  const sj::Nvrtc nvrtc(arguments.libraries[0]);
  sj::Serve([&](const sj::CompileRequest& request) {
    sj::CompileReply reply = nvrtc.Compile(request);
    reply.identity = arguments.identity;
    return reply;
  });
}
