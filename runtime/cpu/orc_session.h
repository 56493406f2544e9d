#ifndef SHAPEJIT_RUNTIME_CPU_ORC_SESSION_H_
#define SHAPEJIT_RUNTIME_CPU_ORC_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace llvm::orc {
class ExecutionSession;
class JITDylib;
class ObjectLinkingLayer;
}  // namespace llvm::orc

namespace sj {

// What the object uses, and neither it nor an OrcSession defines. Nothing if it
// is malformed, which linking reports.
std::vector<std::string> UnavailableSymbols(absl::string_view object);

// All use of LLVM's linker. Not thread-safe.
//
// Like LLVM, this is built without exceptions. A bad_alloc passes through it
// and leaves locks held and tables torn, so after one the object must be
// leaked: neither used nor destroyed. What it has linked goes on working.
class OrcSession {
 public:
  using Library = llvm::orc::JITDylib;

  OrcSession();
  OrcSession(const OrcSession&) = delete;
  OrcSession& operator=(const OrcSession&) = delete;
  ~OrcSession() noexcept(false);

  // Sets an address for each name. If it returns null, it adds why to `error`.
  Library* Link(absl::string_view object, absl::Span<const std::string> names,
                absl::Span<void*> addresses, std::string& error);
  void Unlink(Library& library);

 private:
  std::unique_ptr<llvm::orc::ExecutionSession> session_;
  std::unique_ptr<llvm::orc::ObjectLinkingLayer> layer_;
  std::string reported_;
  uint64_t libraries_made_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_ORC_SESSION_H_
