#include "jit/builder.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "runtime/cpu/object_linker.h"

namespace sj {

namespace {

CompileRequest RequestFor(const KernelJob& job) {
  CompileRequest request = {.source = job.stub,
                            .options = job.toolchain.options};
  for (const Template* used : job.templates) {
    request.headers.push_back(
        {absl::StrCat("templates/", used->path), std::string(used->text)});
  }
  return request;
}

absl::Status CheckReply(const KernelJob& job, const CompileReply& reply,
                        const std::filesystem::path& worker_folder) {
  if (reply.identity != job.toolchain.identity) {
    return Error(kCompileError, "the compiler worker ",
                 job.toolchain.Command(worker_folder).front(), " holds ",
                 reply.identity, ", but this library expects ",
                 job.toolchain.identity);
  }
  if (reply.binary.empty()) {
    return Error(kCompileError, reply.identity, " produced no binary:\n",
                 reply.log);
  }
  if (job.backend == Backend::kCpu || job.backend == Backend::kSim) {
    return ObjectLinker::CheckCalls(reply.binary);
  }
  return absl::OkStatus();
}

}  // namespace

struct Builder::Outcome {
  void Take(StoredKernel stored, Source store) {
    binary = std::make_shared<const std::string>(std::move(stored.binary));
    source = store;
    origin = std::move(stored.origin);
  }
  bool IsMissing() const { return binary.status().code() == kCacheMissError; }
  bool HasFailed() const { return !binary.ok() && !IsMissing(); }

  absl::StatusOr<Binary> binary = absl::Status(kCacheMissError, "");
  Source source = Source::kMemory;
  std::string origin;  // If it is from a store.

  absl::Status miss;   // Why it was not on the disk.
  absl::Status saved;  // Whether it is there now.
  double compile_seconds = 0;
};

Builder::Builder(const JitOptions& options)
    : options_(options),
      cache_(options.cache_folder, options.cache_max_bytes),
      remote_(options) {}

std::vector<absl::StatusOr<Builder::Binary>> Builder::BuildAll(
    absl::Span<const KernelJob> jobs) {
  State& state = state_.Get();
  std::vector<Outcome> outcomes(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (Binary binary = state.binaries.Find(jobs[i].key)) {
      outcomes[i].binary = std::move(binary);
    }
  }
  Fetch(cache_, Source::kDisk, jobs, absl::MakeSpan(outcomes));
  FetchRemote(jobs, absl::MakeSpan(outcomes));
  if (options_.allow_compile) CompileMissing(jobs, absl::MakeSpan(outcomes));

  std::vector<absl::StatusOr<Binary>> binaries;
  binaries.reserve(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    Report(jobs[i], outcomes[i]);
    WarnOfCache(outcomes[i].saved);
    binaries.push_back(std::move(outcomes[i].binary));
  }
  state.binaries.KeepIdle(options_.max_idle_kernels);
  return binaries;
}

absl::Status Builder::Store(const KernelJob& job) {
  remote_.WaitForRoom();
  Outcome outcome;
  if (auto compilation = ReadOrPrepare(job, outcome, nullptr)) {
    state_.Get().workers.CompileAll(
        [&] { return std::exchange(compilation, std::nullopt); },
        options_.compile_timeout);
  }
  SJ_RETURN_IF_ERROR(Annotate(job.description, outcome.binary.status()));
  if (outcome.source == Source::kDisk) remote_.Offer(job.key, **outcome.binary);
  Report(job, outcome);
  return outcome.saved;
}

bool Builder::IsStored(const KernelJob& job) const {
  return cache_.GetAll({job.key}).front().ok();
}

JitStats Builder::stats() const {
  return {.compiles = compiles_,
          .disk_hits = disk_hits_,
          .memory_hits = memory_hits_,
          .compile_seconds = compile_seconds_,
          .remote_hits = remote_hits_};
}

void Builder::Fetch(const KernelStore& store, Source source,
                    absl::Span<const KernelJob> jobs,
                    absl::Span<Outcome> outcomes) {
  std::vector<Outcome*> missing;
  std::vector<Digest> keys;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (outcomes[i].binary.ok()) continue;
    missing.push_back(&outcomes[i]);
    keys.push_back(jobs[i].key);
  }
  if (keys.empty()) return;
  std::vector<absl::StatusOr<StoredKernel>> answers = store.GetAll(keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    Outcome& outcome = *missing[i];
    absl::StatusOr<StoredKernel>& stored = answers[i];
    if (!stored.ok()) {
      if (source == Source::kDisk) outcome.miss = stored.status();
      const absl::string_view earlier = outcome.binary.status().message();
      outcome.binary =
          Error(kCacheMissError, earlier, earlier.empty() ? "" : "; ",
                stored.status().message());
      continue;
    }
    outcome.binary = state_.Get().binaries.Get(keys[i], [&] {
      outcome.Take(*std::move(stored), source);
      return outcome.binary;
    });
  }
}

void Builder::FetchRemote(absl::Span<const KernelJob> jobs,
                          absl::Span<Outcome> outcomes) {
  if (!remote_.is_set()) return;
  Fetch(remote_, Source::kRemote, jobs, outcomes);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (outcomes[i].source != Source::kRemote) continue;
    WriteToDisk(jobs[i], **outcomes[i].binary, outcomes[i]);
  }
}

void Builder::CompileMissing(absl::Span<const KernelJob> jobs,
                             absl::Span<Outcome> outcomes) {
  State& state = state_.Get();
  std::deque<size_t> pending;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (outcomes[i].IsMissing()) pending.push_back(i);
  }
  // With the longest first, all workers end at about the same time.
  std::ranges::sort(pending, std::greater(),
                    [&](size_t i) { return jobs[i].SourceBytes(); });

  std::vector<size_t> elsewhere;  // Other threads have claimed these.
  const auto next = [&]() -> std::optional<Compilation> {
    while (!pending.empty()) {
      const size_t i = pending.front();
      pending.pop_front();
      // Jobs before a failure are still tried, so the error is always the same.
      if (std::ranges::any_of(outcomes.first(i), &Outcome::HasFailed)) continue;
      std::shared_ptr<Claim> claim = state.binaries.TryClaim(jobs[i].key);
      if (claim == nullptr) {
        elsewhere.push_back(i);
      } else if (auto compilation =
                     ReadOrPrepare(jobs[i], outcomes[i], std::move(claim))) {
        return compilation;
      }
    }
    return std::nullopt;
  };
  while (!pending.empty()) {
    state.workers.CompileAll(next, options_.compile_timeout);
    for (const size_t i : std::exchange(elsewhere, {})) {
      if (auto binary = state.binaries.Await(jobs[i].key)) {
        outcomes[i].binary = *std::move(binary);
      } else {
        pending.push_back(i);
      }
    }
  }
}

std::optional<Compilation> Builder::ReadOrPrepare(
    const KernelJob& job, Outcome& outcome, std::shared_ptr<Claim> claim) {
  const auto publish = [&outcome, held = std::move(claim)] {
    if (held != nullptr) held->result = outcome.binary;
  };
  // Another process may have compiled it while this job waited its turn.
  absl::StatusOr<StoredKernel> stored =
      std::move(cache_.GetAll({job.key}).front());
  outcome.miss = stored.status();
  if (stored.ok()) {
    outcome.Take(*std::move(stored), Source::kDisk);
  } else if (!options_.allow_compile) {
    outcome.binary = Error(kCacheMissError, outcome.miss.message());
  } else {
    return Compilation{job.toolchain.Command(options_.worker_folder),
                       RequestFor(job),
                       [this, &job, &outcome, publish](
                           absl::StatusOr<CompileReply> reply, double seconds) {
                         outcome.source = Source::kCompiler;
                         outcome.compile_seconds = seconds;
                         outcome.binary = Save(job, std::move(reply), outcome);
                         publish();
                       }};
  }
  publish();
  return std::nullopt;
}

absl::StatusOr<Builder::Binary> Builder::Save(
    const KernelJob& job, absl::StatusOr<CompileReply> reply,
    Outcome& outcome) {
  SJ_RETURN_IF_ERROR(reply.status());
  SJ_RETURN_IF_ERROR(CheckReply(job, *reply, options_.worker_folder));
  WriteToDisk(job, reply->binary, outcome);
  remote_.Offer(job.key, reply->binary);
  // Not taken from the cache: on NFS, a new file may not be visible yet.
  return std::make_shared<const std::string>(std::move(reply->binary));
}

void Builder::WriteToDisk(const KernelJob& job, const std::string& binary,
                          Outcome& outcome) const {
  Entry entry = job.labels;
  entry.binary = binary;
  outcome.saved = cache_.Write(job.key, entry);
  // A file system that gives every file one mode or owner repairs nothing.
  if (outcome.saved.ok() && outcome.miss.code() != kCacheMissError) {
    outcome.saved = cache_.Read(job.key).status();
  }
}

void Builder::Report(const KernelJob& job, const Outcome& outcome) {
  if (!outcome.binary.ok()) return;
  switch (outcome.source) {
    case Source::kMemory:
      ++memory_hits_;
      return;
    case Source::kDisk:
    case Source::kRemote:
      ++(outcome.source == Source::kDisk ? disk_hits_ : remote_hits_);
      return options_.logger.Write(LogLevel::kInfo, "loaded ", job.description,
                                   " from ", outcome.origin);
    case Source::kCompiler:
      ++compiles_;
      compile_seconds_ += outcome.compile_seconds;
      return options_.logger.Write(LogLevel::kInfo, "compiled ",
                                   job.description, " in ",
                                   std::lround(outcome.compile_seconds * 1e3),
                                   " ms: ", outcome.miss.message());
  }
}

void Builder::WarnOfCache(const absl::Status& trouble) {
  if (trouble.ok() || warned_of_cache_.exchange(true)) return;
  options_.logger.Write(
      LogLevel::kWarning,
      "kernels are not being saved, so each process will compile them again: ",
      trouble.message(),
      absl::StrContains(trouble.message(), "SHAPEJIT_")
          ? ""
          : "; mend that, or set SHAPEJIT_CACHE_DIR to another folder");
}

}  // namespace sj
