// The worker that holds NVRTC.

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "jit/workers/rtc.h"
#include "jit/workers/serve.h"

namespace sj {
namespace {

constexpr const char* kArchitectureOption = "--gpu-architecture=";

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
    const std::string name = ValueOf(request, kArchitectureOption);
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
    if (!refused) return reply;

    // The driver of a GPU that is newer than NVRTC can compile PTX for it.
    int wanted = 0;
    const char* const end = name.data() + name.size();
    const bool is_plain =
        std::from_chars(name.data() + name.find('_') + 1, end, wanted).ptr ==
        end;
    int nearest = 0;
    std::vector<std::string> known;
    for (const int number : Architectures()) {
      if (number < wanted) nearest = std::max(nearest, number);
      known.push_back("sm_" + std::to_string(number));
    }
    if (!is_plain || nearest == 0) return UnknownArchitecture(name, known);
    std::ranges::replace(
        request.options, kArchitectureOption + name,
        kArchitectureOption + ("compute_" + std::to_string(nearest)));
    return compiler.Compile(request, "GetPTX");
  }

 private:
  std::vector<int> Architectures() const {
    int count = 0;
    library_.Call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> numbers(count);
    library_.Call("nvrtcGetSupportedArchs", numbers.data());
    return numbers;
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
