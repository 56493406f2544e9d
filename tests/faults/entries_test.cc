// Files in the cache that must not be run, or must not be deleted.

#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "cache/entry.h"
#include "runtime/cpu/cpu_device.h"
#include "tests/faults/fixture.h"

namespace sj {
namespace {

TEST_F(Faults, DamagedEntry) {
  ServeAfresh<double>();
  const std::string other = cache_ / cache_.Names().at(0);
  fs::rename(other, scratch_ / "other");
  ServeAfresh();
  const std::string file = cache_ / cache_.Names().at(0);
  const std::string good = ReadFile(file);
  std::string flipped = good;
  flipped[good.size() / 2] ^= 4;
  const std::map<std::string, std::function<void()>> damages = {
      {"truncated", [&] { WriteFile(file, good.substr(0, good.size() / 2)); }},
      {"bit-flipped", [&] { WriteFile(file, flipped); }},
      {"zeroed", [&] { WriteFile(file, std::string(good.size(), '\0')); }},
      {"renamed", [&] { fs::rename(scratch_ / "other", file); }},
      {"a FIFO", [&] { mkfifo(file.c_str(), 0600); }},
      {"a link to itself", [&] { fs::create_symlink(file, file); }}};
  for (const auto& [name, damage] : damages) {
    SCOPED_TRACE(name);
    fs::remove(file);
    damage();
    InChild([&] {
      EXPECT_EQ(ServeAfresh(), 1);
      EXPECT_EQ(ServeAfresh(), 0);
    });
  }
}

#ifdef __x86_64__
TEST_F(Faults, EntryForAWiderProcessor) {
  const auto avx2 = MakeCpuDevice(Must(ParseTarget("cpu:x86-64-v3")), 1);
  const KernelSpec spec("cpu/task.h", {});
  Jit compiling(settings_.jit);
  settings_.jit.allow_compile = false;
  Jit serving(settings_.jit);

  Must(compiling.Store(spec, Must(ParseTarget("cpu:x86-64-v4")), "a test"));
  const std::string wide = cache_ / cache_.Names().at(0);
  SJ_EXPECT_ERROR(serving.Load(spec, *avx2, "a test"), kCacheMissError, "");

  // Nor under the name of the entry that does serve.
  fs::rename(wide, scratch_ / "wide");
  Must(compiling.Store(spec, avx2->info().target, "a test"));
  SJ_EXPECT_OK(Jit(settings_.jit).Load(spec, *avx2, "a test"));
  fs::rename(scratch_ / "wide", cache_ / cache_.Names().at(0));
  SJ_EXPECT_ERROR(serving.Load(spec, *avx2, "a test"), kCacheMissError,
                  "another key");
}
#endif

TEST_F(Faults, NewerFormatsAndForeignFiles) {
  ServeAfresh();
  const std::string ours = cache_.Names().at(0);
  const std::string key = ours.substr(0, ours.find('.'));
  settings_.jit.cache_max_bytes =
      static_cast<int64_t>(fs::file_size(cache_ / ours));
  fs::remove(cache_ / ours);
  const std::string folder =
      absl::StrReplaceAll(ours, {{key, std::string(key.size(), '0')}});
  fs::create_directory(cache_ / folder);
  const std::vector<std::string> files = {
      absl::StrCat(key, ".v", kEntryVersion + 1, ".kernel"),
      absl::StrCat(key, ".v", kEntryVersion * 10, ".kernel"),
      ours + ".bak",
      "x" + ours.substr(1),
      ours.substr(1),
      folder + "/" + ours,
      ".shapejit-notes.tmp",
      "notes.tmp"};
  for (const std::string& file : files) {
    WriteFile(cache_ / file, std::string(100000, 'x'));
    fs::last_write_time(cache_ / file, fs::file_time_type::clock::now() -
                                           std::chrono::days(400));
  }

  EXPECT_EQ(ServeAfresh(), 1);
  EXPECT_EQ(ServeAfresh(), 0);
  for (const char* action : {"verify", "prune", "clear"}) {
    const CommandResult result = Shapejit(
        {"cache", action}, [] { setenv("SHAPEJIT_CACHE_MAX_BYTES", "1", 1); });
    EXPECT_EQ(result.status, 0) << result.out << result.err;
  }
  EXPECT_FALSE(fs::exists(cache_ / ours));
  for (const std::string& file : files) {
    EXPECT_EQ(ReadFile(cache_ / file).size(), 100000) << file;
  }
}

TEST_F(Faults, CacheOverItsLimit) {
  ServeAfresh<float>();
  ServeAfresh<double>();
  ServeAfresh<int32_t>();
  // One byte too few for all three.
  settings_.jit.cache_max_bytes = -1;
  for (const std::string& name : cache_.Names()) {
    settings_.jit.cache_max_bytes +=
        static_cast<int64_t>(fs::file_size(cache_ / name));
    fs::remove(cache_ / name);
  }
  ServeAfresh<float>();
  ServeAfresh<double>();
  EXPECT_EQ(ServeAfresh<float>(), 0);
  ServeAfresh<int32_t>();
  EXPECT_EQ(cache_.Names().size(), 2);
  EXPECT_EQ(ServeAfresh<float>(), 0);
  EXPECT_EQ(ServeAfresh<int32_t>(), 0);
}

}  // namespace
}  // namespace sj
