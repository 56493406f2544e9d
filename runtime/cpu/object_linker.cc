#include "runtime/cpu/object_linker.h"

#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

#include "absl/strings/str_join.h"
#include "llvm/Support/ErrorHandling.h"
#include "runtime/cpu/orc_session.h"

namespace sj {
namespace {

// By default LLVM prints and aborts. This copy of it is ours alone.
void MakeLlvmThrowBadAlloc() {
  static constinit std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler(
        [](void*, const char*, bool) { throw std::bad_alloc(); });
  });
}

}  // namespace

// Shares an OrcSession between threads, and replaces one that runs out of
// memory. The kernels of that one then stay loaded for good.
class ObjectLinker::Session {
 public:
  Session() { MakeLlvmThrowBadAlloc(); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    TryOrAbandon([this] { delete orc_; });
  }

  absl::StatusOr<std::unique_ptr<Module>> Link(
      absl::string_view object, absl::Span<const std::string> names) {
    std::vector<void*> handles(names.size());
    std::string error;
    OrcSession::Library* library = nullptr;
    const std::lock_guard lock(mutex_);
    const bool had_memory = TryOrAbandon([&] {
      if (orc_ == nullptr) orc_ = new OrcSession();
      library = orc_->Link(object, names, absl::MakeSpan(handles), error);
    });
    if (!had_memory) return Error(kMemoryError, "out of memory");
    if (library == nullptr) {
      return Error(kDeviceError, "cannot link a kernel: ", error);
    }
    return std::make_unique<LinkedModule>(*this, *library, names, handles);
  }

 private:
  class LinkedModule final : public Module {
   public:
    LinkedModule(Session& owner, OrcSession::Library& library,
                 absl::Span<const std::string> names,
                 absl::Span<void* const> handles)
        : Module(names, handles), owner_(owner), library_(library) {}

    ~LinkedModule() override {
      // After a fork the code still runs, but the session is the parent's.
      if (generation_ != ForkGeneration()) return;
      const std::lock_guard lock(owner_.mutex_);
      if (abandoned_ != owner_.abandoned_) return;
      owner_.TryOrAbandon([this] { owner_.orc_->Unlink(library_); });
    }

   private:
    Session& owner_;
    OrcSession::Library& library_;
    uint64_t generation_ = ForkGeneration();
    uint64_t abandoned_ = owner_.abandoned_;
  };

  template <typename Body>
  bool TryOrAbandon(Body body) {
    try {
      body();
      return true;
    } catch (const std::bad_alloc&) {
      orc_ = nullptr;
      ++abandoned_;
      return false;
    }
  }

  std::mutex mutex_;
  OrcSession* orc_ = nullptr;  // Owned. Its destructor may throw.
  uint64_t abandoned_ = 0;
};

ObjectLinker::ObjectLinker() = default;
ObjectLinker::~ObjectLinker() = default;

absl::Status ObjectLinker::CheckCalls(absl::string_view object) {
  MakeLlvmThrowBadAlloc();
  const std::vector<std::string> names = UnavailableSymbols(object);
  if (names.empty()) return absl::OkStatus();
  return Error(
      kCompileError, "the kernel calls ", absl::StrJoin(names, ", "),
      ", but kernels cannot call the C library or the compiler's runtime");
}

absl::StatusOr<std::unique_ptr<Module>> ObjectLinker::Link(
    absl::string_view object, absl::Span<const std::string> names) {
  return session_.Get().Link(object, names);
}

}  // namespace sj
