// The worker that holds hiprtc, and the comgr library that does its work.

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "jit/workers/rtc.h"
#include "jit/workers/serve.h"

namespace sj {
namespace {

std::vector<std::string> Architectures(const Library& comgr) {
  size_t count = 0;
  comgr.Call("amd_comgr_get_isa_count", &count);
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    const char* isa = "";  // As in "amdgcn-amd-amdhsa--gfx90a".
    comgr.Call("amd_comgr_get_isa_name", i, &isa);
    const std::string name = isa;
    names.push_back(name.substr(std::min(name.find("gfx"), name.size())));
  }
  return names;
}

class Hiprtc {
 public:
  // `paths` is hiprtc's, then comgr's.
  explicit Hiprtc(const std::vector<std::string>& paths)
      : architectures_(Architectures(Library(paths.back()))),
        compiler_(Library(paths.front()), "hiprtc") {}

  CompileReply Compile(const CompileRequest& request) const {
    // Checked first, because some releases crash on a name that they lack.
    const std::string name = ValueOf(request, "--offload-arch=");
    if (std::ranges::count(architectures_, name) == 0) {
      return UnknownArchitecture(name, architectures_);
    }
    return compiler_.Compile(request, "GetCode");
  }

 private:
  std::vector<std::string> architectures_;
  RtcCompiler compiler_;
};

}  // namespace
}  // namespace sj

int main(int argc, char** argv) {
  sj::CloseInheritedFiles();
  const auto arguments = sj::RtcArguments::Parse({argv, argv + argc});
  sj::ResetEnvironment();
  // Newer releases would keep a second cache in the user's home folder.
  setenv("AMD_COMGR_CACHE", "0", /*replace=*/1);
  const sj::Hiprtc hiprtc(arguments.libraries);
  sj::Serve([&](const sj::CompileRequest& request) {
    sj::CompileReply reply = hiprtc.Compile(request);
    reply.identity = arguments.identity;
    return reply;
  });
}
