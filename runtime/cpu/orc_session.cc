#include "runtime/cpu/orc_session.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "llvm/ADT/StringMap.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ExecutorProcessControl.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MemoryBuffer.h"
#if LLVM_VERSION_MAJOR >= 20
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#endif
#if LLVM_VERSION_MAJOR >= 21
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#endif
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/patch.h"
#include "templates/cpu/tiles.h"

namespace sj {
namespace {

namespace orc = llvm::orc;

// The calls that the optimiser makes up, and those that stand in for
// instructions on older processors.
llvm::StringMap<orc::ExecutorAddr> OutsideFunctions() {
  const auto at = [](auto* function) {
    return orc::ExecutorAddr::fromPtr(function);
  };
  return {{"sj_copy_matrix", at(&kernel::sj_copy_matrix)},
          {"sj_copy_patch", at(&kernel::sj_copy_patch)},
          {"sj_copy_tiles", at(&kernel::sj_copy_tiles)},
          {"sj_find_patch", at(&kernel::sj_find_patch)},
          {"sj_patch_repeats", at(&kernel::sj_patch_repeats)},
          {"sj_visit_tiles", at(&kernel::sj_visit_tiles)},
          {"memcpy", at(&memcpy)},
          {"memmove", at(&memmove)},
          {"memset", at(&memset)},
          {"fmaf", at(&fmaf)},
          {"truncf", at(&truncf)},
          {"fma", at(static_cast<double (*)(double, double, double)>(&fma))},
          {"trunc", at(static_cast<double (*)(double)>(&trunc))}};
}

orc::SymbolMap OutsideSymbols(orc::ExecutionSession& session) {
  orc::SymbolMap symbols;
  for (const auto& function : OutsideFunctions()) {
    symbols[session.intern(function.getKey())] = {
        function.getValue(), llvm::JITSymbolFlags::Exported};
  }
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

std::vector<std::string> UnavailableSymbols(absl::string_view object) {
  const auto file =
      llvm::expectedToOptional(llvm::object::ObjectFile::createELFObjectFile(
          {{object.data(), object.size()}, "kernel"}));
  if (!file) return {};
  const auto available = OutsideFunctions();
  std::vector<std::string> names;
  for (const llvm::object::SymbolRef& symbol : (*file)->symbols()) {
    const auto flags = llvm::expectedToOptional(symbol.getFlags());
    const auto name = llvm::expectedToOptional(symbol.getName());
    // The linker defines the table.
    if (flags && (*flags & llvm::object::SymbolRef::SF_Undefined) != 0 &&
        name && !available.contains(*name) &&
        *name != "_GLOBAL_OFFSET_TABLE_") {
      names.push_back(name->str());
    }
  }
  return names;
}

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
