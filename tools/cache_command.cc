#include "tools/cache_command.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "cache/disk_cache.h"
#include "cache/folder.h"
#include "jit/remote_link.h"
#include "session/settings.h"

namespace sj {
namespace cache_command {
namespace {

using Json = nlohmann::ordered_json;
using Kind = CacheFile::Kind;

struct Cache {
  std::filesystem::path path;
  int64_t max_bytes;
  CacheFolder folder;
  std::vector<CacheFile> files;
};

// The same facts for people and for programs.
struct Report {
  std::string text;
  Json json;
  bool failed = false;
};

using Action = absl::StatusOr<Report> (*)(const Cache&);

struct Inspected {
  CacheFile file;
  Entry entry;  // Without its binary. Empty if damaged or of an older format.
  absl::Status damage;
};

std::string SizeInWords(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

std::string EntriesInWords(size_t count) {
  return absl::StrCat(count, count == 1 ? " entry" : " entries");
}

// As in "2025-01-31T09:30:00Z".
std::string Timestamp(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts = {};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ",
                                     gmtime_r(&seconds, &parts))};
}

size_t CountEntries(const std::vector<CacheFile>& files) {
  return files.size() -
         std::ranges::count(files, Kind::kTemporary, &CacheFile::kind);
}

// Reads every entry, which does not count as a use of it.
std::vector<Inspected> Inspect(const Cache& cache) {
  std::vector<Inspected> all;
  for (const CacheFile& file : cache.files) {
    if (file.kind == Kind::kOlderEntry) all.push_back({.file = file});
    if (file.kind != Kind::kEntry) continue;
    const auto read = cache.folder.Read(file.key);
    if (!read.ok()) {
      all.push_back({.file = file, .damage = read.status()});
    } else if (const std::optional<Entry>& entry = *read) {
      all.push_back({.file = file,
                     .entry = {.description = entry->description,
                               .target = entry->target,
                               .kernel = entry->kernel}});
    }
  }
  return all;
}

std::string StateOf(const Inspected& item) {
  if (item.file.kind == Kind::kOlderEntry) return "older format";
  return item.damage.ok() ? "ok" : "damaged";
}

Json ToJson(const Inspected& item) {
  Json json = {{"file", item.file.name},
               {"bytes", item.file.bytes},
               {"last_used", Timestamp(item.file.last_used)},
               {"state", StateOf(item)}};
  if (!item.damage.ok()) {
    json["error"] = std::string(item.damage.message());
  } else if (item.file.kind == Kind::kEntry) {
    json["operator"] = item.entry.description;
    json["target"] = item.entry.target;
    json["kernel"] = item.entry.kernel;
  }
  return json;
}

absl::StatusOr<Report> List(const Cache& cache) {
  const std::vector<Inspected> all = Inspect(cache);
  int target_width = 6;
  for (const Inspected& item : all) {
    target_width = std::max<int>(target_width, std::ssize(item.entry.target));
  }
  Report report;
  const auto add_row = [&](const std::string& key, const std::string& time,
                           const std::string& size, const std::string& target,
                           const std::string& what) {
    absl::StrAppendFormat(&report.text, "%-8.8s  %-20s  %10s  %-*s  %s\n", key,
                          time, size, target_width, target, what);
  };
  if (!all.empty())
    add_row("Key", "Last used", "Size", "Target", "Operator [kernel]");
  Json entries = Json::array();
  int64_t bytes = 0;
  for (const Inspected& item : all) {
    const std::string state = StateOf(item);
    add_row(item.file.key.ToHex(), Timestamp(item.file.last_used),
            SizeInWords(item.file.bytes), item.entry.target,
            state == "ok" ? absl::StrCat(item.entry.description, " [",
                                         item.entry.kernel, "]")
                          : "(" + state + ")");
    entries.push_back(ToJson(item));
    bytes += item.file.bytes;
  }
  absl::StrAppend(&report.text, EntriesInWords(all.size()), ", ",
                  SizeInWords(bytes), " of at most ",
                  SizeInWords(cache.max_bytes), ", in ", cache.path.native(),
                  "\n");
  report.json = {{"folder", cache.path.native()},
                 {"bytes", bytes},
                 {"max_bytes", cache.max_bytes},
                 {"entries", std::move(entries)}};
  return report;
}

absl::StatusOr<Report> Verify(const Cache& cache) {
  Report report;
  Json damaged = Json::array();
  size_t checked = 0;
  for (const Inspected& item : Inspect(cache)) {
    if (item.file.kind == Kind::kEntry) ++checked;
    if (item.damage.ok()) continue;
    absl::StrAppend(&report.text, item.damage.message(), "\n");
    damaged.push_back(ToJson(item));
  }
  report.failed = !damaged.empty();
  absl::StrAppend(&report.text, EntriesInWords(checked), " checked in ",
                  cache.path.native(), ", ", damaged.size(), " damaged",
                  report.failed ? "; `shapejit cache prune` removes those" : "",
                  "\n");
  report.json = {{"folder", cache.path.native()},
                 {"checked", checked},
                 {"damaged", std::move(damaged)}};
  return report;
}

absl::StatusOr<Report> Remove(const Cache& cache,
                              const std::vector<CacheFile>& files) {
  for (const CacheFile& file : files) {
    SJ_RETURN_IF_ERROR(cache.folder.Remove(file));
  }
  const size_t removed = CountEntries(files);
  const int64_t removed_bytes = EntryBytes(files);
  const size_t kept = CountEntries(cache.files) - removed;
  const int64_t kept_bytes = EntryBytes(cache.files) - removed_bytes;
  return Report{.text = absl::StrCat(EntriesInWords(removed), " removed (",
                                     SizeInWords(removed_bytes), ") and ", kept,
                                     " kept (", SizeInWords(kept_bytes),
                                     ") in ", cache.path.native(), "\n"),
                .json = {{"folder", cache.path.native()},
                         {"removed", removed},
                         {"removed_bytes", removed_bytes},
                         {"kept", kept},
                         {"kept_bytes", kept_bytes}}};
}

absl::StatusOr<Report> Prune(const Cache& cache) {
  std::vector<CacheFile> sound;
  std::vector<CacheFile> damaged;
  for (const CacheFile& file : cache.files) {
    const bool is_damaged =
        file.kind == Kind::kEntry && !cache.folder.Read(file.key).ok();
    (is_damaged ? damaged : sound).push_back(file);
  }
  std::vector<CacheFile> unwanted =
      ChooseEvictions(std::move(sound), cache.max_bytes);
  unwanted.insert(unwanted.end(), damaged.begin(), damaged.end());
  return Remove(cache, unwanted);
}

absl::StatusOr<Report> Clear(const Cache& cache) {
  return Remove(cache, cache.files);
}

absl::StatusOr<Report> Act(Action action, const JitOptions& options) {
  if (options.cache_folder.empty()) {
    return Error(kFileError,
                 "there is no cache folder; set SHAPEJIT_CACHE_DIR or HOME");
  }
  SJ_ASSIGN_OR_RETURN(CacheFolder folder,
                      CacheFolder::Open(options.cache_folder));
  SJ_ASSIGN_OR_RETURN(std::vector<CacheFile> files, folder.List());
  return action({options.cache_folder, options.cache_max_bytes,
                 std::move(folder), std::move(files)});
}

// Returns the exit status.
int Run(Action action, bool as_json) {
  const auto fail = [](int exit_status, absl::string_view message) {
    std::cerr << "shapejit: " << message << '\n';
    return exit_status;
  };
  const absl::StatusOr<Settings> settings =
      Settings::Resolve({.record = "", .remote = {.url = ""}});
  if (!settings.ok()) return fail(2, settings.status().message());
  const absl::StatusOr<Report> report = Act(action, settings->jit);
  if (!report.ok()) return fail(1, report.status().message());
  if (as_json) {
    // A path need not be UTF-8.
    std::cout << report->json.dump(2, ' ', /*ensure_ascii=*/false,
                                   Json::error_handler_t::replace)
              << '\n';
  } else {
    std::cout << report->text;
  }
  if (!std::cout.flush()) return fail(1, "cannot write to standard output");
  return report->failed ? 1 : 0;
}

// The worker has the cryptography, so this process becomes it.
int MakeKey(const std::string& file) {
  const std::string worker = DefaultWorkerFolder() / kRemoteWorker;
  execl(worker.c_str(), worker.c_str(), file.c_str(), nullptr);
  std::cerr << "shapejit: "
            << SystemError(kFileError, "cannot start " + worker).message()
            << '\n';
  return 1;
}

}  // namespace
}  // namespace cache_command

void AddCacheCommand(CLI::App& app, int& exit_status) {
  CLI::App* cache = app.add_subcommand(
      "cache", "Look after the disk cache, or make a key for a remote one");
  cache->require_subcommand(1)->footer(
      "SHAPEJIT_CACHE_DIR names the folder, and SHAPEJIT_CACHE_MAX_BYTES sets "
      "its limit.");
  const auto add = [&](const char* name, cache_command::Action action,
                       const char* help) {
    CLI::App* command = cache->add_subcommand(name, help);
    const CLI::Option* json =
        command->add_flag("--json")->description("Answer in JSON");
    command->callback([&exit_status, action, json] {
      exit_status = cache_command::Run(action, json->count() > 0);
    });
  };
  add("list", cache_command::List,
      "Show the entries, least recently used first");
  add("verify", cache_command::Verify,
      "Check every entry, and exit with 1 if any is damaged");
  add("prune", cache_command::Prune,
      "Remove damaged entries, and the least recently used above the limit");
  add("clear", cache_command::Clear, "Remove every entry");

  CLI::App* keygen = cache->add_subcommand(
      "keygen",
      "Write a private key for a remote cache, and print its public key");
  const CLI::Option* file =
      keygen->add_option("FILE")->description("A new file")->required();
  keygen->callback([&exit_status, file] {
    exit_status = cache_command::MakeKey(file->as<std::string>());
  });
}

}  // namespace sj
