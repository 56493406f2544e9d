#include "cache/disk_cache.h"

#include <sys/stat.h>

#include <string>

#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

class DiskCacheTest : public testing::Test {
 protected:
  // Stores the entry, and returns its file.
  std::string Store() {
    Must(cache_.Write(key_, entry_));
    return folder_ / folder_.Names().front();
  }

  void ExpectRefusedThenRepaired(const std::string& reason) {
    SJ_EXPECT_ERROR(cache_.Read(key_), kFileError, reason);
    Store();
    EXPECT_EQ(Must(cache_.Read(key_)).value().binary, entry_.binary);
  }

  const TempFolder folder_;
  const DiskCache cache_{folder_.path()};
  const Digest key_ = Digest::Of({"key"});
  const Entry entry_ = {"an operator", "a target", "a kernel",
                        std::string("co\0de", 5)};
};

TEST_F(DiskCacheTest, ReadsWhatWasWritten) {
  EXPECT_FALSE(Must(cache_.Read(key_)).has_value());
  Store();
  EXPECT_EQ(Must(cache_.Read(key_)), entry_);
  EXPECT_FALSE(Must(cache_.Read(Digest::Of({"other"}))).has_value());
  EXPECT_EQ(folder_.Names().size(), 1);
}

TEST_F(DiskCacheTest, RefusesEveryTruncationAndEveryFlippedBit) {
  const std::string bytes = ReadFile(Store());
  SJ_EXPECT_OK(DecodeEntry(key_, bytes));
  EXPECT_FALSE(DecodeEntry(key_, bytes + '\0').ok());
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_FALSE(DecodeEntry(key_, bytes.substr(0, i)).ok()) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[i] ^= 1 << bit;
      EXPECT_FALSE(DecodeEntry(key_, damaged).ok()) << i;
    }
  }
}

TEST_F(DiskCacheTest, RepairsDamagedFiles) {
  const std::string file = Store();
  fs::resize_file(file, 0);
  ExpectRefusedThenRepaired(file + ": it is cut short");
  fs::resize_file(file, fs::file_size(file) - 1);
  ExpectRefusedThenRepaired("checksum");
  fs::resize_file(file, kMaxEntryBytes + 1);
  ExpectRefusedThenRepaired("too large");
  WriteFile(file, EncodeEntry(Digest::Of({"other"}), entry_));
  ExpectRefusedThenRepaired("another key");
  fs::permissions(file, fs::perms::others_write, fs::perm_options::add);
  ExpectRefusedThenRepaired("other users can write it");
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  ExpectRefusedThenRepaired("not a file");
}

TEST_F(DiskCacheTest, RefusesAFolderThatOthersCanWrite) {
  Store();
  for (const fs::perms write :
       {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(folder_.path(), fs::perms::owner_all | write);
    SJ_EXPECT_ERROR(cache_.Read(key_), kFileError, "chmod go-w");
    SJ_EXPECT_ERROR(cache_.Write(key_, entry_), kFileError, "chmod go-w");
  }
}

TEST_F(DiskCacheTest, CreatesAUsableFolderWhateverTheUmask) {
  InChild([&] {
    umask(0);
    const DiskCache nested(folder_ / "a/b");
    EXPECT_FALSE(Must(nested.Read(key_)).has_value());
    EXPECT_THAT(folder_.Names(), IsEmpty());
    SJ_EXPECT_OK(nested.Write(key_, entry_));
    EXPECT_TRUE(Must(nested.Read(key_)).has_value());
  });
}

TEST_F(DiskCacheTest, NamesAnUnusableFolder) {
  WriteFile(folder_ / "file", "");
  SJ_EXPECT_ERROR(DiskCache(folder_ / "file/a").Write(key_, entry_), kFileError,
                  folder_ / "file/a");
  fs::create_symlink("absent", folder_ / "link");
  SJ_EXPECT_ERROR(DiskCache(folder_ / "link").Write(key_, entry_), kFileError,
                  "broken link");
  SJ_EXPECT_ERROR(DiskCache("").Write(key_, entry_), kFileError,
                  "SHAPEJIT_CACHE_DIR");
}

TEST_F(DiskCacheTest, ReadersNeverSeeHalfAnEntry) {
  constexpr size_t kSize = 100000;
  OnThreads(4, [&](int thread) {
    for (int i = 0; i < 25; ++i) {
      Must(cache_.Write(key_, {.binary = std::string(kSize, 'a' + thread)}));
      const std::string read = Must(cache_.Read(key_)).value().binary;
      ASSERT_TRUE(read == std::string(kSize, read[0]));
    }
  });
  EXPECT_EQ(folder_.Names().size(), 1);
}

}  // namespace
}  // namespace sj
