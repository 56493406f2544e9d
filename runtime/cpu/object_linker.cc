#include "runtime/cpu/object_linker.h"

#include <cmath>
#include <cstring>
#include <mutex>
#include <new>
#include <tuple>
#include <utility>
#include <vector>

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

}  // namespace

// ORC's state, which is started by the first link.
class ObjectLinker::Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (session_ == nullptr) return;
    TryOrAbandon([this] { llvm::consumeError(session_->endSession()); });
  }

  absl::StatusOr<std::unique_ptr<Module>> Link(
      absl::string_view object, absl::Span<const std::string> names) {
    const std::lock_guard lock(mutex_);
    absl::StatusOr<std::unique_ptr<Module>> module;
    if (TryOrAbandon([&] { module = LinkLocked(object, names); }))
      return module;
    return Error(kMemoryError, "out of memory");
  }

 private:
  // LLVM is built without exceptions, so one that passes through it leaves its
  // locks held and its tables torn. It is then never entered again: its kernels
  // stay loaded for good, and the next link starts afresh.
  template <typename Body>
  bool TryOrAbandon(Body body) {
    try {
      body();
      return true;
    } catch (const std::bad_alloc&) {
      std::ignore = layer_.release();
      std::ignore = session_.release();
      ++abandoned_;
      return false;
    }
  }

  absl::StatusOr<std::unique_ptr<Module>> LinkLocked(
      absl::string_view object, absl::Span<const std::string> names) {
    if (session_ == nullptr) {
      if (llvm::Error error = Start()) return ToStatus(std::move(error));
    }
    orc::JITDylib& library =
        session_->createBareJITDylib(std::to_string(libraries_made_++));
    llvm::Expected<std::vector<void*>> handles = Fill(library, object, names);
    if (!handles) {
      llvm::consumeError(session_->removeJITDylib(library));
      return ToStatus(handles.takeError());
    }
    return std::make_unique<LinkedModule>(*this, library, names, *handles);
  }

  class LinkedModule final : public Module {
   public:
    LinkedModule(Session& owner, orc::JITDylib& library,
                 absl::Span<const std::string> names,
                 absl::Span<void* const> handles)
        : Module(names, handles), owner_(owner), library_(library) {}

    ~LinkedModule() override {
      // After a fork the code still runs, but the session is the parent's.
      if (generation_ != ForkGeneration()) return;
      const std::lock_guard lock(owner_.mutex_);
      if (abandoned_ != owner_.abandoned_) return;
      owner_.TryOrAbandon([this] {
        llvm::consumeError(owner_.session_->removeJITDylib(library_));
      });
    }

   private:
    Session& owner_;
    orc::JITDylib& library_;
    uint64_t generation_ = ForkGeneration();
    uint64_t abandoned_ = owner_.abandoned_;
  };

  llvm::Error Start() {
    // By default it prints and aborts. This copy of LLVM is ours alone.
    static constinit std::once_flag once;
    std::call_once(once, [] {
      llvm::install_bad_alloc_error_handler(
          [](void*, const char*, bool) { throw std::bad_alloc(); });
    });
    auto process = orc::SelfExecutorProcessControl::Create();
    if (!process) return process.takeError();
    session_ = std::make_unique<orc::ExecutionSession>(std::move(*process));
    // The default reporter prints.
    session_->setErrorReporter([this](llvm::Error error) {
      absl::StrAppend(&reported_, llvm::toString(std::move(error)), "; ");
    });
    layer_ = std::make_unique<orc::ObjectLinkingLayer>(*session_);
    return llvm::Error::success();
  }

  llvm::Expected<std::vector<void*>> Fill(orc::JITDylib& library,
                                          absl::string_view object,
                                          absl::Span<const std::string> names) {
    if (llvm::Error error =
            library.define(orc::absoluteSymbols(OutsideSymbols(*session_)))) {
      return error;
    }
    if (llvm::Error error =
            layer_->add(library, llvm::MemoryBuffer::getMemBufferCopy(
                                     {object.data(), object.size()}))) {
      return error;
    }
    std::vector<void*> handles;
    for (const std::string& name : names) {
      auto symbol = session_->lookup({&library}, name);
      if (!symbol) return symbol.takeError();
      handles.push_back(symbol->getAddress().toPtr<void*>());
    }
    return handles;
  }

  absl::Status ToStatus(llvm::Error error) {
    return Error(kDeviceError,
                 "cannot link a kernel: ", std::exchange(reported_, {}),
                 llvm::toString(std::move(error)));
  }

  std::mutex mutex_;
  std::unique_ptr<orc::ExecutionSession> session_;
  std::unique_ptr<orc::ObjectLinkingLayer> layer_;
  std::string reported_;
  uint64_t libraries_made_ = 0;
  uint64_t abandoned_ = 0;
};

ObjectLinker::ObjectLinker() = default;
ObjectLinker::~ObjectLinker() = default;

absl::StatusOr<std::unique_ptr<Module>> ObjectLinker::Link(
    absl::string_view object, absl::Span<const std::string> names) {
  return session_.Get().Link(object, names);
}

}  // namespace sj
