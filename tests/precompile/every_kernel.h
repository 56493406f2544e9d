#ifndef SHAPEJIT_TESTS_PRECOMPILE_EVERY_KERNEL_H_
#define SHAPEJIT_TESTS_PRECOMPILE_EVERY_KERNEL_H_

#include <functional>
#include <future>
#include <map>
#include <regex>
#include <string>

#include "jit/embedded_templates.h"
#include "session/precompile.h"
#include "tests/precompile/support.h"

namespace sj {

// The entries of all the manifests in kernels/.
inline Manifest EveryEntry() {
  Manifest all;
  for (const auto& file : fs::directory_iterator(SJ_EVERY_KERNEL)) {
    Manifest manifest = Must(Manifest::Parse(ReadFile(file.path())));
    for (Manifest::Entry& entry : manifest.entries) {
      entry.place = file.path().filename().string() + ": " + entry.place;
      Must(Annotate(entry.place, entry.program.status()));
      all.entries.push_back(std::move(entry));
    }
  }
  return all;
}

// The distinct kernels that the manifests in kernels/ ask for, by their stubs.
inline std::map<std::string, KernelSpec> EveryKernel(
    const Target& target, const Manifest& manifest = EveryEntry()) {
  std::map<std::string, KernelSpec> specs;
  for (const auto& [place, program, coverage] : manifest.entries) {
    const auto kernels = Must(KernelsFor(*program, coverage, target));
    for (const NeededKernel& kernel : kernels) {
      specs.emplace(kernel.spec.Stub(), kernel.spec);
    }
  }
  return specs;
}

// Compiles side by side every kernel whose stub has the regular expression
// `pattern` in it. The keys are the stubs.
inline std::map<std::string, CompileReply> CompileEveryKernel(
    const Target& target, const Toolchain& toolchain,
    const char* pattern = "") {
  CompileRequest request;
  for (const Template& header : EmbeddedTemplates()) {
    request.headers.push_back(
        {absl::StrCat("templates/", header.path), std::string(header.text)});
  }
  WorkerPool workers;
  std::map<std::string, std::future<CompileReply>> pending;
  for (const auto& [stub, spec] : EveryKernel(target)) {
    if (!std::regex_search(stub, std::regex(pattern))) continue;
    request.source = stub;
    pending[stub] = std::async(std::launch::async, AskWorker, std::ref(workers),
                               toolchain, request);
  }
  std::map<std::string, CompileReply> replies;
  for (auto& [stub, reply] : pending) replies[stub] = reply.get();
  return replies;
}

}  // namespace sj

#endif  // SHAPEJIT_TESTS_PRECOMPILE_EVERY_KERNEL_H_
