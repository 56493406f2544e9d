#include "jit/workers/rtc.h"

#include <dlfcn.h>

#include "jit/workers/serve.h"

namespace sj {

Library::Library(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) Quit(dlerror());
}

void* Library::Find(const std::string& function) const {
  void* const address = dlsym(handle_, function.c_str());
  if (address == nullptr) Quit(dlerror());
  return address;
}

CompileReply RtcCompiler::Compile(const CompileRequest& request,
                                  const std::string& output) const {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const auto& [path, text] : request.headers) {
    paths.push_back(path.c_str());
    texts.push_back(text.c_str());
  }
  std::vector<const char*> options;
  options.reserve(request.options.size());
  for (const std::string& option : request.options) {
    options.push_back(option.c_str());
  }

  CompileReply reply;
  void* program = nullptr;
  int status = library_.Call(
      prefix_ + "CreateProgram", &program, request.source.c_str(), "kernel.cu",
      static_cast<int>(paths.size()), texts.data(), paths.data());
  if (status == 0) {
    status = library_.Call(prefix_ + "CompileProgram", program,
                           static_cast<int>(options.size()), options.data());
    if (status == 0) reply.binary = Fetch(program, output);
    reply.log = Fetch(program, "GetProgramLog");
    std::erase(reply.log, '\0');
    library_.Call(prefix_ + "DestroyProgram", &program);
  }
  if (status != 0 && reply.log.empty()) {
    reply.log = "it failed with status " + std::to_string(status);
  }
  return reply;
}

std::string RtcCompiler::Fetch(void* program, const std::string& output) const {
  size_t size = 0;
  if (library_.Call(prefix_ + output + "Size", program, &size) != 0) return "";
  std::string bytes(size, '\0');
  if (library_.Call(prefix_ + output, program, bytes.data()) != 0) return "";
  return bytes;
}

std::string ValueOf(const CompileRequest& request, const std::string& option) {
  for (const std::string& word : request.options) {
    if (word.starts_with(option)) return word.substr(option.size());
  }
  return "";
}

CompileReply UnknownArchitecture(const std::string& name,
                                 const std::vector<std::string>& known) {
  std::string log = "unknown architecture " + name + "; this compiler knows";
  for (const std::string& other : known) log += " " + other;
  return {.log = log};
}

RtcArguments RtcArguments::Parse(std::span<char*> argv) {
  if (argv.size() < 3) Quit(kNotForUsers);
  return {argv[1], {argv.begin() + 2, argv.end()}};
}

}  // namespace sj
