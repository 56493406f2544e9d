#include "jit/remote_cache.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "base/per_process.h"
#include "jit/patience.h"
#include "jit/remote_link.h"

namespace sj {
namespace {

// What an answer adds to the patience for reads: a round trip to a healthy
// server, and for a hit also the short compile that it saves.
constexpr std::chrono::milliseconds kEarnedByMiss(50);
constexpr std::chrono::milliseconds kEarnedByHit(150);

// Bounds what the worker holds for a server that takes nothing.
constexpr size_t kMostUploadsUnderWay = 1024;

Deadline Now() { return std::chrono::steady_clock::now(); }

std::string ObjectName(const Digest& key) { return key.ToHex() + ".v1.signed"; }

absl::Status TroubleOf(const absl::StatusOr<Transfer>& reply) {
  if (!reply.ok() || reply->trouble.empty()) return reply.status();
  return Error(kFileError, reply->trouble);
}

}  // namespace

// Each direction has its own worker, so that no call waits behind an upload.
struct RemoteCache::Server {
  // Takes replies until the deadline, or until only `count` are to come, and
  // says whether that is so. With the mutex for writing.
  bool CollectUploads(size_t count, Deadline deadline) {
    while (writer.under_way() > count) {
      if (!writer.WaitForReply(deadline)) return false;
      upload_trouble.Update(TroubleOf(writer.Finish(Now() + Patience::kFull)));
    }
    return true;
  }

  std::mutex reading;
  RemoteLink reader;
  Patience for_reads;

  std::mutex writing;
  RemoteLink writer;
  Patience for_uploads;
  absl::Status upload_trouble;

  std::atomic<bool> has_warned = false;
};

RemoteCache::Server& RemoteCache::server() const {
  struct Servers {
    std::mutex mutex;
    std::map<RemoteSetup, Server> by_setup;
  };
  // Never destroyed, since a runtime may outlast static destructors.
  static auto* const kServers = new PerProcess<Servers>;
  auto& [mutex, by_setup] = kServers->Get();
  const std::lock_guard lock(mutex);
  return by_setup[options_.remote];
}

RemoteCache::~RemoteCache() {
  if (!is_set()) return;
  Settle();
  Server& shared = server();
  const std::scoped_lock lock(shared.reading, shared.writing);
  shared.reader.StopIfIdle();
  shared.writer.StopIfIdle();
}

std::vector<absl::StatusOr<StoredKernel>> RemoteCache::GetAll(
    absl::Span<const Digest> keys) const {
  std::vector<absl::StatusOr<StoredKernel>> answers(
      keys.size(),
      Error(kCacheMissError, "not to be had from the remote cache"));
  for (size_t first = 0; first < keys.size(); first += kMaxListItems) {
    Warn("read from", Fetch(keys.subspan(first, kMaxListItems),
                            absl::MakeSpan(answers).subspan(first)));
  }
  return answers;
}

absl::Status RemoteCache::Fetch(absl::Span<const Digest> keys,
                                Answers answers) const {
  std::map<std::string, size_t> places;
  std::vector<Transfer> requests;
  for (size_t i = 0; i < keys.size(); ++i) {
    requests.push_back({.name = ObjectName(keys[i])});
    places[requests.back().name] = i;
  }
  Server& shared = server();
  const std::lock_guard lock(shared.reading);
  const auto left = shared.for_reads.Left(Now());
  if (left.count() == 0) return absl::OkStatus();

  Deadline deadline = Now() + left;
  absl::Status trouble = shared.reader.Begin(
      options_.worker_folder, options_.remote, std::move(requests), deadline);
  while (shared.reader.under_way() > 0) {
    absl::StatusOr<Transfer> reply = shared.reader.Finish(deadline);
    const absl::Status own = TroubleOf(reply);
    trouble.Update(own);
    if (!own.ok()) continue;
    const bool is_hit = !reply->binary.empty();
    deadline = std::min(deadline + (is_hit ? kEarnedByHit : kEarnedByMiss),
                        Now() + Patience::kFull);
    if (!is_hit) continue;
    answers[places[reply->name]] =
        StoredKernel{std::move(reply->binary), "the remote cache"};
  }
  shared.for_reads.Keep(deadline, Now());
  return trouble;
}

void RemoteCache::Offer(const Digest& key, absl::string_view binary) {
  if (!can_upload()) return;
  Server& shared = server();
  std::unique_lock lock(shared.writing);
  shared.CollectUploads(0, Now());
  shared.upload_trouble.Update(
      shared.writer.under_way() >= kMostUploadsUnderWay
          ? TooSlow()
          : shared.writer.Begin(
                options_.worker_folder, options_.remote,
                {{.name = ObjectName(key), .binary = std::string(binary)}},
                Now() + Patience::kFull));
  const absl::Status trouble = shared.upload_trouble;
  lock.unlock();
  Warn("write to", trouble);
}

void RemoteCache::WaitForRoom() {
  if (!can_upload()) return;
  Server& shared = server();
  const std::lock_guard lock(shared.writing);
  if (!shared.upload_trouble.ok()) return;
  // The worker gives up on each upload by itself.
  shared.CollectUploads(kMostUploadsUnderWay / 8, Deadline::max());
}

absl::Status RemoteCache::Flush(std::chrono::nanoseconds timeout) {
  if (!can_upload()) return absl::OkStatus();
  const Deadline deadline = Now() + timeout;
  Server& shared = server();
  std::unique_lock lock(shared.writing);
  // In short turns, since another runtime may have something to offer.
  constexpr std::chrono::milliseconds kTurn(5);
  while (!shared.CollectUploads(0, Now())) {
    if (Now() >= deadline) {
      shared.upload_trouble.Update(TooSlow());
      break;
    }
    lock.unlock();
    std::this_thread::sleep_for(kTurn);
    lock.lock();
  }
  return std::exchange(shared.upload_trouble, absl::OkStatus());
}

void RemoteCache::Settle() {
  if (!can_upload()) return;
  Server& shared = server();
  std::unique_lock lock(shared.writing);
  const bool waits = !shared.CollectUploads(0, Now());
  const Deadline deadline = Now() + shared.for_uploads.Left(Now());
  lock.unlock();
  const bool has_patience = deadline > Now();
  const absl::Status trouble = Flush(deadline - Now());
  if (waits && has_patience) {
    lock.lock();
    shared.for_uploads.Keep(deadline, Now());
    lock.unlock();
  }
  // Without a wait, an upload that is still under way has not been slow.
  if (has_patience || trouble.code() != kTimeoutError)
    Warn("write to", trouble);
}

// The URL is not shown, since it may have a password or a token.
void RemoteCache::Warn(absl::string_view action,
                       const absl::Status& trouble) const {
  if (trouble.ok() || server().has_warned.exchange(true)) return;
  options_.logger.Write(
      LogLevel::kWarning, "cannot ", action,
      " the remote cache (SHAPEJIT_REMOTE_CACHE): ", trouble.message());
}

}  // namespace sj
