#include "runtime/cpu/orc_session.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "llvm/Config/llvm-config.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ExecutorProcessControl.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MemoryBuffer.h"
#if LLVM_VERSION_MAJOR >= 20
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#endif
#if LLVM_VERSION_MAJOR >= 21
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#endif

namespace sj {
namespace {

namespace orc = llvm::orc;

// The calls that the optimiser makes up, and those that stand in for
// instructions on older processors.
orc::SymbolMap OutsideSymbols(orc::ExecutionSession& session) {
  orc::SymbolMap symbols;
  const auto add = [&](llvm::StringRef name, auto* function) {
    symbols[session.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                     llvm::JITSymbolFlags::Exported};
  };
  add("memcpy", &memcpy);
  add("memmove", &memmove);
  add("memset", &memset);
  add("fmaf", &fmaf);
  add("truncf", &truncf);
  add("fma", static_cast<double (*)(double, double, double)>(&fma));
  add("trunc", static_cast<double (*)(double)>(&trunc));
  return symbols;
}

llvm::Error Fill(orc::JITDylib& library, orc::ObjectLinkingLayer& layer,
                 absl::string_view object, absl::Span<const std::string> names,
                 absl::Span<void*> addresses) {
  orc::ExecutionSession& session = layer.getExecutionSession();
  if (llvm::Error error =
          library.define(orc::absoluteSymbols(OutsideSymbols(session)))) {
    return error;
  }
  auto copy =
      llvm::MemoryBuffer::getMemBufferCopy({object.data(), object.size()});
  if (copy == nullptr) llvm::report_bad_alloc_error("an object file");
  if (llvm::Error error = layer.add(library, std::move(copy))) return error;
  for (size_t i = 0; i < names.size(); ++i) {
    auto symbol = session.lookup({&library}, names[i]);
    if (!symbol) return symbol.takeError();
    addresses[i] = symbol->getAddress().toPtr<void*>();
  }
  return llvm::Error::success();
}

}  // namespace

OrcSession::OrcSession() = default;

OrcSession::~OrcSession() noexcept(false) {
  if (session_ != nullptr) llvm::consumeError(session_->endSession());
}

OrcSession::Library* OrcSession::Link(absl::string_view object,
                                      absl::Span<const std::string> names,
                                      absl::Span<void*> addresses,
                                      std::string& error) {
  if (session_ == nullptr) {
    auto process = orc::SelfExecutorProcessControl::Create();
    if (!process) {
      error += llvm::toString(process.takeError());
      return nullptr;
    }
    session_ = std::make_unique<orc::ExecutionSession>(std::move(*process));
    // The default reporter prints.
    session_->setErrorReporter([this](llvm::Error report) {
      reported_ += llvm::toString(std::move(report)) + "; ";
    });
    layer_ = std::make_unique<orc::ObjectLinkingLayer>(*session_);
  }
  Library& library =
      session_->createBareJITDylib(std::to_string(libraries_made_++));
  llvm::Error failure = Fill(library, *layer_, object, names, addresses);
  if (!failure) return &library;
  Unlink(library);
  error += std::exchange(reported_, {}) + llvm::toString(std::move(failure));
  return nullptr;
}

void OrcSession::Unlink(Library& library) {
  llvm::consumeError(session_->removeJITDylib(library));
}

}  // namespace sj
