#include "session/recorder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "graph/manifest/entry_writer.h"
#include "runtime/target.h"
#include "session/precompile.h"
#include "session/waiting_entries.h"

namespace sj {
namespace {

// Returns false if another writer has the file, or has just replaced it. Given
// no entries, it replaces the file all the same, as a trial.
absl::StatusOr<bool> TryToAddToFile(const std::filesystem::path& path,
                                    absl::Span<const std::string> entries,
                                    EntryAdder& adder) {
  const File file(
      open(path.c_str(), O_RDWR | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666));
  struct stat opened = {};
  if (!file.is_open() || fstat(file.descriptor(), &opened) != 0) {
    return SystemError(kFileError, "cannot open it");
  }
  if (!S_ISREG(opened.st_mode)) return Error(kFileError, "it is not a file");
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    return SystemError(kFileError, "cannot lock it");
  }
  // Closing would not be enough if another thread has forked meanwhile.
  const absl::Cleanup unlock = [&] { flock(file.descriptor(), LOCK_UN); };
  struct stat current = {};
  if (stat(path.c_str(), &current) != 0 || current.st_ino != opened.st_ino) {
    return false;
  }

  SJ_ASSIGN_OR_RETURN(const std::string before, ReadManifestText(file));
  absl::StatusOr<std::string> after = adder.Add(before, entries);
  SJ_RETURN_IF_ERROR(Annotate("it is left as it is", after.status()));
  // Those that cannot be added go on waiting, and precompiling reports them.
  WaitingEntries waiting(path);
  waiting.AddTo(*after, adder).IgnoreError();
  if (*after == before && !entries.empty()) {
    waiting.RemoveAdded();
    return true;
  }
  SJ_ASSIGN_OR_RETURN(PendingFile replacement,
                      PendingFile::Create(AT_FDCWD, path, 0600));
  SJ_RETURN_IF_ERROR(replacement.SetMode(opened.st_mode & ACCESSPERMS));
  SJ_RETURN_IF_ERROR(replacement.Write(*after));
  SJ_RETURN_IF_ERROR(replacement.Sync());
  SJ_RETURN_IF_ERROR(replacement.Publish());
  waiting.RemoveAdded();
  return true;
}

absl::Status AddToFile(const std::filesystem::path& path,
                       absl::Span<const std::string> entries, EntryAdder& adder,
                       std::chrono::milliseconds patience) {
  const std::string context = "cannot record to " + path.string();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    const absl::StatusOr<bool> added = TryToAddToFile(path, entries, adder);
    if (!added.ok() || *added) return Annotate(context, added.status());
    if (std::chrono::steady_clock::now() >= deadline) {
      return Error(kTimeoutError, context, ": another process keeps it locked");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// The same for programs that differ only in scalars, sizes or positions which
// change no kernel on any backend. Else a loop over those would fill the
// manifest. Any other difference counts, since a later release that rebuilds
// the bundle may give it a kernel of its own.
Digest DigestOfNeeds(const Program& program, Coverage coverage) {
  std::set<std::string> stubs;
  for (const char* name : {"cpu:generic", "cuda:sm_90", "hip:gfx90a"}) {
    const auto kernels = KernelsFor(program, coverage, *ParseTarget(name));
    if (!kernels.ok()) continue;
    for (const NeededKernel& kernel : *kernels) {
      stubs.insert(
          (coverage.eager ? kernel.spec.General() : kernel.spec).Stub());
    }
  }
  return Digest::Of(
      {OutlineManifestEntry(program, coverage), absl::StrJoin(stubs, "")});
}

}  // namespace

absl::StatusOr<std::filesystem::path> Recorder::Start(const std::string& path) {
  const std::string context = "cannot record to " + path;
  // Absolute, in case the host changes its working directory later.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return Error(kFileError, context, ": ", error.message());
  absl::StatusOr<std::filesystem::path> real = FollowLinks(absolute);
  SJ_RETURN_IF_ERROR(Annotate(context, real.status()));
  EntryAdder adder;
  absl::Status status = AddToFile(*real, {}, adder, /*patience=*/{});
  // Whoever has the lock is recording too.
  if (status.ok() || status.code() == kTimeoutError) return real;
  return status;
}

Recorder::~Recorder() {
  if (path_.empty()) return;
  try {
    State& state = state_.Get();
    if (state.failing) Flush(state).IgnoreError();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Out of memory. The trouble with the file has been reported.
  }
}

absl::Status Recorder::Note(const Program& program, Coverage coverage,
                            const absl::Status& prepared) {
  const bool missed = prepared.code() == kCacheMissError;
  if (!path_.empty() && (prepared.ok() || missed)) Record(program, coverage);
  if (!missed) return prepared;

  // The manifest may have the entry already, and the bundle be at fault.
  constexpr size_t kMaxShownBytes = 4096;
  const std::string entry = WriteManifestEntry(program, coverage);
  if (entry.size() <= kMaxShownBytes) {
    return Error(
        kCacheMissError, prepared.message(),
        "; it needs this manifest entry, precompiled for this device:\n  ",
        entry);
  }
  return Error(kCacheMissError, prepared.message(),
               "; the manifest entry that it needs, of ",
               program.nodes().size(), " nodes, is too long to show, but ",
               path_.empty() ? "SHAPEJIT_RECORD=FILE writes it, even with "
                               "compiling off"
                             : "is being recorded in " + path_.string());
}

void Recorder::Record(const Program& program, Coverage coverage) {
  const Digest digest = DigestOfNeeds(program, coverage);
  State& state = state_.Get();
  std::unique_lock lock(state.mutex);
  if (state.seen.size() > Manifest::kMaxEntries ||
      !state.seen.insert(digest).second) {
    return;
  }
  state.unwritten.push_back(WriteManifestEntry(program, coverage));
  const absl::Status status = Flush(state);
  // Entries that could not even be set aside are worse news.
  bool& warned =
      state.unwritten.empty() ? state.warned_of_waiting : state.warned_of_loss;
  const bool warns = !status.ok() && !std::exchange(warned, true);
  lock.unlock();
  if (warns) logger_.Write(LogLevel::kWarning, status.message());
}

absl::Status Recorder::Flush(State& state) const {
  // A writer that has been stopped is waited for only once.
  absl::Status status =
      AddToFile(path_, state.unwritten, state.adder,
                state.failing ? std::chrono::milliseconds() : patience_);
  state.failing = !status.ok();
  if (status.ok()) {
    state.unwritten.clear();
    return status;
  }
  const WaitingEntries waiting(path_);
  while (!state.unwritten.empty() && waiting.Put(state.unwritten.back()).ok()) {
    state.unwritten.pop_back();
  }
  if (state.unwritten.empty()) {
    return Error(status.code(), status.message(), "; new entries wait in ",
                 waiting.folder().string(),
                 ", so keep that beside it until they have been precompiled");
  }
  return Error(status.code(), status.message(),
               "; new entries are lost unless that is mended while this "
               "process runs, so mend it and record again");
}

}  // namespace sj
