// The worker that holds clang. It sees the files of a request and no others.

#include <memory>
#include <string>
#include <vector>

#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Tooling/Tooling.h"
#include "jit/workers/serve.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace sj {
namespace {

class EmitToMemory : public clang::EmitObjAction {
 public:
  explicit EmitToMemory(llvm::SmallVectorImpl<char>& object)
      : object_(object) {}

 protected:
  bool BeginInvocation(clang::CompilerInstance& compiler) override {
    compiler.setOutputStream(
        std::make_unique<llvm::raw_svector_ostream>(object_));
    return true;
  }

 private:
  llvm::SmallVectorImpl<char>& object_;
};

CompileReply Compile(const CompileRequest& request) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& path, const std::string& text) {
    files->addFile("/" + path, 0, llvm::MemoryBuffer::getMemBuffer(text));
  };
  add("kernel.cc", request.source);
  for (const auto& [path, text] : request.headers) add(path, text);
  auto manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(
      clang::FileSystemOptions(), files);

  std::vector<std::string> command = {"clang++", "-c", "-I/", "/kernel.cc"};
  command.insert(command.end(), request.options.begin(), request.options.end());

  CompileReply reply = {.identity = "clang " LLVM_VERSION_STRING};
  llvm::raw_string_ostream log(reply.log);
#if LLVM_VERSION_MAJOR >= 21
  clang::DiagnosticOptions format;
  format.ShowPresumedLoc = true;  // Follows the #line before a user's source.
  clang::TextDiagnosticPrinter printer(log, format);
#else
  const auto format = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  format->ShowPresumedLoc = true;
  clang::TextDiagnosticPrinter printer(log, format.get());
#endif
  llvm::SmallString<0> object;
  clang::tooling::ToolInvocation invocation(
      command, std::make_unique<EmitToMemory>(object), manager.get());
  invocation.setDiagnosticConsumer(&printer);
  if (invocation.run() && printer.getNumErrors() == 0) {
    reply.binary = object.str();
  }
  return reply;
}

}  // namespace
}  // namespace sj

int main() {
  sj::CloseInheritedFiles();
  sj::ResetEnvironment();
#ifdef SHAPEJIT_STANDALONE
  // The others would be most of the wheel.
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
#else
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
#endif
  sj::Serve(sj::Compile);
}
