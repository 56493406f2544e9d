#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <string>

#include "cache/disk_cache.h"
#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

class EvictionTest : public testing::Test {
 protected:
  static Digest Key(int number) { return Digest::Of({absl::StrCat(number)}); }

  std::string PathOf(int number, uint32_t version = kEntryVersion) const {
    return folder_ /
           absl::StrCat(Key(number).ToHex(), ".v", version, ".kernel");
  }

  void Put(const DiskCache& cache, int number) const {
    Must(cache.Write(Key(number), entry_));
  }

  // Which of the first hundred keys have an entry.
  std::vector<int> Present() const {
    std::vector<int> numbers;
    for (int number = 0; number < 100; ++number) {
      if (fs::exists(PathOf(number))) numbers.push_back(number);
    }
    return numbers;
  }

  int64_t Count() const { return std::ssize(folder_.Names()); }

  static void Shift(const std::string& path, std::chrono::minutes by) {
    fs::last_write_time(path, fs::last_write_time(path) + by);
  }

  const TempFolder folder_;
  const Entry entry_ = {.binary = std::string(500, 'x')};
  const int64_t size_ = std::ssize(EncodeEntry(Key(0), entry_));
  const DiskCache for_three_{folder_.path(), size_ * 7 / 2};
};

TEST_F(EvictionTest, TheLeastRecentlyUsedGoWhateverTheirAccessTime) {
  for (const int number : {0, 1, 2}) Put(for_three_, number);
  Must(for_three_.Read(Key(0)));
  // As after a backup that read only entry 1.
  for (const int number : {0, 2}) {
    const std::array<timespec, 2> times = {{{0, 0}, {0, UTIME_OMIT}}};
    ASSERT_EQ(utimensat(AT_FDCWD, PathOf(number).c_str(), times.data(), 0), 0);
  }
  Put(for_three_, 3);
  EXPECT_THAT(Present(), ElementsAre(0, 2, 3));
  Put(for_three_, 4);
  EXPECT_THAT(Present(), ElementsAre(0, 3, 4));
}

TEST_F(EvictionTest, WritersThatTakeTurnsNeverPassTheLimit) {
  for (const int writes_each : {1, 7, 600}) {
    for (int number = 0; number < 300;) {
      const DiskCache cache(folder_.path(), 250 * size_);
      for (int i = 0; i < writes_each; ++i) Put(cache, number++);
      ASSERT_LE(Count(), 250);
    }
    EXPECT_GE(Count(), 247);
  }
}

TEST_F(EvictionTest, WritersAtOnceEachPassItByAHundredthAtMost) {
  std::array<pid_t, 4> writers{};
  for (int writer = 0; writer < std::ssize(writers); ++writer) {
    writers[writer] = StartChild([&] {
      const DiskCache cache(folder_.path(), 200 * size_);
      for (int i = 0; i < 120; ++i) Put(cache, writer * 1000 + i);
    });
  }
  for (const pid_t writer : writers) EXPECT_EQ(ExitStatusOf(writer), 0);
  EXPECT_LE(Count(), 206);
  EXPECT_GE(Count(), 190);
}

TEST_F(EvictionTest, TheFolderIsMeasuredOncePerHundredthOfTheLimit) {
  const DiskCache cache(folder_.path(), 1000 * size_);
  Put(cache, 0);
  // Whoever measures the folder removes this.
  const std::string abandoned = folder_ / ".shapejit-1f.tmp";
  WriteFile(abandoned, "");
  Shift(abandoned, std::chrono::hours(-1));
  for (int number = 1; number <= 10; ++number) Put(cache, number);
  EXPECT_TRUE(fs::exists(abandoned));
  Put(cache, 11);
  EXPECT_FALSE(fs::exists(abandoned));
}

TEST_F(EvictionTest, EntriesOfOlderFormatsCountAndGo) {
  WriteFile(PathOf(0, 1), std::string(2 * size_, 'x'));
  Shift(PathOf(0, 1), std::chrono::minutes(-1));
  Put(for_three_, 0);
  EXPECT_TRUE(fs::exists(PathOf(0, 1)));
  Put(for_three_, 1);
  EXPECT_FALSE(fs::exists(PathOf(0, 1)));
  EXPECT_THAT(Present(), ElementsAre(0, 1));
}

TEST_F(EvictionTest, EntriesFromTheFutureDoNotCrowdOutNewOnes) {
  for (const int number : {0, 1, 2}) {
    Put(for_three_, number);
    Shift(PathOf(number), std::chrono::hours(24));
  }
  for (const int number : {3, 4}) Put(for_three_, number);
  EXPECT_THAT(Present(), ElementsAre(2, 3, 4));
}

TEST_F(EvictionTest, AnEntryThatCannotFitIsRefusedAndEvictsNothing) {
  const DiskCache for_one(folder_.path(), size_);
  for (const int number : {0, 1}) Put(for_one, number);
  SJ_EXPECT_ERROR(for_one.Write(Key(2), {.binary = entry_.binary + "x"}),
                  kFileError, "SHAPEJIT_CACHE_MAX_BYTES");
  EXPECT_THAT(Present(), ElementsAre(1));
}

}  // namespace
}  // namespace sj
